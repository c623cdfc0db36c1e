package postgres_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

// expectLoss observes the resource, and checks that only one difference, or none, is destructive.
func (res *resource) expectLoss(path string, words ...string) *resource {
	res.t.Helper()
	var paths, loss string
	for _, d := range res.observe().GetDifferences() {
		if d.GetDestructive() {
			paths, loss = paths+d.GetPath(), d.GetLoss()
		}
	}
	if paths != path || len(res.seen.GetDifferences()) == 0 {
		res.t.Fatalf("want differences, with a destructive one in %q, and observed %v", path, res.seen)
	}
	for _, word := range words {
		if !strings.Contains(loss, word) {
			res.t.Errorf("the loss %q does not say %q", loss, word)
		}
	}
	return res
}

func (res *resource) expectNoLoss() *resource {
	res.t.Helper()
	return res.expectLoss("")
}

// tables returns a site with the tables a, b and c, and what makes a spec that grants SELECT on some.
func tables(t *testing.T) (*site, func(scope string) string) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a (n int); CREATE TABLE sales.b (); CREATE TABLE sales.c ()")
	return s, func(scope string) string { return s.access("table", scope+`,"privileges":["SELECT"]`) }
}

func TestAWiderGrantTakesOthersPrivilegesOnlyWithConsent(t *testing.T) {
	s, on := tables(t)
	s.exec("GRANT SELECT, INSERT ON sales.b TO " + s.role)
	grant := s.resource("Grant", "g", on(`"objects":["a"]`)).do("create")
	grant.edit(on(`"objects":["a","c"]`)).expectNoLoss().do("update")
	for range 2 {
		grant.edit(on(`"objects":["a","b","c"]`)).expectLoss("objects", `INSERT, SELECT on table "b"`)
		grant.edit(on(`"allObjects":true`), "objects").expectLoss("allObjects", `INSERT, SELECT on table "b"`)
	}
	grant.edit(on(`"objects":["a","c"]`)).expectDiffs()
	s.expectPrivileges("a:SELECT b:INSERT,SELECT c:SELECT")

	grant.edit(on(`"objects":["a","b","c"]`)).do("update")
	s.expectPrivileges("a:SELECT b:SELECT c:SELECT")
	s.exec("GRANT INSERT ON sales.b TO " + s.role)
	grant.expectNoLoss().do("update")
}

func TestAPrivilegeThatAnUndoWouldRevokeIsNotTakenOverUnasked(t *testing.T) {
	s, on := tables(t)
	s.exec("GRANT SELECT ON sales.b TO " + s.role)
	grant := s.resource("Grant", "g", on(`"objects":["a"]`)).do("create")
	grant.edit(on(`"objects":["a","b"]`)).expectLoss("objects", `SELECT on table "b"`).do("delete")
	s.expectPrivileges("a: b:SELECT c:")
}

func TestAGrantKnowsItsOwnUpdateWhoseAnswerWasLost(t *testing.T) {
	s, on := tables(t)
	grant := s.resource("Grant", "g", on(`"objects":["a"]`)).do("create")
	if err := grant.edit(on(`"objects":["a","b"]`)).expectNoLoss().try("update"); err != nil {
		t.Fatal(err)
	}
	grant.expectNoLoss().do("delete")
	s.expectPrivileges("a: b: c:")
}

func TestPrivilegesThatAppearAfterTheObservationAreNotRevoked(t *testing.T) {
	s, on := tables(t)
	grant := s.resource("Grant", "g", on(`"objects":["a"]`)).do("create")
	grant.edit(s.access("table", `"objects":["a","b"],"privileges":["UPDATE"]`)).expectNoLoss()
	s.exec("GRANT INSERT ON sales.b TO " + s.role)
	expectError(t, grant.try("update"), retry, `INSERT on table "b"`, "needs consent")
	s.expectPrivileges("a:SELECT b:INSERT c:")
}

func TestDriftRepairAndNarrowingNeedNoConsent(t *testing.T) {
	s, on := tables(t)
	for _, scope := range []string{`"objects":["a","b"]`, `"allObjects":true`} {
		grant := s.grant("table", scope+`,"privileges":["SELECT","INSERT"],"withGrantOption":true`).do("create")
		s.exec("REVOKE ALL ON sales.a FROM " + s.role + "; GRANT DELETE ON sales.a, sales.b TO " + s.role)
		grant.expectNoLoss().do("update")
		grant.edit(on(scope), "withGrantOption").expectNoLoss().do("update")
		s.exec("GRANT SELECT ON sales.a TO " + s.role + " WITH GRANT OPTION")
		grant.expectNoLoss().do("update")
		grant.edit(on(`"objects":["a"]`)).expectNoLoss().do("update").do("delete")
		s.expectPrivileges("a: b: c:")
	}
}

func TestAnObjectThatEntersTheSchemaKeepsItsPrivilegesUntilConsent(t *testing.T) {
	s, on := tables(t)
	grant := s.resource("Grant", "g", on(`"allObjects":true`)).do("create")
	s.execAsProvider("CREATE TABLE sales.d (); GRANT SELECT ON sales.d TO " + s.role)
	grant.expectDiffs()
	s.exec("GRANT INSERT ON sales.d TO " + s.role)
	grant.expectNoLoss().do("update")

	s.execAsProvider(
		"CREATE TABLE public.e (); GRANT SELECT, INSERT ON public.e TO " + s.role + "; ALTER TABLE public.e SET SCHEMA sales")
	for range 2 {
		grant.expectLoss("privileges", `(INSERT on table "e")`)
	}
	grant.do("update")
	s.expectPrivileges("a:SELECT b:SELECT c:SELECT d:SELECT e:SELECT")
}

func TestNarrowingOrDeletingAHeldGrantKeepsOthersPrivileges(t *testing.T) {
	s, on := tables(t)
	narrowed := s.resource("Grant", "g", on(`"allObjects":true`)).do("create")
	s.execAsProvider("CREATE TABLE sales.d (); GRANT SELECT, INSERT ON sales.d TO " + s.role)
	deleted := *narrowed.expectLoss("privileges")
	deleted.Resource = proto.CloneOf(narrowed.Resource)
	narrowed.edit(on(`"objects":["a"]`), "allObjects").expectNoLoss().do("update")
	s.expectPrivileges("a:SELECT b: c: d:INSERT,SELECT")
	deleted.do("delete")
	s.expectPrivileges("a: b: c: d:INSERT,SELECT")
}

func TestRevokingPublicsDefaultsNeedsNoConsent(t *testing.T) {
	s, _ := tables(t)
	closed := s.resource("Grant", "g",
		s.spec(`"role":"PUBLIC","schema":"sales","objectType":"function","allObjects":true,"privileges":[]`)).do("create")
	s.execAsProvider("CREATE FUNCTION sales.f() RETURNS int RETURN 1")
	closed.expectNoLoss().do("update")
}

func TestAnAdoptionRevokesNothingWithoutConsent(t *testing.T) {
	s, on := tables(t)
	s.execAsProvider("GRANT SELECT, INSERT ON sales.a TO " + s.role +
		"; ALTER DEFAULT PRIVILEGES IN SCHEMA sales GRANT SELECT, INSERT ON TABLES TO " + s.role)
	for _, res := range []*resource{
		s.resource("Grant", "g", on(`"objects":["a"]`)),
		s.resource("DefaultPrivileges", "d", on(`"creator":`+quote(s.login))),
	} {
		res.expectLoss("privileges", "(INSERT on").adopt()
		for range 2 {
			res.expectLoss("privileges", "(INSERT on")
		}
		res.do("update")
	}
	s.exec("GRANT SELECT ON sales.b TO " + s.role)
	matching := s.resource("Grant", "g", on(`"objects":["b"]`)).adopt().expectDiffs()
	s.exec("GRANT INSERT ON sales.b TO " + s.role)
	matching.expectNoLoss()
}

func TestAGrantOptionThatWasNotManagedIsSomeoneElses(t *testing.T) {
	s, on := tables(t)
	grant := s.resource("Grant", "g", on(`"objects":["a"]`)).do("create")
	s.exec("GRANT SELECT ON sales.a TO " + s.role + " WITH GRANT OPTION")
	grant.expectDiffs().edit(on(`"objects":["a"],"withGrantOption":false`))
	for range 2 {
		grant.expectLoss("withGrantOption", `the grant option for SELECT on table "a"`)
	}
	grant.do("update")
	s.expectPrivileges("a:SELECT b: c:")
}

func TestARecordWithoutManagedObjectsManagesItsWholeScope(t *testing.T) {
	s, on := tables(t)
	grant := s.resource("Grant", "g", on(`"objects":["a"],"withGrantOption":false`)).do("create")
	var memory map[string]any
	if err := json.Unmarshal(grant.PrivateState, &memory); err != nil {
		t.Fatal(err)
	}
	maps.DeleteFunc(memory, func(key string, _ any) bool { return strings.HasPrefix(key, "manage") })
	s.exec("GRANT ALL ON sales.a, sales.b TO " + s.role + " WITH GRANT OPTION")
	grant.PrivateState = must(json.Marshal(memory))
	grant.expectNoLoss().expectNoLoss()
	grant.PrivateState = must(json.Marshal(memory))
	grant.edit(on(`"objects":["a","b"]`)).expectLoss("objects", `table "b"`)
}

func TestPrivilegesOnColumnsOutlastARevokeOnTheirTable(t *testing.T) {
	s, on := tables(t)
	grant := s.grant("table", `"objects":["a"],"privileges":["SELECT","UPDATE"]`).do("create")
	s.exec("GRANT UPDATE (n) ON sales.a TO " + s.role + " WITH GRANT OPTION; GRANT SELECT (n) ON sales.a TO " + s.role)
	const query = "SELECT attacl FROM pg_attribute WHERE attrelid = 'sales.a'::regclass AND attname = 'n'"
	before := s.query(query)
	grant.edit(on(`"objects":["a"]`)).do("update")
	s.expectQuery(before, query)
	grant.do("delete")
	s.expectQuery(before, query)
	s.expectPrivileges("a: b: c:")
}

func TestAnExtensionIsNotDroppedWithWhatIsTiedToIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	hstore := s.resource("Extension", "hstore", s.spec("")).do("create")
	s.exec("CREATE MATERIALIZED VIEW sales.totals AS SELECT 1; ALTER MATERIALIZED VIEW sales.totals DEPENDS ON " +
		"EXTENSION hstore")
	hstore.expectFailure("delete", retry, "materialized view sales.totals")
	s.exec("ALTER MATERIALIZED VIEW sales.totals NO DEPENDS ON EXTENSION hstore")
	hstore.do("delete")
	s.expectQuery("1", "SELECT count(*) FROM sales.totals")
}

func TestOfWhatHoldsDataOnlyAnExtensionMayBeRecreated(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for kind, spec := range map[string]string{"Database": `{}`, "Schema": s.spec(""), "Extension": s.spec("")} {
		if got := s.resource(kind, "vanished", spec).observe().GetMayRecreate(); got != (kind == "Extension") {
			t.Errorf("an absent %s has may_recreate: %t", kind, got)
		}
	}
}
