package e2e

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// awaitWarning waits until status mentions all the words, and the metric of a cause is set.
func (w *world) awaitWarning(cause string, words ...string) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("the status, searched for %q,", words), "found", func() string {
		stdout, stderr, _ := w.try("", "status") // It fails while the store is away.
		if !containsAll(stdout+stderr, words...) {
			return stdout + stderr
		}
		return "found"
	})
	w.awaitMetric(1, "problem", `cause="`+cause+`"`)
}

func (w *world) awaitNoWarning() {
	w.t.Helper()
	w.eventually("the status", "healthy", func() string {
		if stdout, stderr, err := w.try("", "status"); err != nil || strings.Contains(stdout, "warning") {
			return stdout + stderr
		}
		return "healthy"
	})
}

// briefApply applies a Secret, and gives up sooner than the CLI would.
func (w *world) briefApply() error {
	ctx, cancel := context.WithTimeout(w.t.Context(), 5*time.Second)
	defer cancel()
	secret := &apiv1.Resource{ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{Name: "brief"}}
	_, err := w.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{secret}})
	return err
}

func TestAFullStoreIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	token := strings.TrimSpace(w.run("token", "create", "pay", "--role", "viewer", "-n", "pay"))
	query(t, w.DatabaseURL, `CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS
		$$BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END$$;
		CREATE TRIGGER no_space BEFORE INSERT ON changes EXECUTE FUNCTION no_space()`)
	w.mentions(fmt.Sprint(w.briefApply()), "the store's disk is full", "No space left on device")
	// This disk has room for the server's own probe, so only a refused write shows the problem.
	applied := make(chan error, 1)
	go func() {
		err := w.briefApply()
		for errors.Is(err, context.DeadlineExceeded) && t.Context().Err() == nil {
			err = w.briefApply()
		}
		applied <- err
	}()
	w.awaitWarning("store_disk_full", "warning: the store's disk is full")
	w.mentions(w.run("status", "--token", token), "warning: the store's disk is full")

	query(t, w.DatabaseURL, `DROP TRIGGER no_space ON changes`)
	w.check(<-applied)
	w.awaitNoWarning()
}

func TestAReadOnlyStoreIsNamedAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startProvider("sim")
	setReadOnly := func(value string) {
		query(t, w.DatabaseURL+"&default_transaction_read_only=off",
			"ALTER DATABASE "+query(t, w.DatabaseURL, "SELECT quote_ident(current_database())")+" SET default_transaction_read_only = "+value)
	}
	setReadOnly("on")
	query(t, w.DatabaseURL, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	w.awaitWarning("store_read_only", "warning: the store is read-only")
	w.mentions(fmt.Sprint(w.briefApply()), "the store is read-only")

	setReadOnly("off")
	w.apply(widget("after", "forProvider: {}"), "--wait")
}

func TestABusThatRefusesTheWorkStreamIsNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stream jetstream.StreamConfig
		words  string
	}{
		"its subjects are taken": {jetstream.StreamConfig{Name: "OTHER", Subjects: []string{"setpoint.work.*"}}, "subjects overlap"},
		"it takes no message":    {jetstream.StreamConfig{Name: bus.WorkStream, Subjects: []string{"setpoint.work.*"}, MaxMsgSize: 1}, "exceeds maximum"},
		"it takes one consumer":  {jetstream.StreamConfig{Name: bus.WorkStream, Subjects: []string{"setpoint.work.*"}, MaxConsumers: 1}, "maximum consumers"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, err := localnats.Start(t.Context(), localnats.Config{Dir: t.TempDir()})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(server.Stop)
			conn, err := nats.Connect(server.URL())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			js, _ := jetstream.New(conn) // Only its options can be wrong.
			c.stream.Retention = jetstream.WorkQueuePolicy
			stream, err := js.CreateStream(t.Context(), c.stream)
			if err == nil && c.stream.MaxConsumers > 0 {
				_, err = stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "other", FilterSubject: "setpoint.work.other"})
			}
			if err != nil {
				t.Fatal(err)
			}

			w := worldOn(t, stack.Options{Binary: binaryFor(t), DatabaseURL: pgtest.Database(t), NATSURL: server.URL()})
			p, err := w.Serve(t.Context(), []string{"provider", "sim", fmt.Sprintf("--listen=127.0.0.1:%d", stack.FreePort())})
			w.check(err)
			provider := fmt.Sprintf("{apiVersion: setpoint.dev/v1, kind: Provider, metadata: {name: sim}, spec: {address: %q}}", p.Address)
			w.apply(provider)
			w.awaitWarning("bus_refusal", "warning: NATS refuses", c.words)
			w.mentions(w.refused(provider, "apply", "-f", "-", "--wait", "--timeout=1s"), "timed out", "a likely cause: NATS refuses", c.words)

			w.check(js.DeleteStream(t.Context(), c.stream.Name))
			w.apply(provider, "--wait")
			w.awaitNoWarning()
		})
	}
}

func TestACrashOfTheStoreIsNamed(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, nil)
	w := worldOn(t, stack.Options{Binary: binaryFor(t), DatabaseURL: server.URL("postgres")})
	pid, err := strconv.Atoi(query(t, w.DatabaseURL, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"))
	w.check(err)
	w.check(syscall.Kill(pid, syscall.SIGKILL))
	w.awaitWarning("store_crashed", "Postgres crashed")
	w.eventually("the error of an apply", "<nil>", func() string { return fmt.Sprint(w.briefApply()) })
}

// The functions that tell the time are shadowed here. `make test-outages` moves the clock of the server itself.
func TestWorkGoesOnUnderAWrongClock(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	setClock := func(offset time.Duration) {
		for _, name := range []string{"now", "clock_timestamp"} {
			query(t, url, fmt.Sprintf(`CREATE OR REPLACE FUNCTION public.%s() RETURNS timestamptz LANGUAGE sql
				AS $$SELECT pg_catalog.%[1]s() + interval '%f seconds'$$`, name, offset.Seconds()))
		}
	}
	query(t, url, "ALTER DATABASE "+query(t, url, "SELECT quote_ident(current_database())")+" SET search_path = public, pg_catalog")
	workUnderAWrongClock(t, url, setClock)
}

func workUnderAWrongClock(t *testing.T, url string, setClock func(offset time.Duration)) {
	setClock(-45 * time.Second)
	w := worldOn(t, stack.Options{Binary: binaryFor(t), DatabaseURL: url})
	w.startProvider("sim")
	w.apply(widget("behind", "forProvider: {}"), "--wait")
	w.awaitWarning("store_clock_skew", "warning: the store's clock is 45s behind")

	setClock(45 * time.Second)
	w.awaitWarning("store_clock_skew", "warning: the store's clock is 45s ahead")
	w.apply(widget("ahead", "forProvider: {}"), "--wait")

	setClock(-time.Hour)
	w.awaitWarning("store_clock_step", "warning: the store's clock stepped back by 60m")
	w.awaitPolls(1)
	w.apply(widget("stepped", "forProvider: {}"), "--wait")
	w.apply(widget("behind", "forProvider: {data: {edited: true}}"), "--wait")
	w.run("delete", "widget/ahead", "--delete-data")
	writes, err := w.Writes()
	w.check(err)
	var story []string
	for _, write := range writes {
		story = append(story, fmt.Sprint(write.Op, " ", write.Name))
	}
	w.equal("the writes", strings.Join(story, ", "), "create behind, create ahead, create stepped, update behind, delete ahead")
}
