package state_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state"
)

func TestRunRefusesABadConfigOrANewerStore(t *testing.T) {
	p := newControlPlane(t)
	run := func(change func(*state.Config)) string {
		config := p.config
		config.Listener, config.HTTP = listen(t), listen(t)
		change(&config)
		ctx, cancel := context.WithTimeout(p.ctx, waitTimeout)
		defer cancel()
		return fmt.Sprint(state.Run(ctx, config))
	}
	mentions(t, run(func(c *state.Config) { c.SealKey = strings.Repeat("x", 32) }), "another key")
	mentions(t, run(func(c *state.Config) { c.SealKey = "short" }), "sealing key")
	mentions(t, run(func(c *state.Config) { c.AdminToken = "" }), "token")
	mentions(t, run(func(c *state.Config) { c.WorkerToken = c.AdminToken }), "must differ")
	p.exec(`INSERT INTO migrations (version_id, is_applied) VALUES (99999, true)`)
	mentions(t, run(func(*state.Config) {}), "newer release")
}

func TestReplicasThatStartTogetherMakeOneStore(t *testing.T) {
	t.Parallel()
	config := newConfig(t, startNATS(t).URL())
	config.DatabaseURL = pgtest.Database(t)
	replicas := []*controlPlane{start(t, config), start(t, config), start(t, config)}
	head := version(replicas[0].put(secret("a", nil)))
	for _, p := range replicas {
		equal(t, "head", p.head(), head)
	}
}

func TestWritesGoOnAfterTheDatabaseDropsItsConnections(t *testing.T) {
	p := newControlPlane(t)
	p.exec(`
		SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
		WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	request := &apiv1.ApplyRequest{RequestId: "one", Resources: []*apiv1.Resource{widget("a", `{}`)}}
	var response *apiv1.ApplyResponse
	eventually(t, "an apply works", func() bool {
		var err error
		if response, err = p.api.Apply(p.ctx, request); err != nil {
			refused(t, err, "UNAVAILABLE")
		}
		return err == nil
	})
	equal(t, "outcome", response.GetResults()[0].GetOutcome(), created)
}

// This test is not parallel, so that the others start no goroutines meanwhile.
func TestRunLeavesNoGoroutineBehind(t *testing.T) {
	config := newConfig(t, "")
	before := goleak.IgnoreCurrent()
	server := startNATS(t)
	config.NATSURL, config.Health = server.URL(), listen(t)
	p := start(t, config).withToys()
	w := p.watch(nil, "")
	p.makeReady(widget("a", `{}`))
	w.expect("ADDED a")
	p.stop()
	server.Stop()

	var leak error
	defer func() {
		if leak != nil {
			t.Log(leak)
		}
	}()
	eventually(t, "every goroutine has ended", func() bool {
		leak = goleak.Find(before)
		return leak == nil
	})
}
