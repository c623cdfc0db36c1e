package postgres_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func (r *rig) list(kind string) (resources []*pb.Found) {
	r.t.Helper()
	stream := must(r.client.List(r.t.Context(), &pb.ListRequest{Scope: r.scope(kind)}))
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return resources
		}
		if err != nil {
			r.t.Fatalf("list each %s: %v", kind, err)
		}
		resources = append(resources, response.GetThings()...)
	}
}

func TestListFindsWhatPeopleMadeAndNothingOfTheServers(t *testing.T) {
	t.Parallel()
	r := rigAt(t, pgtest.Server(t, nil).URL("postgres"))
	want := map[string][]string{
		"Role":      {`A"pp`, "readers"},
		"Database":  {"closed", "shop"},
		"Schema":    {"sales"},
		"Extension": {"hstore"},
		"Grant": {"PUBLIC-closed-database", "readers-shop-database", "readers-shop-sales-schema",
			"readers-shop-sales-sequence-s", "readers-shop-sales-table-a", "readers-shop-sales-table-c",
			"readers-shop-sales-function-f(integer)"},
		"DefaultPrivileges": {`readers-shop-A"pp-function`, `readers-shop-sales-A"pp-table`},
	}
	for kind := range want {
		if resources := r.list(kind); len(resources) > 0 {
			t.Errorf("a new server has these of the kind %s: %v", kind, resources)
		}
	}

	r.exec(`CREATE ROLE readers; CREATE ROLE "A""pp" LOGIN VALID UNTIL '2040-01-01' IN ROLE readers;
		ALTER ROLE readers SET search_path = "Sales", public; ALTER ROLE readers SET app.key = 'hush'`)
	for _, database := range []string{"shop", "closed", "mould IS_TEMPLATE true"} {
		r.exec("CREATE DATABASE " + database)
	}
	r.exec("REVOKE CONNECT ON DATABASE closed FROM PUBLIC; GRANT CREATE ON DATABASE shop, mould TO readers, " + r.login)
	r.inside("shop").exec(`
		CREATE SCHEMA sales AUTHORIZATION "A""pp"; CREATE EXTENSION hstore SCHEMA sales; CREATE TEMPORARY TABLE scratch ();
		CREATE TABLE sales.a (); CREATE TABLE sales.b (); CREATE TABLE sales.c (); CREATE SEQUENCE sales.s;
		CREATE FUNCTION sales.f(int) RETURNS int RETURN 1;
		GRANT USAGE ON SCHEMA sales TO readers WITH GRANT OPTION; GRANT ALL ON sales.s TO readers;
		GRANT ALL ON FUNCTION sales.f TO readers;
		GRANT SELECT ON ALL TABLES IN SCHEMA sales TO readers; GRANT INSERT ON sales.c TO readers WITH GRANT OPTION;
		ALTER DEFAULT PRIVILEGES FOR ROLE "A""pp" IN SCHEMA sales GRANT SELECT ON TABLES TO readers;
		ALTER DEFAULT PRIVILEGES FOR ROLE "A""pp" GRANT ALL ON FUNCTIONS TO readers`)

	for kind, names := range want {
		var listed []string
		for _, found := range r.list(kind) {
			listed = append(listed, found.GetExternalName())
			seen := r.resource(kind, found.GetExternalName(), found.GetForProvider()).expectDiffs().seen
			if seen.GetIdentity() != found.GetIdentity() || !slices.Equal(seen.GetParts(), found.GetParts()) ||
				strings.Contains(found.GetForProvider(), "hush") {
				t.Errorf("%v is observed as %v", found, seen)
			}
		}
		slices.Sort(listed)
		slices.Sort(names)
		if !slices.Equal(listed, names) {
			t.Errorf("of the kind %s there are %q, want %q", kind, listed, names)
		}
	}
}

func TestARoleCalledPUBLICIsNeverTakenForEveryone(t *testing.T) {
	t.Parallel()
	s := siteOf(rigAt(t, pgtest.Server(t, nil).URL("postgres")))
	s.exec(`CREATE ROLE "PUBLIC"`)
	s.role = "PUBLIC"
	expectError(t, s.grant("schema", `"privileges":["USAGE"]`).tryObserve().GetError(), terminal, "lower case")
	s.role = "public"
	s.grant("schema", `"privileges":["USAGE"]`).do("create")
	if resources := s.list("Grant"); len(resources) != 1 ||
		!strings.Contains(resources[0].GetForProvider(), `"role":"public"`) {
		t.Errorf("listed %v", resources)
	}
}
