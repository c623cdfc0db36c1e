package postgres_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/postgres"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const (
	retry    = pb.ErrorClass_ERROR_CLASS_RETRY
	terminal = pb.ErrorClass_ERROR_CLASS_TERMINAL
	unknown  = pb.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN

	loginPassword = "the-provider's-own"
)

// rig is a provider that logs in to a server with CREATEROLE and CREATEDB only.
type rig struct {
	t      *testing.T
	client pb.ProviderServiceClient
	// url is the superuser's, for the maintenance database.
	url    *url.URL
	admin  *pgx.Conn
	login  string
	config map[string]any
}

func newRig(t *testing.T) *rig { return rigAt(t, pgtest.Database(t)) }

func rigAt(t *testing.T, address string) *rig {
	t.Helper()
	r := &rig{t: t, client: serve(t), url: must(url.Parse(address)), login: unique("provider")}
	r.admin = r.connect(r.maintenance())
	r.exec("CREATE ROLE " + r.login + " LOGIN CREATEROLE CREATEDB PASSWORD $$" + loginPassword + "$$")
	r.config = map[string]any{
		"host": r.url.Hostname(), "port": must(strconv.Atoi(r.url.Port())),
		"username": r.login, "password": loginPassword, "database": r.maintenance(),
	}
	return r
}

func serve(t *testing.T) pb.ProviderServiceClient {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	stopped := make(chan error, 1)
	go func() {
		stopped <- provider.Serve(t.Context(), listener, must(postgres.New()), provider.ServeOptions{Token: "token"})
	}()
	conn := must(rpc.Dial(listener.Addr().String(), "token"))
	t.Cleanup(func() {
		_ = conn.Close()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return pb.NewProviderServiceClient(conn)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func unique(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:8]) }

func (r *rig) maintenance() string { return strings.TrimPrefix(r.url.Path, "/") }

// connect opens a superuser's session.
func (r *rig) connect(database string) *pgx.Conn {
	config := must(pgx.ParseConfig(r.url.String()))
	config.Database = database
	conn := must(pgx.ConnectConfig(r.t.Context(), config))
	r.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (r *rig) logsIn(name, password string) bool {
	config := must(pgx.ParseConfig(r.url.String()))
	config.User, config.Password = name, password
	conn, err := pgx.ConnectConfig(r.t.Context(), config)
	return err == nil && conn.Close(r.t.Context()) == nil
}

func (r *rig) exec(statement string) {
	r.t.Helper()
	if _, err := r.admin.Exec(r.t.Context(), statement); err != nil {
		r.t.Fatalf("%s: %v", statement, err)
	}
}

// ask returns a query's one value as text, or "" if it has none.
func (r *rig) ask(query string, args ...any) string {
	r.t.Helper()
	var value string
	if err := r.admin.QueryRow(r.t.Context(), "SELECT coalesce(("+query+")::text, '')", args...).Scan(&value); err != nil {
		r.t.Fatalf("%s: %v", query, err)
	}
	return value
}

func (r *rig) is(want, query string, args ...any) {
	r.t.Helper()
	if got := r.ask(query, args...); got != want {
		r.t.Errorf("%s %v gives %q, want %q", query, args, got, want)
	}
}

// inside returns the rig with its superuser in another database.
func (r *rig) inside(database string) *rig {
	in := *r
	in.admin = r.connect(database)
	return &in
}

// site is a database of the provider's with a schema, sales, and a role to grant to.
type site struct {
	*rig
	database, role string
}

func newSite(t *testing.T) *site { return siteOf(newRig(t)) }

func siteOf(r *rig) *site {
	s := &site{database: unique("shop"), role: unique("reader")}
	r.thing("Database", s.database, `{}`).do("create")
	r.thing("Role", s.role, `{}`).do("create")
	s.rig = r.inside(s.database)
	s.own("CREATE SCHEMA sales")
	return s
}

// own runs statements as the provider's login, which so owns what they make.
func (s *site) own(statements string) {
	s.t.Helper()
	s.exec("SET ROLE " + s.login + "; " + statements + "; RESET ROLE")
}

// spec returns a spec in the site's database. More is the inside of a JSON object.
func (s *site) spec(more string) string {
	return strings.TrimSuffix(`{"database":`+quote(s.database)+`,`+more, ",") + "}"
}

func quote(text string) string { return string(must(json.Marshal(text))) }

func sqlName(name string) string { return pgx.Identifier{name}.Sanitize() }

func awkwardNames() []string {
	return []string{"tenant-user", "MixedCase", `a"b`, "select", "çay", "x'; DROP SCHEMA sales; --", `a\b.{c,d} $1`, strings.Repeat("é", 31) + "x"}
}

func (r *rig) await(want, query string, args ...any) {
	r.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); r.ask(query, args...) != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%s never gave %q", query, want)
		}
	}
}

// thing is one resource, and what a worker would remember of it.
type thing struct {
	*rig
	*pb.Resource
	kind    string
	seen    *pb.Observation
	rotated []string
	timeout time.Duration
}

func (r *rig) thing(kind, name, spec string) *thing {
	return &thing{rig: r, kind: kind, timeout: time.Minute, Resource: &pb.Resource{Uid: rand.Text(), ExternalName: name, ForProvider: spec}}
}

func (r *rig) scope(kind string) *pb.Scope {
	return &pb.Scope{ApiVersion: "postgres.setpoint.dev/v1", Kind: kind, Config: string(must(json.Marshal(r.config)))}
}

func (r *rig) observeAll(kind string, resources ...*pb.Resource) []*pb.ObserveResult {
	stream := must(r.client.Observe(r.t.Context(), &pb.ObserveRequest{Scope: r.scope(kind), Resources: resources}))
	results := make([]*pb.ObserveResult, len(resources))
	for left := len(results); left > 0; {
		for _, result := range must(stream.Recv()).GetResults() {
			results[result.GetIndex()] = result
			left--
		}
	}
	return results
}

func (th *thing) tryObserve() *pb.ObserveResult { return th.observeAll(th.kind, th.Resource)[0] }

func (th *thing) observe() *pb.Observation {
	th.t.Helper()
	result := th.tryObserve()
	if result.GetError() != nil {
		th.t.Fatalf("observe %s: %v", th.ExternalName, result.GetError())
	}
	th.seen = result.GetObservation()
	if th.Owned && th.seen.GetExists() && th.seen.PrivateState != nil {
		th.PrivateState = th.seen.GetPrivateState()
	}
	return th.seen
}

// start sends a mutation based on the last observation, and returns a function
// that waits for its end.
func (th *thing) start(verb string) func() *pb.Operation {
	ctx, scope := th.t.Context(), th.scope(th.kind)
	m := []*pb.Mutation{{
		Resource: th.Resource, OperationId: rand.Text(), Deadline: timestamppb.New(time.Now().Add(th.timeout)),
		Target: th.seen.GetTarget(), Incarnation: th.seen.GetIncarnation(), Differences: th.seen.GetDifferences(), Rotated: slices.Concat(th.rotated, th.seen.GetUnverified()),
	}}
	var first func() []*pb.MutationResult
	switch verb {
	case "create":
		stream := must(th.client.Create(ctx, &pb.CreateRequest{Scope: scope, Mutations: m}))
		first = func() []*pb.MutationResult { return must(stream.Recv()).GetResults() }
	case "update":
		stream := must(th.client.Update(ctx, &pb.UpdateRequest{Scope: scope, Mutations: m}))
		first = func() []*pb.MutationResult { return must(stream.Recv()).GetResults() }
	default:
		stream := must(th.client.Delete(ctx, &pb.DeleteRequest{Scope: scope, Mutations: m}))
		first = func() []*pb.MutationResult { return must(stream.Recv()).GetResults() }
	}
	return func() *pb.Operation {
		op := first()[0].GetOperation()
		for op.GetRunning() != nil {
			time.Sleep(10 * time.Millisecond)
			op = must(th.client.GetOperation(ctx, &pb.GetOperationRequest{OperationId: m[0].GetOperationId()})).GetOperation()
		}
		return op
	}
}

func (th *thing) try(verb string) *pb.Error { return th.start(verb)().GetError() }

// do is a whole pass that must leave nothing to be done.
func (th *thing) do(verb string) *thing {
	th.t.Helper()
	th.observe()
	op := th.start(verb)()
	if op.GetDone() == nil {
		th.t.Fatalf("%s %s: %v", verb, th.ExternalName, op)
	}
	if th.Owned = verb != "delete"; op.GetDone().PrivateState != nil {
		th.PrivateState = op.GetDone().GetPrivateState()
	}
	after := th.observe()
	if after.GetExists() == (verb == "delete") || len(after.GetDifferences()) > 0 {
		th.t.Fatalf("after the %s of %s: %v", verb, th.ExternalName, after)
	}
	stamped := th.kind != "Grant" && th.kind != "DefaultPrivileges"
	if verb == "create" && (stamped && after.GetStamp() != th.Uid || after.GetIncarnation() != op.GetDone().GetIncarnation()) {
		th.t.Fatalf("the create of %s gave %v, and then %v", th.ExternalName, op, after)
	}
	return th
}

// adopt takes over what exists, as a worker does when it is told to.
func (th *thing) adopt() *thing {
	th.t.Helper()
	if !th.observe().GetExists() {
		th.t.Fatalf("there is no %s to adopt", th.ExternalName)
	}
	th.Owned, th.PrivateState = true, th.seen.GetPrivateState()
	return th
}

// differs observes the thing, and checks the paths of its differences.
func (th *thing) differs(want ...string) *thing {
	th.t.Helper()
	var paths []string
	for _, d := range th.observe().GetDifferences() {
		paths = append(paths, d.GetPath())
	}
	if !th.seen.GetExists() || !slices.Equal(paths, want) {
		th.t.Fatalf("want differences in %q, and observed %v", want, th.seen)
	}
	return th
}

// mends carries out an update that must work, though it may leave differences.
func (th *thing) mends() *thing {
	th.t.Helper()
	if refusal := th.observe().GetRefusal(); refusal != "" {
		th.t.Fatalf("%s is refused: %s", th.ExternalName, refusal)
	}
	op := th.start("update")()
	if op.GetDone() == nil {
		th.t.Fatalf("update %s: %v", th.ExternalName, op)
	}
	th.PrivateState = op.GetDone().GetPrivateState()
	return th
}

// isRefused observes the resource, and checks its refusal.
func (th *thing) isRefused(words string) {
	th.t.Helper()
	if !strings.Contains(th.observe().GetRefusal(), words) {
		th.t.Errorf("want a refusal with %q, and observed %v", words, th.seen)
	}
}

// ignoring updates the thing as if its spec ignored a field.
func (th *thing) ignoring(path string) {
	th.t.Helper()
	th.seen.Differences = slices.DeleteFunc(th.observe().GetDifferences(), func(d *pb.Difference) bool { return d.GetPath() == path })
	if err := th.try("update"); err != nil {
		th.t.Fatal(err)
	}
}

// refuses observes the thing, and checks the error of a mutation.
func (th *thing) refuses(verb string, class pb.ErrorClass, words ...string) {
	th.t.Helper()
	th.observe()
	expectError(th.t, th.try(verb), class, words...)
}

func (th *thing) edit(spec string, removed ...string) *thing {
	th.ForProvider, th.Removed = spec, removed
	return th
}

// column asks the server for an expression over the thing's row.
func (th *thing) column(expression string) string {
	th.t.Helper()
	if th.kind == "Role" {
		return th.ask("SELECT "+expression+" FROM pg_authid WHERE rolname::text = $1", th.ExternalName)
	}
	return th.ask("SELECT "+expression+" FROM pg_database WHERE datname::text = $1", th.ExternalName)
}

func (th *thing) expect(expression, want string) {
	th.t.Helper()
	if got := th.column(expression); got != want {
		th.t.Errorf("%s of %s is %q, want %q", expression, th.ExternalName, got, want)
	}
}

func expectError(t *testing.T, got *pb.Error, class pb.ErrorClass, words ...string) {
	t.Helper()
	if got.GetClass() != class {
		t.Errorf("got the error %v, want one of %v", got, class)
	}
	for _, word := range words {
		if !strings.Contains(got.GetMessage(), word) {
			t.Errorf("the error %q does not say %q", got.GetMessage(), word)
		}
	}
}
