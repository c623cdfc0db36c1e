//go:build !linux

package conceal

// Process does nothing on this system.
func Process() error { return nil }

func overwriteCommandLine([]byte) {}
