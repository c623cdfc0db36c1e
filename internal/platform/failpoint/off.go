//go:build !failpoints

// Package failpoint lets a test crash a service at a chosen place, or plant a bug in it.
//
// It does so only in a binary built with the tag "failpoints". In any other binary
// the compiler removes the calls, and the names with them.
package failpoint

import "net/http"

// Hit does nothing.
func Hit(string) {}

// Serve adds nothing.
func Serve(*http.ServeMux) {}

// Planted reports false: this binary has no planted bug.
func Planted(Bug) bool { return false }
