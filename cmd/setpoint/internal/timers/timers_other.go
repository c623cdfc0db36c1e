//go:build !linux

package timers

// Relax does nothing: timer slack is Linux's.
func Relax() {}
