package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// DefaultPath is the PATH of a process that sets none.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// executable returns a path to the running version of this program, even after an upgrade has replaced its
// file.
func executable() (string, error) { return "/proc/self/exe", nil }

func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func processes() (pids []int, err error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// The fields of /proc/PID/stat, counted from the one after the name.
const (
	stateField   = 0
	threadsField = 17
	startField   = 19
)

func stat(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:])); len(fields) > startField {
		return fields
	}
	return nil
}

// isAlive reports whether a process runs. A zombie counts while it has other threads, which keep its files
// open.
func isAlive(pid int) bool {
	fields := stat(pid)
	if fields == nil {
		return false
	}
	threads, _ := strconv.Atoi(fields[threadsField])
	return fields[stateField] != "Z" && fields[stateField] != "X" || threads > 1
}

// startTime distinguishes the processes that have had the same PID. It is empty if none has it now.
func startTime(pid int) string {
	if fields := stat(pid); fields != nil {
		return fields[startField]
	}
	return ""
}

// bootID changes whenever PIDs start over: at a reboot, or when the agent's own container restarts.
func bootID() string {
	text, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(text)) + "/" + startTime(1)
}

// HostMemory returns the size of the host's memory, in bytes.
func HostMemory() (int64, error) {
	var info syscall.Sysinfo_t
	err := syscall.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit), err
}
