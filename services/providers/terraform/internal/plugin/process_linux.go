package plugin

import "syscall"

// attributes keep a terminal's signals from a plugin, and end it with the adapter.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
