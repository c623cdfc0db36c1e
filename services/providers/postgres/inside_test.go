package postgres_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// oneOfEach returns one resource of each kind that lives inside the site's database.
func (s *site) oneOfEach() []*resource {
	return []*resource{
		s.resource("Schema", "more", s.spec("")),
		s.resource("Extension", "tcn", s.spec("")),
		s.grant("table", `"allObjects":true,"privileges":["SELECT"]`),
		s.resource("DefaultPrivileges", "d", s.access("table", `"creator":"`+s.login+`","privileges":["SELECT"]`)),
	}
}

func TestObjectsAreAbsentWhenTheirDatabaseIsDroppedButNotWhenItIsClosed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := siteOf(r)
	resources := s.oneOfEach()
	for _, res := range resources {
		res.do("create")
	}
	if err := s.admin.Close(t.Context()); err != nil {
		t.Fatal(err)
	}

	r.exec("ALTER DATABASE " + s.database + " ALLOW_CONNECTIONS false")
	for _, res := range resources {
		expectError(t, res.tryObserve().GetError(), retry, s.database, "not currently accepting connections")
		expectError(t, res.try("delete"), retry, "not currently accepting connections")
	}
	neighbour := r.resource("Schema", "public", `{"database":"`+r.maintenance()+`"}`)
	if results := r.observeAll("Schema", resources[0].Resource,
		neighbour.Resource); !results[1].GetObservation().GetExists() {
		t.Errorf("its neighbour got %v", results[1])
	}

	// Both would fail if the provider had kept a connection.
	r.exec("CREATE DATABASE " + unique("copy") + " TEMPLATE " + s.database)
	r.exec("DROP DATABASE " + s.database)
	for _, res := range resources {
		before := res.seen
		if err := res.try("delete"); err != nil {
			t.Errorf("deleting a %s that is gone: %v", res.kind, err)
		}
		if seen := res.observe(); seen.GetExists() || seen.GetIdentity() != before.GetIdentity() ||
			len(seen.GetParts()) != len(before.GetParts()) {
			t.Errorf("%v became %v", before, seen)
		}
		expectError(t, res.try("create"), retry, s.database, "does not exist")
	}
}

func TestASweepReadsEachCatalogOnceInEachDatabase(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"log_statement": "all"})
	r := rigAt(t, server.URL("postgres"))
	batches := map[string][]*pb.Resource{}
	for range 3 {
		s := siteOf(r)
		for range 20 {
			for _, res := range append(s.oneOfEach(), s.grant("sequence", `"allObjects":true,"privileges":["USAGE"]`)) {
				batches[res.kind] = append(batches[res.kind], res.Resource)
			}
		}
	}
	for kind, catalog := range map[string]string{
		"Schema": "pg_namespace", "Extension": "pg_extension", "Grant": "pg_class", "DefaultPrivileges": "pg_default_acl",
	} {
		before := len(must(os.ReadFile(server.LogFile())))
		for _, result := range r.observeAll(kind, batches[kind]...) {
			if result.GetError() != nil {
				t.Fatal(result)
			}
		}
		if reads := strings.Count(string(must(os.ReadFile(server.LogFile()))[before:]), "FROM "+catalog+" "); reads != 3 {
			t.Errorf("%s was read %d times in 3 databases", catalog, reads)
		}
	}
}

func TestConnectionsAreBoundedHoweverManyDatabasesThereAre(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var schemas []*resource
	var batch []*pb.Resource
	for range 16 {
		database := r.resource("Database", unique("db"), `{}`).do("create")
		schema := r.resource("Schema", "sales", fmt.Sprintf(`{"database":%q}`, database.ExternalName))
		schema.seen = database.seen
		schemas, batch = append(schemas, schema), append(batch, schema.Resource)
	}
	// The server refuses any connection past the documented bound.
	r.exec("ALTER ROLE " + r.login + " CONNECTION LIMIT 10")
	var waits []func() *pb.Operation
	for _, schema := range schemas {
		waits = append(waits, schema.start("create"))
	}
	for _, result := range r.observeAll("Schema", batch...) {
		if result.GetError() != nil {
			t.Error(result)
		}
	}
	for _, wait := range waits {
		if op := wait(); op.GetDone() == nil {
			t.Error(op)
		}
	}
	r.await("0", "SELECT count(*) FROM pg_stat_activity WHERE usename = $1 AND datname <> current_database()", r.login)
}
