package cli_test

import (
	"flag"
	"os"
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite docs/reference/kinds.md")

func TestTheKindReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference/kinds.md"
	cmd := exec.CommandContext(t.Context(), shared.binary, "kinds", "-o", "markdown")
	cmd.Env, cmd.Stderr = []string{"HOME=" + shared.dev.home}, t.Output()
	fresh, err := cmd.Output()
	if err == nil && *update {
		err = os.WriteFile(path, fresh, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(stored), string(fresh)); diff != "" {
		t.Errorf("docs/reference/kinds.md is not what the schemas say; run make generate:\n%s", diff)
	}
}
