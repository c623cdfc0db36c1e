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
	r.exec("CREATE ROLE " + r.login + " LOGIN CREATEROLE CREATEDB " + pgtest.QuickPassword(t, loginPassword))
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

// query returns a query's one value as text, or "" if it has none.
func (r *rig) query(query string, args ...any) string {
	r.t.Helper()
	var value string
	if err := r.admin.QueryRow(r.t.Context(), "SELECT coalesce(("+query+")::text, '')", args...).Scan(&value); err != nil {
		r.t.Fatalf("%s: %v", query, err)
	}
	return value
}

func (r *rig) expectQuery(want, query string, args ...any) {
	r.t.Helper()
	if got := r.query(query, args...); got != want {
		r.t.Errorf("%s %v gives %q, want %q", query, args, got, want)
	}
}

// inside returns the rig with its superuser in another database.
func (r *rig) inside(database string) *rig {
	in := *r
	in.admin = r.connect(database)
	return &in
}

// site is a rig inside one of the provider's databases, which has a schema named sales and a role to grant to.
type site struct {
	*rig
	database, role string
}

func newSite(t *testing.T) *site { return siteOf(newRig(t)) }

func siteOf(r *rig) *site {
	s := &site{database: unique("shop"), role: unique("reader")}
	r.resource("Database", s.database, `{}`).do("create")
	r.resource("Role", s.role, `{}`).do("create")
	s.rig = r.inside(s.database)
	s.execAsProvider("CREATE SCHEMA sales")
	return s
}

// execAsProvider runs statements as the provider's login, which then owns what they create.
func (s *site) execAsProvider(statements string) {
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
	return []string{
		"tenant-user", "MixedCase", `a"b`, "select", "çay", "x'; DROP SCHEMA sales; --",
		`a\b.{c,d} $1`, strings.Repeat("é", 31) + "x",
	}
}

func (r *rig) await(want, query string, args ...any) {
	r.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); r.query(query, args...) != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%s never gave %q", query, want)
		}
	}
}

// resource is a resource under test, with the state that a worker would keep for it.
type resource struct {
	*rig
	*pb.Resource
	kind    string
	seen    *pb.Observation
	rotated []string
	timeout time.Duration
}

func (r *rig) resource(kind, name, spec string) *resource {
	return &resource{
		rig: r, kind: kind, timeout: time.Minute,
		Resource: &pb.Resource{Uid: rand.Text(), ExternalName: name, ForProvider: spec},
	}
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

func (res *resource) tryObserve() *pb.ObserveResult { return res.observeAll(res.kind, res.Resource)[0] }

func (res *resource) observe() *pb.Observation {
	res.t.Helper()
	result := res.tryObserve()
	if result.GetError() != nil {
		res.t.Fatalf("observe %s: %v", res.ExternalName, result.GetError())
	}
	res.seen = result.GetObservation()
	if res.Owned && res.seen.GetExists() && res.seen.PrivateState != nil {
		res.PrivateState = res.seen.GetPrivateState()
	}
	return res.seen
}

// start sends a mutation based on the last observation, and returns a function
// that waits for its end.
func (res *resource) start(verb string) func() *pb.Operation {
	ctx, scope := res.t.Context(), res.scope(res.kind)
	m := []*pb.Mutation{{
		Resource: res.Resource, OperationId: rand.Text(), Deadline: timestamppb.New(time.Now().Add(res.timeout)),
		Target: res.seen.GetTarget(), Incarnation: res.seen.GetIncarnation(), Differences: res.seen.GetDifferences(),
		Rotated: slices.Concat(res.rotated, res.seen.GetUnverified()),
	}}
	var first func() []*pb.MutationResult
	switch verb {
	case "create":
		stream := must(res.client.Create(ctx, &pb.CreateRequest{Scope: scope, Mutations: m}))
		first = func() []*pb.MutationResult { return must(stream.Recv()).GetResults() }
	case "update":
		stream := must(res.client.Update(ctx, &pb.UpdateRequest{Scope: scope, Mutations: m}))
		first = func() []*pb.MutationResult { return must(stream.Recv()).GetResults() }
	default:
		stream := must(res.client.Delete(ctx, &pb.DeleteRequest{Scope: scope, Mutations: m}))
		first = func() []*pb.MutationResult { return must(stream.Recv()).GetResults() }
	}
	return func() *pb.Operation {
		op := first()[0].GetOperation()
		for op.GetRunning() != nil {
			time.Sleep(10 * time.Millisecond)
			op = must(res.client.GetOperation(ctx, &pb.GetOperationRequest{OperationId: m[0].GetOperationId()})).GetOperation()
		}
		return op
	}
}

func (res *resource) try(verb string) *pb.Error { return res.start(verb)().GetError() }

// do observes and runs a mutation, which must succeed and leave no difference.
func (res *resource) do(verb string) *resource {
	res.t.Helper()
	res.observe()
	op := res.start(verb)()
	if op.GetDone() == nil {
		res.t.Fatalf("%s %s: %v", verb, res.ExternalName, op)
	}
	res.Owned = verb != "delete"
	if op.GetDone().PrivateState != nil {
		res.PrivateState = op.GetDone().GetPrivateState()
	}
	after := res.observe()
	if after.GetExists() == (verb == "delete") || len(after.GetDifferences()) > 0 {
		res.t.Fatalf("after the %s of %s: %v", verb, res.ExternalName, after)
	}
	stamped := res.kind != "Grant" && res.kind != "DefaultPrivileges"
	if verb == "create" &&
		(stamped && after.GetStamp() != res.Uid || after.GetIncarnation() != op.GetDone().GetIncarnation()) {
		res.t.Fatalf("the create of %s gave %v, and then %v", res.ExternalName, op, after)
	}
	return res
}

// adopt takes over what exists, as a worker does when it is told to.
func (res *resource) adopt() *resource {
	res.t.Helper()
	if !res.observe().GetExists() {
		res.t.Fatalf("there is no %s to adopt", res.ExternalName)
	}
	res.Owned, res.PrivateState = true, res.seen.GetPrivateState()
	return res
}

// expectDiffs observes the resource, and checks the paths of its differences.
func (res *resource) expectDiffs(want ...string) *resource {
	res.t.Helper()
	var paths []string
	for _, d := range res.observe().GetDifferences() {
		paths = append(paths, d.GetPath())
	}
	if !res.seen.GetExists() || !slices.Equal(paths, want) {
		res.t.Fatalf("want differences in %q, and observed %v", want, res.seen)
	}
	return res
}

// mustUpdate carries out an update that must work, though it may leave differences.
func (res *resource) mustUpdate() *resource {
	res.t.Helper()
	if refusal := res.observe().GetRefusal(); refusal != "" {
		res.t.Fatalf("%s is refused: %s", res.ExternalName, refusal)
	}
	op := res.start("update")()
	if op.GetDone() == nil {
		res.t.Fatalf("update %s: %v", res.ExternalName, op)
	}
	res.PrivateState = op.GetDone().GetPrivateState()
	return res
}

// expectRefusal observes the resource, and checks its refusal.
func (res *resource) expectRefusal(words string) {
	res.t.Helper()
	if !strings.Contains(res.observe().GetRefusal(), words) {
		res.t.Errorf("want a refusal with %q, and observed %v", words, res.seen)
	}
}

// updateIgnoring updates the resource as if its spec ignored a field.
func (res *resource) updateIgnoring(path string) {
	res.t.Helper()
	res.seen.Differences = slices.DeleteFunc(res.observe().GetDifferences(),
		func(d *pb.Difference) bool { return d.GetPath() == path })
	if err := res.try("update"); err != nil {
		res.t.Fatal(err)
	}
}

// expectFailure observes the resource, and checks the error of a mutation.
func (res *resource) expectFailure(verb string, class pb.ErrorClass, words ...string) {
	res.t.Helper()
	res.observe()
	expectError(res.t, res.try(verb), class, words...)
}

func (res *resource) edit(spec string, removed ...string) *resource {
	res.ForProvider, res.Removed = spec, removed
	return res
}

// column evaluates an expression over the catalog row of the role or database.
func (res *resource) column(expression string) string {
	res.t.Helper()
	if res.kind == "Role" {
		return res.query("SELECT "+expression+" FROM pg_authid WHERE rolname::text = $1", res.ExternalName)
	}
	return res.query("SELECT "+expression+" FROM pg_database WHERE datname::text = $1", res.ExternalName)
}

func (res *resource) expect(expression, want string) {
	res.t.Helper()
	if got := res.column(expression); got != want {
		res.t.Errorf("%s of %s is %q, want %q", expression, res.ExternalName, got, want)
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
