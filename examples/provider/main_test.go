package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/libs/provider/providertest"
)

func TestConformance(t *testing.T) {
	p, err := newProvider()
	check(t, err)
	providertest.Test(t, p, providertest.Suite{
		Config: fmt.Sprintf(`{"folder": %q}`, t.TempDir()),
		Cases:  []providertest.Case{{Kind: "File", ForProvider: `{"content": "the first text"}`, Changed: `{"content": ""}`}},
	})
}

func TestNothingOutsideTheFolderIsTouched(t *testing.T) {
	inside := t.TempDir()
	outside := filepath.Join(t.TempDir(), "theirs")
	check(t, os.WriteFile(outside, []byte("theirs"), 0o600))
	check(t, os.Symlink(filepath.Dir(outside), filepath.Join(inside, "link")))
	relative, err := filepath.Rel(inside, outside)
	check(t, err)
	f, err := connect(t.Context(), config{Folder: inside})
	check(t, err)
	defer f.Close()

	for _, name := range []string{outside, relative, "link/theirs"} {
		m := &provider.Mutation[file]{Resource: provider.Resource[file]{ExternalName: name}}
		_, observed := observe(t.Context(), f, &m.Resource)
		_, updated := update(t.Context(), f, m)
		removed := remove(t.Context(), f, m)
		if text, _ := os.ReadFile(outside); observed == nil || updated == nil || removed == nil || string(text) != "theirs" {
			t.Errorf("%s: got %v, %v and %v, and the file has %q", name, observed, updated, removed, text)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
