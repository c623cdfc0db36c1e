package conceal

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const childVariable = "CONCEAL_TEST_SECRET"

// In a child, the test binary conceals itself, and prints what it and others can then read.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	SecretFlags()
	err := Process()
	commandLine, _ := os.ReadFile("/proc/self/cmdline")
	environment, _ := os.ReadFile("/proc/self/environ") // Only root can still read it.
	dumpable, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	fmt.Println("error:", err)
	fmt.Println("its own:", os.Args[1:], os.Getenv(childVariable))
	fmt.Println("command line:", strings.Split(string(commandLine), "\x00")[1:])
	fmt.Printf("environment: %q\n", bytes.Trim(environment, "\x00"))
	fmt.Println("dumpable:", dumpable)
}

func TestOnlyTheProcessItselfCanReadItsSecrets(t *testing.T) {
	child := exec.CommandContext(t.Context(), os.Args[0],
		"--token", "one", "--name", "one", "--nats-url=two=", "--token-file=three", "--seal-key")
	child.Env = []string{childVariable + "=four"}
	got, err := child.Output()
	const want = `error: <nil>
its own: [--token one --name one --nats-url=two= --token-file=three --seal-key] four
command line: [--token *** --name one --nats-url=**** --token-file=three --seal-key ]
environment: ""
dumpable: 0
`
	if err != nil || string(got) != want {
		t.Errorf("got %v and:\n%s\nwant:\n%s", err, got, want)
	}
}
