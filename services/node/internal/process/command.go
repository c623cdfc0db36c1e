package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

// ErrNoCommand means that the container's command does not exist.
var ErrNoCommand = errors.New("command not found")

// Check returns the error that a launch would fail with, as far as that is known without trying. The error
// does not quote the command, which may hold a Secret's value.
func Check(launch task.Launch) error {
	_, err := command(launch)
	return err
}

// command returns a command that leads a process group of its own.
func command(launch task.Launch) (*exec.Cmd, error) {
	if info, err := os.Stat(launch.WorkingDir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the working folder %s does not exist", launch.WorkingDir)
	}
	words := slices.Concat(launch.Command, launch.Args)
	if len(words) == 0 {
		return nil, ErrNoCommand
	}
	path, err := lookUp(words[0], launch)
	if err != nil {
		return nil, err
	}
	// With a nil Env, the command would inherit the agent's variables.
	return &exec.Cmd{
		Path: path, Args: words, Dir: launch.WorkingDir, Env: append([]string{}, launch.Env...), SysProcAttr: attributes(),
	}, nil
}

// lookUp finds a program by the container's PATH and working folder, never by the agent's.
func lookUp(name string, launch task.Launch) (string, error) {
	if strings.Contains(name, "/") {
		if !filepath.IsAbs(name) {
			name = filepath.Join(launch.WorkingDir, name)
		}
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			return "", ErrNoCommand
		}
		return name, nil
	}
	for _, variable := range launch.Env {
		dirs, isPath := strings.CutPrefix(variable, "PATH=")
		if !isPath {
			continue
		}
		for _, dir := range filepath.SplitList(dirs) {
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(launch.WorkingDir, dir)
			}
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("%w in the container's PATH", ErrNoCommand)
}

// startFailure returns the cause of a failed start without the command's path, as Check does.
func startFailure(err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case !ok:
		return errors.New("the system refused its command line")
	case errno == syscall.ENOENT:
		return errors.New("its interpreter does not exist")
	default:
		return errno
	}
}

// exitStatus describes how a process ended. Death by a signal gets the code that a shell would report.
func exitStatus(p *os.ProcessState, startedAt time.Time) *pod.Terminated {
	if status, ok := p.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		ended := task.Exited(128+int(status.Signal()), startedAt, time.Now())
		ended.Message = "killed by " + unix.SignalName(status.Signal())
		return ended
	}
	return task.Exited(p.ExitCode(), startedAt, time.Now())
}

// closeInheritedOnExec keeps child processes from getting the files that this process inherited. Go does
// that only for files that it opens itself.
func closeInheritedOnExec() {
	entries, _ := os.ReadDir("/dev/fd") // If this fails, inherited files cannot be found.
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}
