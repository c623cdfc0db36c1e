package postgres_test

import "testing"

func TestDefaultPrivilegesReachOnlyTheCreatorsNewTables(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	creator := unique(`Cre"ator`)
	s.resource("Role", creator, `{}`).do("create")
	s.exec("GRANT CREATE ON SCHEMA sales TO " + sqlName(creator))
	create := func(table string) {
		s.exec("SET ROLE " + sqlName(creator) + "; CREATE TABLE sales." + table + " (); RESET ROLE")
	}
	giving := func(more string) string { return s.access("table", `"creator":`+quote(creator)+`,`+more) }

	create("a")
	defaults := s.resource("DefaultPrivileges", "d", giving(`"privileges":["SELECT","INSERT"]`)).do("create")
	create("b")
	s.execAsProvider("CREATE TABLE sales.c ()")
	defaults.edit(giving(`"privileges":["SELECT"],"withGrantOption":true`)).expectDiffs("privileges",
		"withGrantOption").do("update")
	create("d")
	s.exec("ALTER DEFAULT PRIVILEGES FOR ROLE " + sqlName(creator) +
		" IN SCHEMA sales REVOKE ALL ON TABLES FROM " + s.role)
	defaults.expectDiffs("privileges").do("update").do("delete")
	create("e")
	s.expectPrivileges("a: b:INSERT,SELECT c: d:SELECT* e:")
	s.expectQuery("0", "SELECT count(*) FROM pg_default_acl")
}

func TestDefaultPrivilegesOfAWholeDatabase(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	defaults := func(role, objectType, privileges string) *resource {
		return s.resource("DefaultPrivileges", "d",
			s.spec(`"role":"`+role+`","creator":"`+s.login+`","objectType":"`+objectType+`","privileges":`+privileges))
	}
	if !defaults("PUBLIC", "function", `["EXECUTE"]`).observe().GetExists() {
		t.Error("what PUBLIC gets unasked is not seen")
	}
	defaults("PUBLIC", "function", `[]`).do("create")
	defaults("PUBLIC", "type", `[]`).do("create")
	for _, objectType := range []string{"schema", "sequence", "type"} {
		defaults(s.role, objectType, `["ALL"]`).do("create")
	}
	s.execAsProvider(
		"CREATE SCHEMA more; CREATE SEQUENCE more.s; CREATE TYPE more.t AS (); CREATE FUNCTION more.f() RETURNS int RETURN 1")
	s.expectQuery("(t,t,t,f,f)",
		`(has_schema_privilege($1::name, 'more', 'CREATE'), has_sequence_privilege($1::name, 'more.s', 'UPDATE'),
		has_type_privilege($1::name, 'more.t', 'USAGE'), has_type_privilege('public', 'more.t', 'USAGE'),
		has_function_privilege($1::name, 'more.f()', 'EXECUTE'))`,
		s.role)

	s.resource("DefaultPrivileges", "d", s.access("table", `"creator":"postgres","privileges":["SELECT"]`)).
		expectFailure("create", retry, "a member of", `"postgres"`)
}
