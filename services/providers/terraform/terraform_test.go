package terraform

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPluginsGetOnlyTheVariablesThatAreAllowed(t *testing.T) {
	environment := []string{"PATH=/bin", "HOME=/home/a", "SECRET=1", "SECRET_TOO=2", "SETPOINT_TOKEN=3"}
	for rules, want := range map[string]string{
		"":            "PATH=/bin",
		"SECRET":      "PATH=/bin SECRET=1",
		"S* A=b=c":    "PATH=/bin SECRET=1 SECRET_TOO=2 A=b=c",
		"*":           "error",
		"A*=password": "error",
	} {
		variables, err := allowed(strings.Fields(rules), environment)
		if got := strings.Join(variables, " "); got != want &&
			(want != "error" || err == nil || strings.Contains(err.Error(), "password")) {
			t.Errorf("%q gives %q (%v), want %q", rules, got, err, want)
		}
	}
}

func TestTheErrorNamesAProgramThatIsNotAPlugin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "terraform-provider-none")
	if err := os.WriteFile(path, []byte("#!/bin/sh\necho hello\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	_, err := Open(t.Context(), Options{Plugins: []string{path}})
	if want := "start the plugin terraform-provider-none: it does not answer as a Terraform provider"; err == nil ||
		!strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
