package postgres_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

// takes observes the resource, and checks that only one difference, or none, is destructive.
func (th *thing) takes(path string, words ...string) *thing {
	th.t.Helper()
	var paths, loss string
	for _, d := range th.observe().GetDifferences() {
		if d.GetDestructive() {
			paths, loss = paths+d.GetPath(), d.GetLoss()
		}
	}
	if paths != path || len(th.seen.GetDifferences()) == 0 {
		th.t.Fatalf("want differences, with a destructive one in %q, and observed %v", path, th.seen)
	}
	for _, word := range words {
		if !strings.Contains(loss, word) {
			th.t.Errorf("the loss %q does not say %q", loss, word)
		}
	}
	return th
}

func (th *thing) takesNothing() *thing {
	th.t.Helper()
	return th.takes("")
}

// tables returns a site with the tables a, b and c, and what makes a spec that grants SELECT on some.
func tables(t *testing.T) (*site, func(scope string) string) {
	t.Parallel()
	s := newSite(t)
	s.own("CREATE TABLE sales.a (n int); CREATE TABLE sales.b (); CREATE TABLE sales.c ()")
	return s, func(scope string) string { return s.access("table", scope+`,"privileges":["SELECT"]`) }
}

func TestAWiderGrantTakesOthersPrivilegesOnlyWithConsent(t *testing.T) {
	s, on := tables(t)
	s.exec("GRANT SELECT, INSERT ON sales.b TO " + s.role)
	grant := s.thing("Grant", "g", on(`"objects":["a"]`)).do("create")
	grant.edit(on(`"objects":["a","c"]`)).takesNothing().do("update")
	for range 2 {
		grant.edit(on(`"objects":["a","b","c"]`)).takes("objects", `INSERT, SELECT on table "b"`)
		grant.edit(on(`"allObjects":true`), "objects").takes("allObjects", `INSERT, SELECT on table "b"`)
	}
	grant.edit(on(`"objects":["a","c"]`)).differs()
	s.holds("a:SELECT b:INSERT,SELECT c:SELECT")

	grant.edit(on(`"objects":["a","b","c"]`)).do("update")
	s.holds("a:SELECT b:SELECT c:SELECT")
	s.exec("GRANT INSERT ON sales.b TO " + s.role)
	grant.takesNothing().do("update")
}

func TestAPrivilegeThatAnUndoWouldRevokeIsNotTakenOverUnasked(t *testing.T) {
	s, on := tables(t)
	s.exec("GRANT SELECT ON sales.b TO " + s.role)
	grant := s.thing("Grant", "g", on(`"objects":["a"]`)).do("create")
	grant.edit(on(`"objects":["a","b"]`)).takes("objects", `SELECT on table "b"`).do("delete")
	s.holds("a: b:SELECT c:")
}

func TestAGrantKnowsItsOwnUpdateWhoseAnswerWasLost(t *testing.T) {
	s, on := tables(t)
	grant := s.thing("Grant", "g", on(`"objects":["a"]`)).do("create")
	if err := grant.edit(on(`"objects":["a","b"]`)).takesNothing().try("update"); err != nil {
		t.Fatal(err)
	}
	grant.takesNothing().do("delete")
	s.holds("a: b: c:")
}

func TestPrivilegesThatAppearAfterTheObservationAreNotRevoked(t *testing.T) {
	s, on := tables(t)
	grant := s.thing("Grant", "g", on(`"objects":["a"]`)).do("create")
	grant.edit(s.access("table", `"objects":["a","b"],"privileges":["UPDATE"]`)).takesNothing()
	s.exec("GRANT INSERT ON sales.b TO " + s.role)
	expectError(t, grant.try("update"), retry, `INSERT on table "b"`, "needs consent")
	s.holds("a:SELECT b:INSERT c:")
}

func TestDriftRepairAndNarrowingNeedNoConsent(t *testing.T) {
	s, on := tables(t)
	for _, scope := range []string{`"objects":["a","b"]`, `"allObjects":true`} {
		grant := s.grant("table", scope+`,"privileges":["SELECT","INSERT"],"withGrantOption":true`).do("create")
		s.exec("REVOKE ALL ON sales.a FROM " + s.role + "; GRANT DELETE ON sales.a, sales.b TO " + s.role)
		grant.takesNothing().do("update")
		grant.edit(on(scope), "withGrantOption").takesNothing().do("update")
		s.exec("GRANT SELECT ON sales.a TO " + s.role + " WITH GRANT OPTION")
		grant.takesNothing().do("update")
		grant.edit(on(`"objects":["a"]`)).takesNothing().do("update").do("delete")
		s.holds("a: b: c:")
	}
}

func TestAnObjectThatEntersTheSchemaKeepsItsPrivilegesUntilConsent(t *testing.T) {
	s, on := tables(t)
	grant := s.thing("Grant", "g", on(`"allObjects":true`)).do("create")
	s.own("CREATE TABLE sales.d (); GRANT SELECT ON sales.d TO " + s.role)
	grant.differs()
	s.exec("GRANT INSERT ON sales.d TO " + s.role)
	grant.takesNothing().do("update")

	s.own("CREATE TABLE public.e (); GRANT SELECT, INSERT ON public.e TO " + s.role + "; ALTER TABLE public.e SET SCHEMA sales")
	for range 2 {
		grant.takes("privileges", `(INSERT on table "e")`)
	}
	grant.do("update")
	s.holds("a:SELECT b:SELECT c:SELECT d:SELECT e:SELECT")
}

func TestAGrantThatBacksAwayFromOthersPrivilegesLeavesThem(t *testing.T) {
	s, on := tables(t)
	narrowed := s.thing("Grant", "g", on(`"allObjects":true`)).do("create")
	s.own("CREATE TABLE sales.d (); GRANT SELECT, INSERT ON sales.d TO " + s.role)
	deleted := *narrowed.takes("privileges")
	deleted.Resource = proto.CloneOf(narrowed.Resource)
	narrowed.edit(on(`"objects":["a"]`), "allObjects").takesNothing().do("update")
	s.holds("a:SELECT b: c: d:INSERT,SELECT")
	deleted.do("delete")
	s.holds("a: b: c: d:INSERT,SELECT")
}

func TestPublicsDefaultsAreNoOnesPrivileges(t *testing.T) {
	s, _ := tables(t)
	closed := s.thing("Grant", "g", s.spec(`"role":"PUBLIC","schema":"sales","objectType":"function","allObjects":true,"privileges":[]`)).do("create")
	s.own("CREATE FUNCTION sales.f() RETURNS int RETURN 1")
	closed.takesNothing().do("update")
}

func TestAnAdoptionRevokesNothingWithoutConsent(t *testing.T) {
	s, on := tables(t)
	s.own("GRANT SELECT, INSERT ON sales.a TO " + s.role + "; ALTER DEFAULT PRIVILEGES IN SCHEMA sales GRANT SELECT, INSERT ON TABLES TO " + s.role)
	for _, th := range []*thing{s.thing("Grant", "g", on(`"objects":["a"]`)), s.thing("DefaultPrivileges", "d", on(`"creator":`+quote(s.login)))} {
		th.takes("privileges", "(INSERT on").adopt()
		for range 2 {
			th.takes("privileges", "(INSERT on")
		}
		th.do("update")
	}
	s.exec("GRANT SELECT ON sales.b TO " + s.role)
	matching := s.thing("Grant", "g", on(`"objects":["b"]`)).adopt().differs()
	s.exec("GRANT INSERT ON sales.b TO " + s.role)
	matching.takesNothing()
}

func TestAGrantOptionThatWasNotManagedIsSomeoneElses(t *testing.T) {
	s, on := tables(t)
	grant := s.thing("Grant", "g", on(`"objects":["a"]`)).do("create")
	s.exec("GRANT SELECT ON sales.a TO " + s.role + " WITH GRANT OPTION")
	grant.differs().edit(on(`"objects":["a"],"withGrantOption":false`))
	for range 2 {
		grant.takes("withGrantOption", `the grant option for SELECT on table "a"`)
	}
	grant.do("update")
	s.holds("a:SELECT b: c:")
}

func TestAMemoryWithoutManagedObjectsStandsForItsScope(t *testing.T) {
	s, on := tables(t)
	grant := s.thing("Grant", "g", on(`"objects":["a"],"withGrantOption":false`)).do("create")
	var memory map[string]any
	if err := json.Unmarshal(grant.PrivateState, &memory); err != nil {
		t.Fatal(err)
	}
	maps.DeleteFunc(memory, func(key string, _ any) bool { return strings.HasPrefix(key, "manage") })
	s.exec("GRANT ALL ON sales.a, sales.b TO " + s.role + " WITH GRANT OPTION")
	grant.PrivateState = must(json.Marshal(memory))
	grant.takesNothing().takesNothing()
	grant.PrivateState = must(json.Marshal(memory))
	grant.edit(on(`"objects":["a","b"]`)).takes("objects", `table "b"`)
}

func TestPrivilegesOnColumnsOutlastARevokeOnTheirTable(t *testing.T) {
	s, on := tables(t)
	grant := s.grant("table", `"objects":["a"],"privileges":["SELECT","UPDATE"]`).do("create")
	s.exec("GRANT UPDATE (n) ON sales.a TO " + s.role + " WITH GRANT OPTION; GRANT SELECT (n) ON sales.a TO " + s.role)
	const query = "SELECT attacl FROM pg_attribute WHERE attrelid = 'sales.a'::regclass AND attname = 'n'"
	before := s.ask(query)
	grant.edit(on(`"objects":["a"]`)).do("update")
	s.is(before, query)
	grant.do("delete")
	s.is(before, query)
	s.holds("a: b: c:")
}

func TestAnExtensionIsNotDroppedWithWhatIsTiedToIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hstore := s.thing("Extension", "hstore", s.spec("")).do("create")
	s.exec("CREATE MATERIALIZED VIEW sales.totals AS SELECT 1; ALTER MATERIALIZED VIEW sales.totals DEPENDS ON EXTENSION hstore")
	hstore.refuses("delete", retry, "materialized view sales.totals")
	s.exec("ALTER MATERIALIZED VIEW sales.totals NO DEPENDS ON EXTENSION hstore")
	hstore.do("delete")
	s.is("1", "SELECT count(*) FROM sales.totals")
}

func TestOfWhatHoldsDataOnlyAnExtensionMayBeRecreated(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for kind, spec := range map[string]string{"Database": `{}`, "Schema": s.spec(""), "Extension": s.spec("")} {
		if got := s.thing(kind, "vanished", spec).observe().GetMayRecreate(); got != (kind == "Extension") {
			t.Errorf("an absent %s has may_recreate: %t", kind, got)
		}
	}
}
