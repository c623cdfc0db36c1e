package postgres_test

import "testing"

const schemaOwner = "SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname::text = $1"

func TestSchemasWithAwkwardNamesAndOwnersWork(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	owner, database := unique(`O"wner`), unique(`D'b "ç`)
	r.resource("Role", owner, `{}`).do("create")
	r.resource("Database", database, `{}`).do("create")
	s := &site{rig: r.inside(database), database: database}
	for _, name := range awkwardNames() {
		schema := s.resource("Schema", name, s.spec(`"owner":`+quote(owner))).do("create")
		s.expectQuery(owner, schemaOwner, name)
		schema.edit(s.spec(""), "owner").expectDiffs("owner").do("update")
		s.expectQuery(s.login, schemaOwner, name)
		schema.do("delete")
		s.expectQuery("", schemaOwner, name)
	}
}

func TestASchemaIsMadeInADatabaseOfAnotherRole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	owner := r.resource("Role", unique("owner"), `{}`).do("create").ExternalName
	database := unique("db")
	r.exec("CREATE DATABASE " + database + " OWNER " + owner)
	s := &site{rig: r.inside(database), database: database}
	s.resource("Schema", "sales", s.spec("")).do("create")
	s.expectQuery(s.login, schemaOwner, "sales")
	s.resource("Schema", "public", s.spec(`"owner":"`+owner+`"`)).adopt().do("update")
	s.expectQuery(owner, schemaOwner, "public")
}

func TestASchemaThatHoldsAnythingIsNotDropped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.exec("CREATE TABLE sales.kept AS SELECT 1 AS n; COMMENT ON SCHEMA sales IS 'ask Ana'")
	s.resource("Schema", "sales", s.spec("")).adopt().expectFailure("delete",
		retry, "table sales.kept depends on schema sales")
	s.expectQuery("1", "SELECT n FROM sales.kept")
	s.expectQuery("ask Ana", "obj_description('sales'::regnamespace, 'pg_namespace')")

	s.exec("ALTER ROLE " + s.login + " SUPERUSER")
	system := s.resource("Schema", "information_schema", s.spec(`"owner":"`+s.role+`"`)).adopt()
	system.expectFailure("update", terminal, "system schema")
	system.expectFailure("delete", terminal, "system schema")
}

func TestANamesakeInsideADatabaseIsNeverTouched(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for kind, change := range map[string]string{"Schema": `"owner":"` + s.role + `"`, "Extension": `"schema":"sales"`} {
		res := s.resource(kind, "hstore", s.spec("")).do("create").edit(s.spec(change))
		res.observe()
		s.execAsProvider("DROP " + kind + " hstore; CREATE " + kind + " hstore")
		expectError(t, res.try("create"), retry, "already exists")
		expectError(t, res.try("update"), retry, "another has taken its name")
		expectError(t, res.try("delete"), retry, "another has taken its name")
		if seen := res.observe(); !seen.GetExists() || seen.GetStamp() != "" {
			t.Errorf("the other %s is now %v", kind, seen)
		}
	}
}
