package conceal

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// These fields of /proc/PID/stat, numbered as in proc(5), hold the address at which a region of
// memory starts. The field after each holds the address at which it ends.
const (
	commandLineField = 48
	environmentField = 50
)

// Process erases the environment that /proc shows, and keeps other processes of the same user from
// reading this one's memory and open files. os.Getenv still works, since Go has its own copy.
func Process() error {
	if start, size := region(environmentField); size > 0 {
		overwrite(start, make([]byte, size))
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("hide this process's memory from other processes: %w", err)
	}
	return nil
}

func overwriteCommandLine(shown []byte) {
	// The sizes differ if the program was started through a loader. The last byte is a NUL.
	if start, size := region(commandLineField); size == int64(len(shown))+1 {
		overwrite(start, shown)
	}
}

// region returns a size of zero if /proc does not have the region.
func region(field int) (start, size int64) {
	stat, _ := os.ReadFile("/proc/self/stat")
	// The second field is the program's name in parentheses, which may contain spaces.
	const firstAfterName = 3
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	i := field - firstAfterName
	if len(fields) <= i+1 {
		return 0, 0
	}
	start, _ = strconv.ParseInt(fields[i], 10, 64)
	end, _ := strconv.ParseInt(fields[i+1], 10, 64)
	return start, end - start
}

// overwrite does nothing in a sandbox that has no writable /proc/self/mem.
func overwrite(address int64, data []byte) {
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil {
		return
	}
	_, _ = memory.WriteAt(data, address)
	_ = memory.Close()
}
