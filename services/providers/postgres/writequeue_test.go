package postgres_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// createAll creates resources of one kind in one call, and returns how each create ended.
func createAll(resources ...*resource) []*pb.Operation {
	first := resources[0]
	ctx, target := first.t.Context(), first.observe().GetTarget()
	request := &pb.CreateRequest{Scope: first.scope(first.kind)}
	for _, res := range resources {
		request.Mutations = append(request.Mutations, &pb.Mutation{
			Resource: res.Resource, OperationId: rand.Text(), Target: target,
			Deadline: timestamppb.New(time.Now().Add(res.timeout)),
		})
	}
	must(must(first.client.Create(ctx, request)).Recv())
	ended := make([]*pb.Operation, len(resources))
	for i, m := range request.GetMutations() {
		for ended[i] == nil || ended[i].GetRunning() != nil {
			ended[i] = must(first.client.GetOperation(ctx, &pb.GetOperationRequest{OperationId: m.GetOperationId()})).
				GetOperation()
			if ended[i].GetRunning() != nil {
				time.Sleep(10 * time.Millisecond)
			}
		}
	}
	return ended
}

// manyRoles returns Roles whose names are the prefix and a number.
func (r *rig) manyRoles(prefix string, count int) (roles []*resource) {
	for i := range count {
		roles = append(roles, r.resource("Role", fmt.Sprint(prefix, i), `{}`))
	}
	return roles
}

func expectDone(t *testing.T, ended []*pb.Operation) {
	t.Helper()
	for i, op := range ended {
		if op.GetDone() == nil {
			t.Fatalf("write %d: %v", i, op)
		}
	}
}

func TestWaitingWritesShareTransactionsAndConnections(t *testing.T) {
	t.Parallel()
	const count = 250
	server := pgtest.Server(t, map[string]string{"log_statement": "all", "log_connections": "on"})
	s := siteOf(rigAt(t, server.URL("postgres")))
	s.execAsProvider("CREATE TABLE sales.a ()")
	roles := s.manyRoles("r", count)
	var onDatabase, onTable []*resource
	for _, role := range roles {
		at := &site{rig: s.rig, database: s.database, role: role.ExternalName}
		onDatabase = append(onDatabase, at.grant("database", `"privileges":["CREATE"]`))
		onTable = append(onTable, at.grant("table", `"objects":["a"],"privileges":["SELECT"]`))
	}
	for _, resources := range [][]*resource{roles, onDatabase, onTable} {
		before := len(must(os.ReadFile(server.LogFile())))
		expectDone(t, createAll(resources...))
		log := string(must(os.ReadFile(server.LogFile()))[before:])
		for _, costly := range []string{"COMMIT", "GRANT ", "aclexplode", "connection authorized"} {
			if got := strings.Count(log, costly); got > count/2 {
				t.Errorf("%d creates like %s logged %q %d times", count, resources[0].ForProvider, costly, got)
			}
		}
	}
	for _, role := range roles {
		role.expect("(shobj_description(oid, 'pg_authid'), has_database_privilege(oid, current_database(), 'CREATE'), "+
			"has_table_privilege(oid, 'sales.a', 'SELECT'))", "(setpoint.dev/uid="+role.Uid+",t,t)")
	}
}

func TestARoleThatFailsInASharedTransactionFailsAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	prefix := unique("team")
	roles := r.manyRoles(prefix, 20)
	taken, orphan, late := unique("taken"), unique("orphan"), r.resource("Role", unique("late"), `{}`)
	r.exec("CREATE ROLE " + taken)
	late.timeout = time.Second
	must(r.connect(r.maintenance()).Exec(t.Context(), "BEGIN; CREATE ROLE "+late.ExternalName))

	ended := createAll(append(roles,
		r.resource("Role", taken, `{}`), r.resource("Role", orphan, `{"memberOf":["absent"]}`), late)...)
	expectDone(t, ended[:20])
	expectError(t, ended[20].GetError(), retry, taken, "already exists")
	expectError(t, ended[21].GetError(), retry, orphan, `"absent" does not exist`)
	expectError(t, ended[22].GetError(), retry)
	r.expectQuery("", "SELECT shobj_description($1::regrole, 'pg_authid')", taken)
	r.expectQuery("", "to_regrole($1)", orphan)
	for i, role := range roles {
		role.expect("oid", ended[i].GetDone().GetIncarnation())
	}
}

func TestAGrantThatFailsInASharedTransactionFailsAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a ()")
	// On this table the server only warns that it has granted nothing.
	s.exec("CREATE TABLE sales.theirs (); GRANT SELECT ON sales.theirs TO " + s.login)
	grant := func(role, objects, privilege string) *resource {
		at := &site{rig: s.rig, database: s.database, role: role}
		return at.grant("table", `"objects":[`+objects+`],"privileges":["`+privilege+`"]`)
	}
	roles := s.manyRoles(s.role, 21)
	expectDone(t, createAll(roles...))
	var grants []*resource
	for _, role := range roles[1:] {
		grants = append(grants, grant(role.ExternalName, `"a"`, "SELECT"))
	}
	ended := createAll(append(grants, grant("absent", `"a"`, "SELECT"), grant(s.role+"0", `"a","theirs"`, "SELECT"),
		grant(s.role, `"a"`, "INSERT"), grant(s.role, `"a"`, "UPDATE"))...)
	expectDone(t, ended[:20])
	expectError(t, ended[20].GetError(), retry, `role "absent" does not exist`)
	expectError(t, ended[21].GetError(), retry, "did not grant SELECT", "theirs")
	// Of two creates for the same role and table, the later one sees the earlier.
	expectError(t, cmp.Or(ended[22].GetError(), ended[23].GetError()), retry, "already has")
	s.expectQuery("21", `SELECT count(*) FROM pg_class, aclexplode(relacl)
		WHERE oid = 'sales.a'::regclass AND grantee <> relowner`)
}

func TestASharedCommitWithoutAnAnswerIsUnknownToAllItsWrites(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"synchronous_standby_names": "absent", "synchronous_commit": "local"})
	r := rigAt(t, server.URL("postgres"))
	// The provider's commits take effect, and then wait for the standby until their session is ended.
	r.exec("ALTER ROLE " + r.login + " SET synchronous_commit = on")
	results := make(chan []*pb.Operation, 1)
	go func() { results <- createAll(r.manyRoles("team", 20)...) }()
	for ; len(results) == 0; time.Sleep(10 * time.Millisecond) {
		r.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	}
	for _, op := range <-results {
		expectError(t, op.GetError(), unknown)
	}
	r.await("20", "SELECT count(*) FROM pg_roles WHERE rolname LIKE 'team%'")
}
