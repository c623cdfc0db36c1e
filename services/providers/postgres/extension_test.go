package postgres_test

import "testing"

const installed = "SELECT extversion || ' in ' || nspname FROM pg_extension JOIN pg_namespace n ON n.oid = " +
	"extnamespace WHERE extname = $1"

func TestAnExtensionIsInstalledUpdatedAndDropped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	extension := s.resource("Extension", "hstore", s.spec(`"version":"1.7"`)).do("create")
	s.expectQuery("1.7 in public", installed, "hstore")
	s.expectQuery("true", "SELECT obj_description(oid, 'pg_extension') LIKE 'data type for storing%' FROM pg_extension "+
		"WHERE extname = 'hstore'")

	extension.edit(s.spec(""), "version").expectDiffs()
	extension.edit(s.spec(`"version":"1.8'; --"`)).expectFailure("update", terminal, "version")
	extension.edit(s.spec(`"version":"1.8"`)).expectDiffs("version").do("update")
	s.expectQuery("1.8 in public", installed, "hstore")

	s.exec("CREATE TABLE sales.kept AS SELECT 'a=>1'::hstore AS tags")
	extension.expectFailure("delete", retry, "column tags of table sales.kept depends on")
	s.expectQuery("1", "SELECT tags->'a' FROM sales.kept")
	s.exec("DROP TABLE sales.kept")
	extension.do("delete")
	s.expectQuery("", installed, "hstore")
}

func TestAnExtensionGoesIntoSchemasWithAwkwardNames(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider(`CREATE SCHEMA "Çay select"; CREATE SCHEMA "a""b"`)
	extension := s.resource("Extension", "tcn", s.spec(`"schema":"Çay select"`)).do("create")
	s.expectQuery("1.0 in Çay select", installed, "tcn")
	// What is in a trusted extension belongs to a superuser.
	extension.edit(s.spec(`"schema":"a\"b"`)).expectFailure("update", retry, "must be owner")
	s.exec("ALTER ROLE " + s.login + " SUPERUSER")
	extension.do("update")
	s.expectQuery(`1.0 in a"b`, installed, "tcn")
	s.resource("Extension", "uuid-ossp", s.spec("")).do("create").do("delete")
}

func TestRequiredAndBuiltInExtensionsAreNeverInstalledOrDropped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.resource("Extension", `no"such`, s.spec("")).expectFailure("create", retry, `"no"such" is not available`)
	s.exec("ALTER ROLE " + s.login + " SUPERUSER")
	s.resource("Extension", "earthdistance", s.spec("")).expectFailure("create", retry, `required extension "cube"`)
	s.resource("Extension", "plpgsql", s.spec("")).adopt().expectFailure("delete", terminal, "comes with the server")
	s.expectQuery("plpgsql", "SELECT string_agg(extname, ' ') FROM pg_extension")
}

func TestAnExtensionThatTheServerHasAdvancedIsNoDrift(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	extension := s.resource("Extension", "hstore", s.spec(`"version":"1.7"`)).do("create")
	s.exec("ALTER EXTENSION hstore UPDATE TO '1.8'")
	extension.expectDiffs()
	extension.edit(s.spec(`"version":"1.6"`)).expectDiffs("version").expectFailure("update", terminal, "no update path")
}

func TestObjectsWorkWhereCommentsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.exec(refuseComments)
	extension := s.resource("Extension", "hstore", s.spec(`"version":"1.7"`))
	schema := s.resource("Schema", "more", s.spec(""))
	for _, res := range []*resource{extension, schema} {
		res.observe()
		if err := res.try("create"); err != nil {
			t.Fatal(err)
		}
	}
	extension.edit(s.spec(`"version":"1.8"`)).do("update")
	s.expectQuery("1.8 in public", installed, "hstore")
	extension.do("delete")
	schema.do("delete")
	s.expectQuery("", installed, "hstore")
	s.expectQuery("", "to_regnamespace('more')")
}
