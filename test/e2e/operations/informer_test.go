package operations_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestAnInformerResumesAndRelists(t *testing.T) {
	t.Parallel()
	// This test prunes the change log, so it cannot use e2e.Start, which checks all of the log.
	s, err := stack.Start(t.Context(),
		stack.Options{Binary: testbin.Setpoint(t), Dir: t.TempDir(), DatabaseURL: pgtest.Database(t)})
	sp := &e2e.Setpoint{Stack: s, T: t}
	sp.Must(err)
	t.Cleanup(sp.StopAndCheckLogs)
	put := func(colour string, names ...string) {
		for _, name := range names {
			sp.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {colour: %s}}}", name, colour))
		}
	}
	put("red", "same", "edited", "deleted", "reused", "strayed")

	// The informer has a replica of its own, so that it alone can be cut off.
	replica, err := sp.StartState(t.Context())
	sp.Must(err)
	c, err := client.New(replica.Address, sp.AdminToken)
	sp.Must(err)
	defer func() { _ = c.Close() }()
	informer := client.NewInformer(c, &apiv1.Selector{Kind: "secret", Labels: "colour!=grey"})
	colourOf := func(r *apiv1.Resource) string { return r.GetMetadata().GetLabels()["colour"] }
	byColour := informer.Index(func(r *apiv1.Resource) []string { return []string{colourOf(r)} })
	var mu sync.Mutex
	var received []string
	informer.OnChange(func(before, after *apiv1.Resource) {
		mu.Lock()
		defer mu.Unlock()
		received = append(received,
			max(before.GetMetadata().GetName(), after.GetMetadata().GetName())+":"+colourOf(before)+">"+colourOf(after))
	})
	expectChanges := func(want string) {
		t.Helper()
		sp.Eventually("the changes that the handler has received", want, func() string {
			mu.Lock()
			defer mu.Unlock()
			return strings.Join(received, " ")
		})
		mu.Lock()
		defer mu.Unlock()
		received = nil
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- informer.Run(ctx) }()
	sp.Must(informer.WaitForSync(ctx))
	expectChanges("deleted:>red edited:>red reused:>red same:>red strayed:>red")

	sp.Must(replica.Stop())
	put("green", "edited")
	put("red", "edited")
	replica, err = sp.Restart(ctx, replica)
	sp.Must(err)
	expectChanges("edited:red>green edited:green>red")

	sp.Must(replica.Stop())
	put("green", "edited")
	sp.Run("delete", "secret/deleted", "secret/reused")
	put("blue", "edited", "reused", "added")
	put("grey", "strayed")
	pruner, err := sp.Serve(ctx, []string{"state", "--listen=127.0.0.1:0", "--change-retention=100ms"})
	sp.Must(err)
	sp.Eventually("the size of the change log", "0",
		func() string { return e2e.Query(t, sp.DatabaseURL, "SELECT count(*) FROM changes") })
	sp.Must(pruner.Stop())
	_, err = sp.Restart(ctx, replica)
	sp.Must(err)
	expectChanges("deleted:red> strayed:red> added:>blue edited:red>blue reused:red> reused:>blue")
	put("blue", "same")
	expectChanges("same:red>blue")
	sp.Equal("the sizes of the index and the copy",
		fmt.Sprint(len(byColour("red")), len(byColour("blue")), len(informer.List())), "0 4 4")
	stop()
	sp.Must(<-ended)

	refused := client.NewInformer(c, &apiv1.Selector{Kind: "nonesuch"})
	if err := refused.Run(t.Context()); err == nil || !errors.Is(refused.WaitForSync(t.Context()), err) {
		t.Errorf("an informer of an unknown kind ended with %v", err)
	}
}

func TestTheExampleControllerRunsItsKind(t *testing.T) {
	t.Parallel()
	const example = "../../../examples/controller"
	sp := e2e.Start(t)
	binary := testbin.Build(t, "examples/controller", "controller")
	dir := filepath.Join(t.TempDir(), "notes")
	start := func() (kill func()) {
		cmd := exec.Command(binary, dir)
		cmd.Env = slices.Concat(stack.Environ(), sp.Env)
		cmd.Stderr = t.Output()
		sp.Must(cmd.Start())
		kill = sync.OnceFunc(func() {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		})
		t.Cleanup(kill)
		return kill
	}
	texts := func() (all string) {
		files, _ := filepath.Glob(filepath.Join(dir, "*"))
		for _, file := range files {
			text, _ := os.ReadFile(file)
			all += string(text)
		}
		return all
	}
	sp.Run("apply", "-f", example+"/kind.yaml", "-f", example+"/note.yaml")
	kill := start()

	// Only the queue's retry can notice that the folder has come.
	sp.AwaitResource("note/greeting", "the reason Unavailable", func(r *apiv1.Resource) bool {
		return client.ConditionOf(r, "Ready").Reason == "Unavailable"
	})
	sp.Must(os.Mkdir(dir, 0o700))
	sp.Run("wait", "--for=condition=Ready", "note/greeting")
	sp.Equal("the file", texts(), "hello")
	sp.Mentions(sp.Run("get", "note"), dir)
	sp.Run("patch", "note/greeting", "-p", `{"spec":{"text":"goodbye"}}`)
	sp.Run("wait", "--for=condition=Ready", "note/greeting")
	sp.Equal("the file", texts(), "goodbye")

	kill()
	sp.Run("delete", "note/greeting", "--wait=false")
	sp.Mentions(sp.Run("get", "note/greeting", "-o", "yaml"), "example.com/remove-file")
	start()
	sp.Run("wait", "--for=delete", "note/greeting")
	sp.Equal("the files", texts(), "")
}
