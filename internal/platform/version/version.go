// Package version says which build of Setpoint this is.
package version

import "runtime/debug"

// stamp is set by the linker in release builds, and in builds without git history.
var stamp string

// String returns the version that the binary was stamped with, or else the module
// version that it was built from.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
