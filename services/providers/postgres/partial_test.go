package postgres_test

import "testing"

func TestAMissingTableLeavesTheOthersGuarded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.own("CREATE TABLE sales.kept (); CREATE TABLE sales.gone ()")
	grant := s.grant("table", `"objects":["kept","gone"],"privileges":["SELECT"]`).do("create")
	s.own("DROP TABLE sales.gone; REVOKE SELECT ON sales.kept FROM " + s.role + "; GRANT DELETE ON sales.kept TO " + s.role)
	grant.mends().isRefused(`no table "gone"`)
	s.holds("kept:SELECT")

	s.own("CREATE TABLE sales.gone ()")
	grant.do("update")
	s.holds("gone:SELECT kept:SELECT")
}

func TestAMistypedTableCostsNoOtherItsPrivileges(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.own("CREATE TABLE sales.a (); CREATE TABLE sales.b ()")
	on := func(objects string) string {
		return s.access("table", `"objects":[`+objects+`],"privileges":["SELECT"]`)
	}
	grant := s.thing("Grant", "g", on(`"a"`)).do("create")
	grant.edit(on(`"aa","b"`)).mends().isRefused(`no table "aa"`)
	s.holds("a:SELECT b:SELECT")
	grant.edit(on(`"b"`)).do("update")
	s.holds("a: b:SELECT")
}

func TestATableThatCannotBeChangedLeavesTheOthersGuarded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.own("CREATE TABLE sales.a (); CREATE TABLE sales.z ()")
	grant := s.grant("table", `"allObjects":true,"privileges":["SELECT"]`).do("create")
	s.exec("CREATE TABLE sales.theirs (); GRANT DELETE ON sales.a, sales.z TO " + s.role)
	grant.refuses("update", retry, "permission denied for table theirs")
	s.holds("a:SELECT theirs: z:SELECT")
}

func TestADroppedGroupLeavesTheRestOfARoleGuarded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	gone, kept := s.memberOf().ExternalName, s.memberOf().ExternalName
	role := s.thing("Role", unique("app"), `{"login":true,"password":"declared","createRole":false,"memberOf":["`+gone+`","`+kept+`"]}`)
	role.do("create").Recheck = true
	s.exec("DROP ROLE " + gone + "; ALTER ROLE " + role.ExternalName + " CREATEROLE PASSWORD 'by hand'")
	s.own("REVOKE " + kept + " FROM " + role.ExternalName)
	role.refuses("update", retry, gone, "does not exist")
	role.expect("(rolcreaterole, pg_has_role(oid, '"+kept+"', 'MEMBER'))", "(f,t)")
	if !s.logsIn(role.ExternalName, "declared") {
		t.Error("the password was not put back")
	}

	// A new password would be in force without being in the connection secret.
	role.rotated = []string{"password"}
	role.edit(`{"password":"newer","memberOf":["`+gone+`"]}`).refuses("update", retry, gone)
	role.expect("pg_has_role(oid, '"+kept+"', 'MEMBER')", "true")
	if !s.logsIn(role.ExternalName, "declared") {
		t.Error("a refused update has changed the password")
	}
}

func TestAMissingOwnerLeavesTheRestOfADatabaseGuarded(t *testing.T) {
	t.Parallel()
	database := newRig(t).thing("Database", unique("db"), `{}`).do("create")
	database.edit(`{"owner":"nobody","connectionLimit":7}`).refuses("update", retry, `"nobody" does not exist`)
	database.expect("datconnlimit", "7")
}

func TestOneSchemaCannotTakeAwayTheDatabasesDefaults(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	nothing := `"role":"PUBLIC","creator":` + quote(s.login) + `,"objectType":"function","privileges":[]`
	inSales := s.thing("DefaultPrivileges", "sales", s.spec(nothing+`,"schema":"sales"`))
	inSales.isRefused("without a schema")
	inSales.refuses("create", retry, "cannot take that away for one schema")

	s.thing("DefaultPrivileges", "all", s.spec(nothing)).do("create")
	inSales.do("create")
	s.own("CREATE FUNCTION sales.secret() RETURNS int RETURN 1")
	s.is("false", "has_function_privilege($1::name, 'sales.secret()', 'EXECUTE')", s.role)

	s.own("ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO PUBLIC")
	inSales.differs("privileges").isRefused("without a schema")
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
