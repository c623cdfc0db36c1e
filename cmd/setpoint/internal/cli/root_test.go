package cli

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
)

func TestAnInterruptStopsACommandThatWaitsForInput(t *testing.T) {
	t.Setenv("SETPOINT_CONFIG", os.DevNull)
	ctx, interrupt := context.WithCancel(t.Context())
	stdin, typist := io.Pipe()
	defer func() { _ = typist.Close() }()
	go func() {
		_, _ = io.WriteString(typist, "kind: ")
		interrupt()
	}()
	var stderr strings.Builder
	root := NewRoot()
	root.SetArgs([]string{"apply", "-f", "-"})
	root.SetIn(stdin)
	root.SetErr(&stderr)
	if code := Execute(ctx, root); code != 1 || !strings.HasPrefix(stderr.String(), "error: interrupted") {
		t.Errorf("exit %d: %s", code, &stderr)
	}
}
