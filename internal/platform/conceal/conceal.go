// Package conceal keeps a process's credentials from the other processes on its host.
//
// It works on Linux, and does nothing on other systems.
package conceal

import (
	"bytes"
	"os"
	"slices"
	"strings"
)

// secretFlags are the flags of any command whose values are credentials.
func secretFlags() []string {
	return []string{
		"--token", "--admin-token", "--worker-token", "--provider-token", "--notifier-token",
		"--database-url", "--nats-url", "--seal-key", "--earlier-seal-keys",
	}
}

// SecretFlags blanks the values of secret flags in the process table. os.Args keeps them.
// Call it before anything else reads os.Args, whose strings share the memory that it overwrites.
func SecretFlags() {
	shown := []byte(strings.Join(os.Args, "\x00"))
	if !blankSecrets(bytes.Split(shown, []byte{0})) {
		return
	}
	for i, arg := range os.Args {
		os.Args[i] = strings.Clone(arg)
	}
	overwriteCommandLine(shown)
}

// blankSecrets overwrites the values of secret flags in place, and reports whether there were any.
func blankSecrets(args [][]byte) (found bool) {
	for i, arg := range args {
		name, value, hasValue := bytes.Cut(arg, []byte("="))
		if !slices.Contains(secretFlags(), string(name)) {
			continue
		}
		if !hasValue && i+1 < len(args) {
			value = args[i+1]
		}
		copy(value, bytes.Repeat([]byte("*"), len(value)))
		found = true
	}
	return found
}
