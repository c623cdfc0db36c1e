package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

// access returns the spec of a Grant to the site's role in the schema sales.
func (s *site) access(objectType, more string) string {
	schema := `"schema":"sales",`
	if objectType == "database" {
		schema = ""
	}
	return s.spec(`"role":` + quote(s.role) + `,` + schema + `"objectType":"` + objectType + `",` + more)
}

func (s *site) grant(objectType, more string) *resource {
	return s.resource("Grant", unique("grant"), s.access(objectType, more))
}

// expectPrivileges checks what the site's role has been granted on each relation in sales: "a:INSERT,SELECT* b:".
func (s *site) expectPrivileges(want string) {
	s.t.Helper()
	s.expectQuery(want, `
		SELECT string_agg(relname || ':' || coalesce((
			SELECT string_agg(privilege_type || CASE WHEN is_grantable THEN '*' ELSE '' END, ',' ORDER BY privilege_type)
			FROM aclexplode(relacl) WHERE pg_get_userbyid(grantee) = $1), ''), ' ' ORDER BY relname)
		FROM pg_class WHERE relnamespace = 'sales'::regnamespace`, s.role)
}

func (res *resource) expectParts(want ...string) {
	res.t.Helper()
	if got := res.observe().GetParts(); !slices.Equal(got, want) {
		res.t.Errorf("the parts are %q, want %q", got, want)
	}
}

func TestAllMeansWhatItDoesInThisServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider(
		`CREATE TABLE sales.t (); CREATE SEQUENCE sales.s; CREATE PROCEDURE sales.p(a int, b text[]) LANGUAGE sql AS ''`)
	for _, c := range []struct{ objectType, objects, on, acl string }{
		{"database", "", "DATABASE " + s.database, "datacl FROM pg_database WHERE datname = current_database()"},
		{"schema", "", "SCHEMA sales", "nspacl FROM pg_namespace WHERE nspname = 'sales'"},
		{"table", `"objects":["t"],`, "sales.t", "relacl FROM pg_class WHERE oid = 'sales.t'::regclass"},
		{"sequence", `"allObjects":true,`, "SEQUENCE sales.s", "relacl FROM pg_class WHERE oid = 'sales.s'::regclass"},
		{"function", `"objects":["p(integer, text[])"],`, "PROCEDURE sales.p",
			"proacl FROM pg_proc WHERE oid = 'sales.p'::regproc"},
	} {
		grant := s.grant(c.objectType, c.objects+`"privileges":["ALL"]`).do("create")
		ours := s.query("SELECT " + c.acl)
		s.exec("GRANT ALL ON " + c.on + " TO " + s.role)
		s.expectQuery(ours, "SELECT "+c.acl)
		if before := grant.seen; !proto.Equal(before, grant.observe()) {
			t.Errorf("an unchanged Grant gave %v and then %v", before, grant.seen)
		}
		grant.do("delete")
		if left := s.query("SELECT " + c.acl); strings.Contains(left, s.role) {
			t.Errorf("the delete left %s on the %s", left, c.objectType)
		}
	}
}

func TestGrantsWithAwkwardNamesWork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	role := unique(`R"ole 'ç`)
	s.resource("Role", role, `{}`).do("create")
	for _, name := range awkwardNames() {
		full := sqlName(name) + "." + sqlName(name)
		s.execAsProvider("CREATE SCHEMA " + sqlName(name) + "; CREATE TABLE " + full +
			" (); CREATE FUNCTION " + full + "() RETURNS int RETURN 1")
		place := `"role":` + quote(role) + `,"schema":` + quote(name) + `,"privileges":["ALL"],"objectType":`
		resources := []*resource{
			s.resource("Grant", "g", s.spec(place+`"schema"`)),
			s.resource("Grant", "g", s.spec(place+`"table","objects":[`+quote(name)+`]`)),
			s.resource("Grant", "g", s.spec(place+`"function","withGrantOption":true,"objects":[`+quote(name+"()")+`]`)),
			s.resource("DefaultPrivileges", "d", s.spec(place+`"table","creator":`+quote(role))),
		}
		for _, step := range []struct{ verb, want string }{{"create", "(t,t,t)"}, {"delete", "(f,f,f)"}} {
			for _, res := range resources {
				res.do(step.verb)
			}
			s.expectQuery(step.want,
				`(has_schema_privilege($1::name, $2::text, 'USAGE'), has_table_privilege($1::name, $3::text, 'SELECT'),
				has_function_privilege($1::name, $3::text || '()', 'EXECUTE WITH GRANT OPTION'))`, role, name, full)
		}
	}
}

func TestAChangeRevokesOnlyWhatMustGo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a (n int); CREATE VIEW sales.b AS SELECT 1; CREATE TABLE sales.c ()")
	grant := s.grant("table", `"objects":["b","a"],"privileges":["SELECT","INSERT"]`).do("create")
	s.exec("GRANT UPDATE (n), SELECT (n) ON sales.a TO " + s.role + "; GRANT DELETE ON sales.c TO " + s.role)
	grant.edit(s.access("table", `"objects":["a","b"],"privileges":["INSERT","SELECT","INSERT"]`)).expectDiffs()

	grant.edit(s.access("table", `"objects":["a","b"],"privileges":["SELECT"]`)).expectDiffs("privileges").do("update")
	s.expectPrivileges("a:SELECT b:SELECT c:DELETE")
	// Revoking SELECT or UPDATE on the table, even for a moment, would have taken these too.
	s.expectQuery("{"+s.role+"=rw/"+s.login+"}",
		"SELECT attacl FROM pg_attribute WHERE attrelid = 'sales.a'::regclass AND attname = 'n'")

	grant.edit(s.access("table", `"objects":["a","b"],"privileges":["SELECT"],"withGrantOption":true`)).
		expectDiffs("withGrantOption").do("update")
	s.expectPrivileges("a:SELECT* b:SELECT* c:DELETE")
	grant.edit(s.access("table", `"objects":["a","b"],"privileges":["SELECT"]`)).expectDiffs()
	grant.edit(grant.ForProvider, "withGrantOption").do("update")
	s.expectPrivileges("a:SELECT b:SELECT c:DELETE")

	s.exec("GRANT TRUNCATE ON sales.b TO " + s.role)
	if d := grant.expectDiffs("privileges").seen.GetDifferences()[0]; d.GetObserved() != `["SELECT","TRUNCATE"]` ||
		!strings.Contains(grant.seen.GetMessage(), `table "b"`) {
		t.Errorf("the drift is reported as %v", grant.seen)
	}
	grant.do("delete")
	s.expectPrivileges("a: b:TRUNCATE c:DELETE")
}

func TestAnObjectThatLeavesTheListLosesItsPrivileges(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a (); CREATE TABLE sales.b (); CREATE TABLE sales.c ()")
	on := func(objects string) string { return s.access("table", objects+`,"privileges":["SELECT"]`) }
	grant := s.resource("Grant", "g", on(`"objects":["a","b"]`))
	grant.expectParts("a", "b")
	grant.do("create").edit(on(`"objects":["b","c"]`)).expectDiffs("objects").expectParts("a", "b", "c")
	grant.do("update").expectParts("b", "c")
	s.expectPrivileges("a: b:SELECT c:SELECT")

	grant.edit(on(`"allObjects":true`), "objects").expectDiffs("allObjects").do("update").expectParts("*")
	s.expectPrivileges("a:SELECT b:SELECT c:SELECT")
	grant.edit(on(`"objects":["a"]`), "allObjects").expectParts("*")
	grant.do("update").expectParts("a")
	s.expectPrivileges("a:SELECT b: c:")

	// A delete carries only the fields whose references still resolve.
	grant.edit(s.access("table", "")).do("delete")
	s.expectPrivileges("a: b: c:")
}

func TestAnUndoneEditRevokesNothingOfAnotherGrant(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a (); CREATE TABLE sales.b ()")
	first := s.grant("table", `"objects":["a"],"privileges":["SELECT"]`).do("create")
	second := s.grant("table", `"objects":["b"],"privileges":["SELECT"]`).do("create")
	if first.seen.GetIdentity() != second.seen.GetIdentity() {
		t.Errorf("%v and %v could overlap unnoticed", first.seen, second.seen)
	}
	before := first.ForProvider
	first.edit(s.access("table", `"objects":["a","b"],"privileges":["SELECT"]`)).expectParts("a", "b")
	first.edit(before).expectDiffs().expectParts("a")
	first.do("delete")
	s.expectPrivileges("a: b:SELECT")
}

func TestAllObjectsFollowsTheSchemaAndSparesOwnersAndExtensions(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	grant := s.grant("table", `"allObjects":true,"privileges":["SELECT"]`)
	if grant.observe().GetExists() {
		t.Errorf("before its create: %v", grant.seen)
	}
	empty := grant.do("create").seen.GetAtProvider()

	s.execAsProvider("CREATE TABLE sales.a (); CREATE SEQUENCE sales.s")
	s.exec("CREATE TABLE sales.member (); ALTER EXTENSION plpgsql ADD TABLE sales.member")
	s.exec("CREATE TABLE sales.own (); ALTER TABLE sales.own OWNER TO " + s.role)
	grant.expectDiffs("privileges").do("update")
	s.execAsProvider("CREATE TABLE sales.b (n int) PARTITION BY LIST (n)")
	grant.expectDiffs("allObjects").do("update")
	s.expectPrivileges("a:SELECT b:SELECT member: own: s:")
	if full := grant.seen.GetAtProvider(); full != empty {
		t.Errorf("atProvider went from %s to %s", empty, full)
	}
	grant.do("delete")
	s.expectPrivileges("a: b: member: own: s:")
	s.expectQuery("true", "has_table_privilege($1::name, 'sales.own', 'SELECT')", s.role)
}

func TestPrivilegesThatWereThereBeforeAreNotTakenOverUnasked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a (); CREATE TABLE sales.b (); GRANT INSERT ON sales.b TO " + s.role)
	for _, privileges := range []string{`["SELECT"]`, `[]`} {
		grant := s.grant("table", `"allObjects":true,"privileges":`+privileges)
		if !grant.observe().GetExists() {
			t.Errorf("%s is observed as %v", privileges, grant.seen)
		}
		grant.expectFailure("create", retry, `already has INSERT on table "b"`)
	}
	s.expectPrivileges("a: b:INSERT")
	s.grant("table", `"allObjects":true,"privileges":["SELECT"]`).adopt().do("update")
	s.expectPrivileges("a:SELECT b:SELECT")
}

func TestWhatWasOnlyObservedIsNotRevoked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	group := s.resource("Role", unique("group"), `{}`).do("create").ExternalName
	s.execAsProvider("CREATE TABLE sales.a (); CREATE TABLE sales.b (); GRANT INSERT ON sales.a, sales.b TO " +
		s.role + "; GRANT " + group + " TO " + s.role)
	grant := s.grant("table", `"objects":["a","b"],"privileges":["SELECT"]`)
	role := s.resource("Role", s.role, `{"memberOf":["`+group+`"]}`)
	for range 2 {
		grant.PrivateState = grant.expectDiffs("privileges").seen.GetPrivateState()
		role.PrivateState = role.expectDiffs().seen.GetPrivateState()
	}
	role.edit(`{"memberOf":[]}`).adopt().expectDiffs()
	grant.edit(s.access("table", `"objects":["a"],"privileges":["INSERT"]`)).adopt().expectDiffs().do("delete")
	s.expectPrivileges("a: b:INSERT")
}

func TestNoPrivilegesTakesAwayPublicsDefaultsAndNeverGivesThemBack(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const mayConnect = "has_database_privilege($1::name, current_database(), 'CONNECT')"
	closed := s.resource("Grant", "closed", s.spec(`"role":"PUBLIC","objectType":"database","privileges":[]`))
	if closed.observe().GetExists() {
		t.Errorf("it would have to be adopted: %v", closed.seen)
	}
	closed.do("create")
	s.expectQuery("false", mayConnect, s.role)
	s.resource("Schema", "more", s.spec("")).do("create")

	s.exec("GRANT CONNECT ON DATABASE " + s.database + " TO PUBLIC")
	closed.expectDiffs("privileges").do("update").do("delete")
	s.expectQuery("false", mayConnect, s.role)

	// Someone lets everyone in again, and deletes the Grant so that it stays that way.
	closed.do("create")
	s.exec("GRANT CONNECT ON DATABASE " + s.database + " TO PUBLIC")
	closed.do("delete")
	s.expectQuery("true", mayConnect, s.role)
}

func TestAWriteThatPostgresOnlyWarnsOfIsAnError(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a ()")
	s.exec("CREATE TABLE sales.theirs (); GRANT SELECT ON sales.theirs TO " + s.login)
	grant := s.grant("table", `"allObjects":true,"privileges":["SELECT"]`)
	grant.expectFailure("create", retry, `did not grant SELECT on table "theirs"`, `owner "postgres"`)
	s.expectPrivileges("a: theirs:")

	s.exec("GRANT SELECT ON sales.theirs TO " + s.login + " WITH GRANT OPTION")
	grant.do("create")
	other := unique("other")
	s.exec(fmt.Sprintf(
		`CREATE ROLE %[1]s; GRANT USAGE ON SCHEMA sales TO %[1]s; GRANT INSERT ON sales.a TO %[1]s WITH GRANT OPTION;
		SET ROLE %[1]s; GRANT INSERT ON sales.a TO %s; RESET ROLE`, other, s.role))
	grant.expectFailure("update", retry, `did not revoke INSERT on table "a"`, other)
}

func TestARevokeNeverCascades(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	grant := s.grant("schema", `"privileges":["USAGE"],"withGrantOption":true`).do("create")
	s.exec("SET ROLE " + s.role + "; GRANT USAGE ON SCHEMA sales TO PUBLIC; RESET ROLE")
	grant.expectFailure("delete", retry, "dependent privileges exist")
	s.expectQuery("true", "has_schema_privilege('public', 'sales', 'USAGE')")
}

func TestAGrantWritesOnlyTheFieldsThatChanged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a (); CREATE TABLE sales.b ()")
	grant := s.grant("table", `"objects":["a"],"privileges":["SELECT"]`).do("create")
	s.exec("GRANT INSERT ON sales.a TO " + s.role)
	grant.edit(s.access("table", `"objects":["a","b"],"privileges":["SELECT"]`)).expectDiffs("objects",
		"privileges").updateIgnoring("privileges")
	s.expectPrivileges("a:INSERT,SELECT b:SELECT")
}

func TestAGrantJoinsTheOwnerOfADatabaseAndNotOfATable(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	owner := s.resource("Role", unique("owner"), `{}`).do("create").ExternalName
	s.exec("CREATE TABLE sales.a (); ALTER TABLE sales.a OWNER TO " + owner +
		"; ALTER DATABASE " + s.database + " OWNER TO " + owner)
	s.grant("table", `"objects":["a"],"privileges":["SELECT"]`).expectFailure("create",
		retry, "permission denied for table a")
	s.expectQuery("false", "pg_has_role($1::name, $2::name, 'USAGE')", s.login, owner)
	s.grant("database", `"privileges":["CREATE","TEMP"]`).do("create")
	s.expectQuery("true", "has_database_privilege($1::name, current_database(), 'CREATE')", s.role)
}

func TestAGrantOnARecreatedObjectIsANewGrant(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	grant := s.grant("schema", `"privileges":["USAGE"]`).do("create")
	s.execAsProvider("DROP SCHEMA sales; CREATE SCHEMA sales")
	if grant.observe().GetExists() {
		t.Errorf("on a new schema: %v", grant.seen)
	}
	grant.do("create").edit(s.access("schema", `"privileges":["CREATE"]`)).observe()
	s.execAsProvider("DROP SCHEMA sales; CREATE SCHEMA sales; GRANT ALL ON SCHEMA sales TO " + s.role)
	expectError(t, grant.try("update"), retry, "another has taken its name")
	expectError(t, grant.try("delete"), retry, "another has taken its name")
	s.expectQuery("true", "has_schema_privilege($1::name, 'sales', 'USAGE')", s.role)
}

func TestAnInvalidGrantIsRefusedWithItsReason(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a (); CREATE FUNCTION sales.f(int) RETURNS int RETURN 1")
	for spec, words := range map[string]string{
		s.access("table",
			`"privileges":["SELECT"]`): "either objects or allObjects",
		s.access("table",
			`"objects":["a"],"allObjects":true,"privileges":["SELECT"]`): "either objects or allObjects",
		s.access("schema",
			`"objects":["a"],"privileges":["USAGE"]`): "neither objects nor allObjects",
		s.access("schema",
			`"privileges":["SELECT"]`): "use CREATE, USAGE or ALL",
		s.access("database", `"schema":"sales","privileges":[]`):                                   "not inside a schema",
		s.spec(`"role":"x","objectType":"table","allObjects":true,"privileges":[]`):                "needs one",
		s.spec(`"role":"public","objectType":"database","privileges":[],"withGrantOption":true`):   "not PUBLIC",
		s.spec(`"role":"` + strings.Repeat("ç", 32) + `","objectType":"database","privileges":[]`): "64 bytes",
	} {
		expectError(t, s.resource("Grant", "g", spec).tryObserve().GetError(), terminal, words)
	}
	s.grant("table", `"objects":["typo"],"privileges":["SELECT"]`).expectFailure("create", retry, `no table "typo"`)
	s.grant("function", `"objects":["f(text)"],"privileges":["ALL"]`).expectFailure("create", retry, `"f(integer)"`)
	s.resource("Grant", "g", s.spec(`"role":"nobody","objectType":"database","privileges":[]`)).expectFailure("create",
		retry, `role "nobody" does not exist`)

	// A bad edit changes nothing, and does not stand in the way of a delete.
	grant := s.grant("table", `"objects":["a"],"privileges":["SELECT"]`).do("create")
	grant.edit(s.access("table", `"objects":["a"],"privileges":["USAGE"]`)).expectDiffs("privileges").
		expectFailure("update", terminal, "no privilege")
	s.expectPrivileges("a:SELECT")
	grant.do("delete")
	s.expectPrivileges("a:")
}
