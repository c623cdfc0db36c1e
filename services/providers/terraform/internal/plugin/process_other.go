//go:build !linux

package plugin

import "syscall"

// attributes put the plugin in its own process group, away from the terminal's signals.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
