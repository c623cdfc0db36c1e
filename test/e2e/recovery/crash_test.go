package recovery_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/testkit/testbin"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestWorkerDiesAroundEachWrite(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.CrashAt("worker/after-create", func() { sp.Apply(e2e.Database("orders", "forProvider: {}")) })
	sp.Run("wait", "--for=condition=Ready", "database/orders")
	sp.Equal("the creates", server.CountStatements(`CREATE DATABASE "orders"`), "1")

	for i, failpoint := range []string{"worker/after-create", "worker/before-create"} {
		name := fmt.Sprint("app", i)
		sp.CrashAt(failpoint, func() {
			sp.Apply(e2e.Role(name, "forProvider: {login: true}, writeConnectionSecretToRef: {name: "+name+"}"))
		})
		sp.Run("wait", "--for=condition=Ready", "role/"+name)
		sp.Equal("the login", server.Psql(sp.Get("secret/"+name).GetStringData(), "orders"), name)
		sp.Equal("the creates", server.CountStatements(`CREATE ROLE "`+name+`"`), "1")
	}

	sp.CrashAt("worker/after-update", func() { server.SQL("ALTER ROLE app0 NOLOGIN") })
	sp.AwaitEvent("role/app0", "login: observed false, desired true")

	// It counts as created and not as adopted, so deleting it needs no consent.
	sp.CrashAt("worker/after-delete", func() { sp.Run("delete", "role/app0", "--wait=false") })
	sp.Run("wait", "--for=delete", "role/app0")
	sp.Equal("the drops", server.CountStatements("DROP ROLE"), "1")
}

func TestWorkerAndProviderDieAfterACreate(t *testing.T) {
	t.Parallel()
	server := e2e.NewPostgres(t)
	sp := e2e.Start(t)
	adapter := sp.AddProvider("postgres")
	sp.Apply(server.Config("default", e2e.ManagerPassword))
	sp.StopWorkers()
	doomed := sp.AddWorker("SETPOINT_FAILPOINT=worker/after-create")
	sp.Run("apply", "-f", e2e.Quickstart)
	sp.AwaitCrash(doomed, "worker/after-create")

	// No process that saw the create's result is left. Only the stamp says who owns the role.
	adapter.Kill()
	_, err := sp.Restart(t.Context(), adapter)
	sp.Must(err)
	sp.AddWorker()
	sp.Run("wait", "--for=condition=Ready", "-f", e2e.Quickstart)
	sp.Equal("the login", server.Psql(sp.Get("secret/app-credentials").GetStringData(), "orders"), "app")
	sp.Equal("the creates", server.CountStatements(`CREATE ROLE "app"`), "1")
}

func TestStrangerWinsTheRaceForAName(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.StopWorkers()
	doomed := sp.AddWorker("SETPOINT_FAILPOINT=worker/before-create")
	sp.Apply(e2e.Role("app", "forProvider: {connectionLimit: 5}"))
	sp.AwaitCrash(doomed, "worker/before-create")
	server.SQL("SET ROLE manager; CREATE ROLE app")
	sp.AddWorker()

	sp.AwaitSynced("role/app", "AlreadyExists")
	sp.Run("delete", "role/app", "--timeout", e2e.Patience.String())
	sp.Equal("the stranger's role", server.SQL("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"), "-1")
}

func TestSlowCreateOutlivesItsWorkers(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	sp.Apply(e2e.Widget("slow", "forProvider: {latency: 5s, data: {}}"))
	sp.AwaitSynced("widget/slow", "ReconcileSuccess")
	sp.Eventually("the passes that found the create running", "t", func() string {
		return e2e.Query(t, sp.DatabaseURL, "SELECT count(*) = 1 FROM work WHERE attempts > 0")
	})
	for _, p := range sp.Workers {
		p.Kill()
	}
	sp.AddWorker()
	sp.Run("wait", "--for=condition=Ready", "widget/slow")
	sp.Equal("the writes", sp.SimWrites("slow"), "create {}")
}

func TestFrozenWorkerCannotUndoNewerWork(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	sp.Apply(e2e.Widget("contested", "forProvider: {data: {n: 1}}"), "--wait")
	uid := sp.Get("widget/contested").GetMetadata().GetUid()
	sp.StopWorkers()
	frozen := sp.AddWorker()
	adapter := sp.Processes[3]

	// The provider is suspended, so that the worker is certain to be in the middle of a pass.
	sp.Must(adapter.Suspend(t.Context()))
	sp.Apply(e2e.Widget("contested", "forProvider: {data: {n: 2}}"))
	sp.Eventually("whether the work is claimed", "t", func() string {
		return e2e.Query(t, sp.DatabaseURL, "SELECT holder <> '' FROM work WHERE id = "+e2e.SQLLiteral(uid))
	})
	sp.Must(frozen.Suspend(t.Context()))
	adapter.Signal(syscall.SIGCONT)
	sp.AddWorker()
	sp.Apply(e2e.Widget("contested", "forProvider: {data: {n: 3}}"), "--wait")

	version := sp.Get("widget/contested").GetMetadata().GetResourceVersion()
	sp.Must(frozen.Stop()) // It thaws, and finishes its pass.
	sp.Equal("the writes", sp.SimWrites("contested"), "create {\"n\":1}\nupdate {\"n\":3}")
	sp.Equal("the version", sp.Get("widget/contested").GetMetadata().GetResourceVersion(), version)
}

func TestCommitWhoseReplyIsLostIsNotReplayed(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	sp.StopWorkers()
	for failpoint, name := range map[string]string{"state/before-commit": "before", "state/after-commit": "after"} {
		sp.Must(sp.State.Stop())
		doomed, err := sp.Restart(t.Context(), sp.State, "SETPOINT_FAILPOINT="+failpoint)
		sp.Must(err)
		request := &apiv1.ApplyRequest{
			RequestId: failpoint,
			Resources: []*apiv1.Resource{{ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{Name: name}}},
		}
		ctx, giveUp := context.WithCancel(t.Context())
		first := make(chan error)
		go func() {
			_, err := sp.Client.Apply(ctx, request)
			first <- err
		}()
		sp.AwaitCrash(doomed, failpoint)
		giveUp()
		if <-first == nil {
			t.Fatal("the apply was acknowledged by a server that died")
		}
		_, err = sp.Restart(t.Context(), doomed)
		sp.Must(err)

		response, err := sp.Client.Apply(t.Context(), request)
		sp.Must(err)
		sp.Equal("the outcome of the retry", response.GetResults()[0].GetOutcome().String(), "OUTCOME_CREATED")
		sp.Equal("the UID", response.GetResults()[0].GetResource().GetMetadata().GetUid(),
			sp.Get("secret/"+name).GetMetadata().GetUid())
	}
}

func TestFaultsUnderLoadLoseAndDuplicateNothing(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*e2e.Setpoint){
		"a worker is killed": func(sp *e2e.Setpoint) { sp.Workers[0].Kill() },
		"state is killed": func(sp *e2e.Setpoint) {
			sp.State.Kill()
			_, err := sp.Restart(sp.T.Context(), sp.State)
			sp.Must(err)
		},
		"NATS loses its store": func(sp *e2e.Setpoint) {
			sp.NATS.Stop()
			sp.Must(sp.StartNATS(sp.T.Context(), "empty"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sp, server := e2e.StartWithPostgres(t)
			l := startRoleLoad(sp)
			sp.Eventually("whether the load is under way", "t",
				server.Asking("SELECT count(*) >= 40 FROM pg_roles WHERE rolname LIKE 'load-%'"))
			fault(sp)
			acknowledged := l.finish()

			sp.Run("wait", "--for=condition=Ready", "roles", "--all", "--timeout", e2e.Patience.String())
			statements := fmt.Sprint(server.Statements())
			for _, name := range acknowledged {
				if creates := strings.Count(statements, `CREATE ROLE "`+name+`"`); creates != 1 {
					t.Errorf("%s was acknowledged, and the target was sent %d creates", name, creates)
				}
			}
			sp.Equal("the roles on the target",
				server.SQL("SELECT count(*) FROM pg_roles WHERE rolname LIKE 'load-%' AND rolconnlimit = 7"),
				e2e.Query(t, sp.DatabaseURL, "SELECT count(*) FROM resources WHERE key LIKE 'role.%'"))
		})
	}
}

// roleLoad applies Roles one at a time from several clients.
type roleLoad struct {
	sp      *e2e.Setpoint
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

func startRoleLoad(sp *e2e.Setpoint) *roleLoad {
	l := &roleLoad{sp: sp, ending: make(chan struct{})}
	for range loadClients {
		l.clients.Go(func() error {
			for range loadBefore {
				_ = l.applyOne() // An apply may fail during the fault. Then nothing is promised.
			}
			select {
			case <-l.ending:
			case <-sp.T.Context().Done():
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
	ctx, cancel := context.WithTimeout(l.sp.T.Context(), e2e.Patience)
	defer cancel()
	name := fmt.Sprint("load-", l.next.Add(1))
	_, err := l.sp.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{
		ApiVersion: "postgres.setpoint.dev/v1", Kind: "Role", Metadata: &apiv1.Metadata{Name: name},
		Spec: `{"forProvider":{"connectionLimit":7}}`,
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
	l.sp.Must(l.clients.Wait())
	return l.acknowledged
}

func TestReleaseHasNoFailpoints(t *testing.T) {
	t.Parallel()
	for binary, want := range map[string]bool{e2e.FailpointsBinary(t): true, testbin.Setpoint(t): false} {
		code, err := os.ReadFile(binary)
		if err != nil {
			t.Fatal(err)
		}
		for _, word := range []string{
			"SETPOINT_FAILPOINT", "worker/after-create", "provider/after-write", "state/after-commit", "/failpoint/{count}",
		} {
			if got := bytes.Contains(code, []byte(word)); got != want {
				t.Errorf("%s contains %s: %v, want %v", binary, word, got, want)
			}
		}
	}
}
