package postgres_test

import "testing"

func TestOtherTablesAreRepairedWhileOneIsMissing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.kept (); CREATE TABLE sales.gone ()")
	grant := s.grant("table", `"objects":["kept","gone"],"privileges":["SELECT"]`).do("create")
	s.execAsProvider(
		"DROP TABLE sales.gone; REVOKE SELECT ON sales.kept FROM " + s.role + "; GRANT DELETE ON sales.kept TO " + s.role)
	grant.mustUpdate().expectRefusal(`no table "gone"`)
	s.expectPrivileges("kept:SELECT")

	s.execAsProvider("CREATE TABLE sales.gone ()")
	grant.do("update")
	s.expectPrivileges("gone:SELECT kept:SELECT")
}

func TestAMistypedTableNameRevokesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a (); CREATE TABLE sales.b ()")
	on := func(objects string) string {
		return s.access("table", `"objects":[`+objects+`],"privileges":["SELECT"]`)
	}
	grant := s.resource("Grant", "g", on(`"a"`)).do("create")
	grant.edit(on(`"aa","b"`)).mustUpdate().expectRefusal(`no table "aa"`)
	s.expectPrivileges("a:SELECT b:SELECT")
	grant.edit(on(`"b"`)).do("update")
	s.expectPrivileges("a: b:SELECT")
}

func TestOtherTablesAreRepairedWhileOneCannotBeChanged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a (); CREATE TABLE sales.z ()")
	grant := s.grant("table", `"allObjects":true,"privileges":["SELECT"]`).do("create")
	s.exec("CREATE TABLE sales.theirs (); GRANT DELETE ON sales.a, sales.z TO " + s.role)
	grant.expectFailure("update", retry, "permission denied for table theirs")
	s.expectPrivileges("a:SELECT theirs: z:SELECT")
}

func TestARoleIsRepairedWhileOneOfItsGroupsIsMissing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	gone, kept := s.memberOf().ExternalName, s.memberOf().ExternalName
	role := s.resource("Role", unique("app"),
		`{"login":true,"password":"declared","createRole":false,"memberOf":["`+gone+`","`+kept+`"]}`)
	role.do("create").Recheck = true
	s.exec("DROP ROLE " + gone + "; ALTER ROLE " + role.ExternalName + " CREATEROLE PASSWORD 'by hand'")
	s.execAsProvider("REVOKE " + kept + " FROM " + role.ExternalName)
	role.expectFailure("update", retry, gone, "does not exist")
	role.expect("(rolcreaterole, pg_has_role(oid, '"+kept+"', 'MEMBER'))", "(f,t)")
	if !s.logsIn(role.ExternalName, "declared") {
		t.Error("the password was not put back")
	}

	// A new password would be in force without being in the connection secret.
	role.rotated = []string{"password"}
	role.edit(`{"password":"newer","memberOf":["`+gone+`"]}`).expectFailure("update", retry, gone)
	role.expect("pg_has_role(oid, '"+kept+"', 'MEMBER')", "true")
	if !s.logsIn(role.ExternalName, "declared") {
		t.Error("a refused update has changed the password")
	}
}

func TestADatabaseIsRepairedWhileItsOwnerIsMissing(t *testing.T) {
	t.Parallel()
	database := newRig(t).resource("Database", unique("db"), `{}`).do("create")
	database.edit(`{"owner":"nobody","connectionLimit":7}`).expectFailure("update", retry, `"nobody" does not exist`)
	database.expect("datconnlimit", "7")
}

func TestOneSchemaCannotTakeAwayTheDatabasesDefaults(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	nothing := `"role":"PUBLIC","creator":` + quote(s.login) + `,"objectType":"function","privileges":[]`
	inSales := s.resource("DefaultPrivileges", "sales", s.spec(nothing+`,"schema":"sales"`))
	inSales.expectRefusal("without a schema")
	inSales.expectFailure("create", retry, "cannot take that away for one schema")

	s.resource("DefaultPrivileges", "all", s.spec(nothing)).do("create")
	inSales.do("create")
	s.execAsProvider("CREATE FUNCTION sales.secret() RETURNS int RETURN 1")
	s.expectQuery("false", "has_function_privilege($1::name, 'sales.secret()', 'EXECUTE')", s.role)

	s.execAsProvider("ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO PUBLIC")
	inSales.expectDiffs("privileges").expectRefusal("without a schema")
}

func TestInheritIsInForceOnDeclaredMemberships(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	role := s.memberOf(s.role)
	for _, inherit := range []string{"false", "true"} {
		role.edit(`{"inherit":` + inherit + `,"memberOf":["` + s.role + `"]}`).do("update")
		role.expect("pg_has_role(oid, '"+s.role+"', 'USAGE')", inherit)
	}
}
