package plugin

import "syscall"

// attributes put the plugin in its own process group, away from the terminal's signals, and kill it when the adapter
// dies.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
