// Package rotation formats the version of a generated secret that has been rotated. That version is stored with
// the versions of a resource's Secrets, so a rotation is written in the same way as a changed Secret.
package rotation

import (
	"strconv"
	"strings"
)

const prefix = "rotation/"

// Version returns the version of the secrets that were asked for at a generation.
func Version(generation int64) string { return prefix + strconv.FormatInt(generation, 10) }

// IsVersion reports whether a version is that of a generated secret, and not of a Secret's value.
func IsVersion(version string) bool { return strings.HasPrefix(version, prefix) }
