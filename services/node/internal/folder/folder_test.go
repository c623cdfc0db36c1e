package folder

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFolderStaysWithItsNode(t *testing.T) {
	dir := t.TempDir()
	var agents []string
	for range 2 {
		f, err := Open(dir, "one")
		if err != nil {
			t.Fatal(err)
		}
		agents = append(agents, f.Agent)
		f.Close()
	}
	if agents[0] == "" || agents[0] != agents[1] {
		t.Errorf("the agent's ids are %q", agents)
	}
	if _, err := Open(dir, "two"); err == nil || !strings.Contains(err.Error(), `belongs to the node "one"`) {
		t.Errorf("another node got %v", err)
	}
}

func TestAFolderWithOtherFilesIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "pods"), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir, "one"); err == nil || !strings.Contains(err.Error(), "name an empty folder") {
		t.Errorf("got %v", err)
	}
}
