package recovery_test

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
	"github.com/setpoint/setpoint/internal/testkit/wait"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

// awaitWarning waits until status mentions all the words, and the metric of a cause is set.
func awaitWarning(sp *e2e.Setpoint, cause string, words ...string) {
	sp.T.Helper()
	sp.EventuallyMentions("the status", func() string {
		stdout, stderr, _ := sp.Try("", "status") // It fails while the store is down.
		return stdout + stderr
	}, words...)
	sp.AwaitMetric(1, "problem", `cause="`+cause+`"`)
}

func awaitNoWarning(sp *e2e.Setpoint) {
	sp.T.Helper()
	sp.Eventually("the status", "healthy", func() string {
		if stdout, stderr, err := sp.Try("", "status"); err != nil || strings.Contains(stdout, "warning") {
			return stdout + stderr
		}
		return "healthy"
	})
}

// briefApply applies a Secret, and gives up sooner than the CLI would.
func briefApply(sp *e2e.Setpoint) error {
	ctx, cancel := context.WithTimeout(sp.T.Context(), 5*time.Second)
	defer cancel()
	secret := &apiv1.Resource{ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{Name: "brief"}}
	_, err := sp.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{secret}})
	return err
}

func TestAFullStoreIsReported(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	token := strings.TrimSpace(sp.Run("token", "create", "pay", "--role", "viewer", "-n", "pay"))
	e2e.Query(t, sp.DatabaseURL, `CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS
		$$BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END$$;
		CREATE TRIGGER no_space BEFORE INSERT ON changes EXECUTE FUNCTION no_space()`)
	sp.Mentions(fmt.Sprint(briefApply(sp)), "the store's disk is full", "No space left on device")
	// This disk has room for the server's own probe, so only a refused write shows the problem.
	applied := make(chan error, 1)
	go func() {
		err := briefApply(sp)
		for errors.Is(err, context.DeadlineExceeded) && t.Context().Err() == nil {
			err = briefApply(sp)
		}
		applied <- err
	}()
	awaitWarning(sp, "store_disk_full", "warning: the store's disk is full")
	sp.Mentions(sp.Run("status", "--token", token), "warning: the store's disk is full")

	e2e.Query(t, sp.DatabaseURL, `DROP TRIGGER no_space ON changes`)
	sp.Must(<-applied)
	awaitNoWarning(sp)
}

func TestAReadOnlyStoreIsReportedAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	sp.AddProvider("sim")
	setReadOnly := func(value string) {
		e2e.Query(t, sp.DatabaseURL+"&default_transaction_read_only=off",
			"ALTER DATABASE "+e2e.Query(t, sp.DatabaseURL, "SELECT quote_ident(current_database())")+
				" SET default_transaction_read_only = "+value)
	}
	setReadOnly("on")
	e2e.Query(t, sp.DatabaseURL, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	awaitWarning(sp, "store_read_only", "warning: the store is read-only")
	sp.Mentions(fmt.Sprint(briefApply(sp)), "the store is read-only")

	setReadOnly("off")
	sp.Apply(e2e.Widget("after", "forProvider: {}"), "--wait")
}

func TestABusThatRefusesTheWorkStreamIsReported(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stream jetstream.StreamConfig
		words  string
	}{
		"its subjects are taken": {jetstream.StreamConfig{
			Name: "OTHER", Subjects: []string{"setpoint.work.*"},
		}, "subjects overlap"},
		"it takes no message": {jetstream.StreamConfig{
			Name: bus.WorkStream, Subjects: []string{"setpoint.work.*"}, MaxMsgSize: 1,
		}, "exceeds maximum"},
		"it takes one consumer": {jetstream.StreamConfig{
			Name: bus.WorkStream, Subjects: []string{"setpoint.work.*"}, MaxConsumers: 1,
		}, "maximum consumers"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := pgtest.Database(t)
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
				_, err = stream.CreateConsumer(t.Context(),
					jetstream.ConsumerConfig{Durable: "other", FilterSubject: "setpoint.work.other"})
			}
			if err != nil {
				t.Fatal(err)
			}

			sp := e2e.StartWith(t, stack.Options{Binary: e2e.ServiceBinary(t), DatabaseURL: database, NATSURL: server.URL()})
			p, err := sp.Serve(t.Context(), []string{"provider", "sim", fmt.Sprintf("--listen=127.0.0.1:%d", stack.FreePort())})
			sp.Must(err)
			provider := fmt.Sprintf(
				"{apiVersion: setpoint.dev/v1, kind: Provider, metadata: {name: sim}, spec: {address: %q}}", p.Address)
			sp.Apply(provider)
			awaitWarning(sp, "bus_refusal", "warning: NATS refuses", c.words)
			sp.Mentions(sp.RunFailing(provider, "apply", "-f", "-", "--wait", "--timeout=1s"),
				"timed out", "a likely cause: NATS refuses", c.words)

			sp.Must(js.DeleteStream(t.Context(), c.stream.Name))
			sp.Apply(provider, "--wait")
			awaitNoWarning(sp)
		})
	}
}

func TestACrashOfTheStoreIsReported(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, nil)
	sp := e2e.StartWith(t, stack.Options{Binary: e2e.ServiceBinary(t), DatabaseURL: server.URL("postgres")})
	pid, err := strconv.Atoi(
		e2e.Query(t, sp.DatabaseURL, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"))
	sp.Must(err)
	sp.Must(syscall.Kill(pid, syscall.SIGKILL))
	awaitWarning(sp, "store_crashed", "Postgres crashed")
	wait.Until(t, "an apply to succeed", func() error { return briefApply(sp) })
}

// This test overrides the SQL functions that return the time. make test-outages moves the server's real clock.
func TestWorkGoesOnUnderAWrongClock(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	setClock := func(offset time.Duration) {
		for _, name := range []string{"now", "clock_timestamp"} {
			e2e.Query(t, url, fmt.Sprintf(`CREATE OR REPLACE FUNCTION public.%s() RETURNS timestamptz LANGUAGE sql
				AS $$SELECT pg_catalog.%[1]s() + interval '%f seconds'$$`, name, offset.Seconds()))
		}
	}
	e2e.Query(t, url,
		"ALTER DATABASE "+e2e.Query(t, url, "SELECT quote_ident(current_database())")+" SET search_path = public, pg_catalog")
	workUnderAWrongClock(t, url, setClock)
}

func workUnderAWrongClock(t *testing.T, url string, setClock func(offset time.Duration)) {
	setClock(-45 * time.Second)
	sp := e2e.StartWith(t, stack.Options{Binary: e2e.ServiceBinary(t), DatabaseURL: url})
	sp.AddProvider("sim")
	sp.Apply(e2e.Widget("behind", "forProvider: {}"), "--wait")
	awaitWarning(sp, "store_clock_skew", "warning: the store's clock is 45s behind")

	setClock(45 * time.Second)
	awaitWarning(sp, "store_clock_skew", "warning: the store's clock is 45s ahead")
	sp.Apply(e2e.Widget("ahead", "forProvider: {}"), "--wait")

	setClock(-time.Hour)
	awaitWarning(sp, "store_clock_step", "warning: the store's clock stepped back by 60m")
	sp.AwaitPolls(1)
	sp.Apply(e2e.Widget("stepped", "forProvider: {}"), "--wait")
	sp.Apply(e2e.Widget("behind", "forProvider: {data: {edited: true}}"), "--wait")
	sp.Run("delete", "widget/ahead", "--delete-data")
	writes, err := sp.Writes()
	sp.Must(err)
	var sequence []string
	for _, write := range writes {
		sequence = append(sequence, fmt.Sprint(write.Op, " ", write.Name))
	}
	sp.Equal("the writes", strings.Join(sequence, ", "),
		"create behind, create ahead, create stepped, update behind, delete ahead")
}
