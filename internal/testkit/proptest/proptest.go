// Package proptest runs property tests with a fixed seed, so that a test that has
// passed once passes until the code changes.
//
// RAPID_SEED picks another seed, or with 0 a random one, and RAPID_CHECKS the number
// of cases. So do the flags -rapid.seed and -rapid.checks.
package proptest

import (
	"flag"
	"os"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Check tries a property on that many cases. It sets rapid's flags while it runs, so
// the test must not be parallel.
func Check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	byDefault(t, "seed", "1")
	byDefault(t, "checks", strconv.Itoa(cases))
	// The seed repeats a failure, and a file left behind would change later runs.
	byDefault(t, "nofailfile", "true")
	rapid.Check(t, property)
}

func byDefault(t *testing.T, name, value string) {
	t.Helper()
	f := flag.Lookup("rapid." + name)
	given := os.Getenv("RAPID_"+strings.ToUpper(name)) != ""
	flag.Visit(func(set *flag.Flag) { given = given || set == f })
	if given {
		return
	}
	if err := f.Value.Set(value); err != nil {
		t.Fatalf("set -%s: %v", f.Name, err)
	}
}
