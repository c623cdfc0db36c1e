//go:build !linux

package plugin

import "syscall"

// attributes keep a terminal's signals from a plugin.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
