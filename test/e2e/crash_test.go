package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// crashAt has the only worker die at a failpoint that cause leads it to, and then
// starts another.
func (w *world) crashAt(failpoint string, cause func()) {
	w.t.Helper()
	w.stopWorkers()
	doomed := w.startWorker("SETPOINT_FAILPOINT=" + failpoint)
	cause()
	w.awaitCrash(doomed, failpoint)
	w.startWorker()
}

func (w *world) awaitCrash(p *stack.Process, failpoint string) {
	w.t.Helper()
	w.eventually("whether the process has died", "true", func() string { return strconv.FormatBool(p.Exited()) })
	w.mentions(string(p.Log()), "failpoint "+failpoint)
}

func TestWorkerDiesAroundEachWrite(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.crashAt("worker/after-create", func() { w.apply(database("orders", "forProvider: {}")) })
	w.run("wait", "--for=condition=Ready", "database/orders")
	w.equal("the creates", server.sent(`CREATE DATABASE "orders"`), "1")

	for i, failpoint := range []string{"worker/after-create", "worker/before-create"} {
		name := fmt.Sprint("app", i)
		w.crashAt(failpoint, func() {
			w.apply(role(name, "forProvider: {login: true}, writeConnectionSecretToRef: {name: "+name+"}"))
		})
		w.run("wait", "--for=condition=Ready", "role/"+name)
		w.equal("the login", server.psql(w.get("secret/"+name).GetStringData(), "orders"), name)
		w.equal("the creates", server.sent(`CREATE ROLE "`+name+`"`), "1")
	}

	w.crashAt("worker/after-update", func() { server.sql("ALTER ROLE app0 NOLOGIN") })
	w.awaitEvent("role/app0", "login: observed false, desired true")

	// It counts as created and not as adopted, so deleting it needs no consent.
	w.crashAt("worker/after-delete", func() { w.run("delete", "role/app0", "--wait=false") })
	w.run("wait", "--for=delete", "role/app0")
	w.equal("the drops", server.sent("DROP ROLE"), "1")
}

func TestWorkerAndProviderDieAfterACreate(t *testing.T) {
	t.Parallel()
	server, w := newTarget(t), newWorld(t)
	adapter := w.startProvider("postgres")
	w.apply(server.config("default", managerPassword))
	w.stopWorkers()
	doomed := w.startWorker("SETPOINT_FAILPOINT=worker/after-create")
	w.run("apply", "-f", quickstart)
	w.awaitCrash(doomed, "worker/after-create")

	// No one is left who heard the answer: only the stamp says whose the role is.
	adapter.Kill()
	_, err := w.Restart(t.Context(), adapter)
	w.check(err)
	w.startWorker()
	w.run("wait", "--for=condition=Ready", "-f", quickstart)
	w.equal("the login", server.psql(w.get("secret/app-credentials").GetStringData(), "orders"), "app")
	w.equal("the creates", server.sent(`CREATE ROLE "app"`), "1")
}

func TestStrangerWinsTheRaceForAName(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.stopWorkers()
	doomed := w.startWorker("SETPOINT_FAILPOINT=worker/before-create")
	w.apply(role("app", "forProvider: {connectionLimit: 5}"))
	w.awaitCrash(doomed, "worker/before-create")
	server.sql("SET ROLE manager; CREATE ROLE app")
	w.startWorker()

	w.awaitSynced("role/app", "AlreadyExists")
	w.run("delete", "role/app", "--timeout", patience.String())
	w.equal("the stranger's role", server.sql("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"), "-1")
}

func TestSlowCreateOutlivesItsWorkers(t *testing.T) {
	t.Parallel()
	w := simWorld(t)
	w.apply(widget("slow", "forProvider: {latency: 5s, data: {}}"))
	w.awaitSynced("widget/slow", "ReconcileSuccess")
	w.eventually("the passes that found the create running", "t", func() string {
		return query(t, w.DatabaseURL, "SELECT count(*) = 1 FROM work WHERE attempts > 0")
	})
	for _, p := range w.workers {
		p.Kill()
	}
	w.startWorker()
	w.run("wait", "--for=condition=Ready", "widget/slow")
	w.equal("the writes", w.writes("slow"), "create {}")
}

func TestFrozenWorkerCannotUndoNewerWork(t *testing.T) {
	t.Parallel()
	w := simWorld(t)
	w.apply(widget("contested", "forProvider: {data: {n: 1}}"), "--wait")
	uid := w.get("widget/contested").GetMetadata().GetUid()
	w.stopWorkers()
	frozen, adapter := w.startWorker(), w.Processes[3]

	// The provider is held still, so that the worker is certain to be in mid-pass.
	w.check(adapter.Suspend(t.Context()))
	w.apply(widget("contested", "forProvider: {data: {n: 2}}"))
	w.eventually("whether the work is claimed", "t", func() string {
		return query(t, w.DatabaseURL, "SELECT holder <> '' FROM work WHERE id = "+literal(uid))
	})
	w.check(frozen.Suspend(t.Context()))
	adapter.Signal(syscall.SIGCONT)
	w.startWorker()
	w.apply(widget("contested", "forProvider: {data: {n: 3}}"), "--wait")

	version := w.get("widget/contested").GetMetadata().GetResourceVersion()
	w.check(frozen.Stop()) // It thaws, and finishes its pass.
	w.equal("the writes", w.writes("contested"), "create {\"n\":1}\nupdate {\"n\":3}")
	w.equal("the version", w.get("widget/contested").GetMetadata().GetResourceVersion(), version)
}

func TestCommitWhoseReplyIsLostIsNotReplayed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.stopWorkers()
	for failpoint, name := range map[string]string{"state/before-commit": "before", "state/after-commit": "after"} {
		w.check(w.State.Stop())
		doomed, err := w.Restart(t.Context(), w.State, "SETPOINT_FAILPOINT="+failpoint)
		w.check(err)
		request := &apiv1.ApplyRequest{RequestId: failpoint, Resources: []*apiv1.Resource{{ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{Name: name}}}}
		ctx, giveUp := context.WithCancel(t.Context())
		first := make(chan error)
		go func() {
			_, err := w.Client.Apply(ctx, request)
			first <- err
		}()
		w.awaitCrash(doomed, failpoint)
		if giveUp(); <-first == nil {
			t.Fatal("the apply was acknowledged by a server that died")
		}
		_, err = w.Restart(t.Context(), doomed)
		w.check(err)

		response, err := w.Client.Apply(t.Context(), request)
		w.check(err)
		w.equal("the outcome of the retry", response.GetResults()[0].GetOutcome().String(), "OUTCOME_CREATED")
		w.equal("the UID", response.GetResults()[0].GetResource().GetMetadata().GetUid(), w.get("secret/"+name).GetMetadata().GetUid())
	}
}

func TestFaultsInMidLoadLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*world){
		"a worker is killed": func(w *world) { w.workers[0].Kill() },
		"state is killed": func(w *world) {
			w.State.Kill()
			_, err := w.Restart(w.t.Context(), w.State)
			w.check(err)
		},
		"NATS loses its store": func(w *world) {
			w.NATS.Stop()
			w.check(w.StartNATS(w.t.Context(), "empty"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, server := postgresWorld(t)
			l := startRoleLoad(w)
			w.eventually("whether the load is under way", "t", server.asks("SELECT count(*) >= 40 FROM pg_roles WHERE rolname LIKE 'load-%'"))
			fault(w)
			acknowledged := l.finish()

			w.run("wait", "--for=condition=Ready", "roles", "--all", "--timeout", patience.String())
			statements := fmt.Sprint(server.statements())
			for _, name := range acknowledged {
				if creates := strings.Count(statements, `CREATE ROLE "`+name+`"`); creates != 1 {
					t.Errorf("%s was acknowledged, and the target was sent %d creates", name, creates)
				}
			}
			w.equal("the roles on the target", server.sql("SELECT count(*) FROM pg_roles WHERE rolname LIKE 'load-%' AND rolconnlimit = 7"),
				query(t, w.DatabaseURL, "SELECT count(*) FROM resources WHERE key LIKE 'role.%'"))
		})
	}
}

// roleLoad applies Roles one at a time from several clients.
type roleLoad struct {
	w       *world
	clients errgroup.Group
	next    atomic.Int32
	// ending is closed when the load is to wind down.
	ending chan struct{}

	mu           sync.Mutex
	acknowledged []string
}

const (
	loadClients = 8
	// Each client pauses after loadBefore applies, so that some always follow the fault.
	loadBefore = 40
	loadAfter  = 10
)

func startRoleLoad(w *world) *roleLoad {
	l := &roleLoad{w: w, ending: make(chan struct{})}
	for range loadClients {
		l.clients.Go(func() error {
			for range loadBefore {
				_ = l.applyOne() // An apply may fail during the fault. Then nothing is promised.
			}
			select {
			case <-l.ending:
			case <-w.t.Context().Done():
			}
			for range loadAfter {
				if err := l.applyOne(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return l
}

func (l *roleLoad) applyOne() error {
	ctx, cancel := context.WithTimeout(l.w.t.Context(), patience)
	defer cancel()
	name := fmt.Sprint("load-", l.next.Add(1))
	_, err := l.w.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{
		ApiVersion: "postgres.setpoint.dev/v1", Kind: "Role", Metadata: &apiv1.Metadata{Name: name}, Spec: `{"forProvider":{"connectionLimit":7}}`,
	}}})
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.acknowledged = append(l.acknowledged, name)
	}
	return err
}

func (l *roleLoad) finish() []string {
	close(l.ending)
	l.w.check(l.clients.Wait())
	return l.acknowledged
}

func TestReleaseHasNoFailpoints(t *testing.T) {
	t.Parallel()
	for binary, want := range map[string]bool{serviceBinary: true, releaseBinary: false} {
		code, err := os.ReadFile(binary)
		if err != nil {
			t.Fatal(err)
		}
		for _, word := range []string{"SETPOINT_FAILPOINT", "worker/after-create", "provider/after-write", "state/after-commit", "/failpoint/{count}"} {
			if got := bytes.Contains(code, []byte(word)); got != want {
				t.Errorf("%s contains %s: %v, want %v", binary, word, got, want)
			}
		}
	}
}
