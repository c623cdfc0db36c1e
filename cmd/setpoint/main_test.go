package main

import (
	"strings"
	"testing"
)

func TestHelpListsEveryCommandInAGroup(t *testing.T) {
	var help strings.Builder
	root := newRoot()
	root.SetOut(&help)
	root.SetArgs([]string{"--help"})
	// Cobra adds the commands help and completion only when it runs.
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, cmd := range root.Commands() {
		if !root.ContainsGroup(cmd.GroupID) {
			t.Errorf("the command %s is in no group", cmd.Name())
			continue
		}
		_, section, _ := strings.Cut(help.String(), "\n"+cmd.GroupID)
		section, _, _ = strings.Cut(section, "\n\n")
		if cmd.Short == "" || !strings.Contains(section, "\n  "+cmd.Name()+" ") {
			t.Errorf("the section %q does not describe the command %s:%s", cmd.GroupID, cmd.Name(), section)
		}
	}
}
