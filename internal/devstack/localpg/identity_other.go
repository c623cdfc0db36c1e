//go:build !linux

package localpg

// privilegedIdentities is empty: only Linux can let an account through a
// folder that is closed to it.
func privilegedIdentities(account) []identity { return nil }
