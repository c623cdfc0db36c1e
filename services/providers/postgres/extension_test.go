package postgres_test

import "testing"

const installed = "SELECT extversion || ' in ' || nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = $1"

func TestAnExtensionIsInstalledUpdatedAndDropped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	extension := s.thing("Extension", "hstore", s.spec(`"version":"1.7"`)).do("create")
	s.is("1.7 in public", installed, "hstore")
	s.is("true", "SELECT obj_description(oid, 'pg_extension') LIKE 'data type for storing%' FROM pg_extension WHERE extname = 'hstore'")

	extension.edit(s.spec(""), "version").differs()
	extension.edit(s.spec(`"version":"1.8'; --"`)).refuses("update", terminal, "version")
	extension.edit(s.spec(`"version":"1.8"`)).differs("version").do("update")
	s.is("1.8 in public", installed, "hstore")

	s.exec("CREATE TABLE sales.kept AS SELECT 'a=>1'::hstore AS tags")
	extension.refuses("delete", retry, "column tags of table sales.kept depends on")
	s.is("1", "SELECT tags->'a' FROM sales.kept")
	s.exec("DROP TABLE sales.kept")
	extension.do("delete")
	s.is("", installed, "hstore")
}

func TestAnExtensionGoesIntoSchemasWithAwkwardNames(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.own(`CREATE SCHEMA "Çay select"; CREATE SCHEMA "a""b"`)
	extension := s.thing("Extension", "tcn", s.spec(`"schema":"Çay select"`)).do("create")
	s.is("1.0 in Çay select", installed, "tcn")
	// What is in a trusted extension belongs to a superuser.
	extension.edit(s.spec(`"schema":"a\"b"`)).refuses("update", retry, "must be owner")
	s.exec("ALTER ROLE " + s.login + " SUPERUSER")
	extension.do("update")
	s.is(`1.0 in a"b`, installed, "tcn")
	s.thing("Extension", "uuid-ossp", s.spec("")).do("create").do("delete")
}

func TestNoExtensionComesOrGoesUnasked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.thing("Extension", `no"such`, s.spec("")).refuses("create", retry, `"no"such" is not available`)
	s.exec("ALTER ROLE " + s.login + " SUPERUSER")
	s.thing("Extension", "earthdistance", s.spec("")).refuses("create", retry, `required extension "cube"`)
	s.thing("Extension", "plpgsql", s.spec("")).adopt().refuses("delete", terminal, "comes with the server")
	s.is("plpgsql", "SELECT string_agg(extname, ' ') FROM pg_extension")
}

func TestAnExtensionThatTheServerHasAdvancedIsNoDrift(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	extension := s.thing("Extension", "hstore", s.spec(`"version":"1.7"`)).do("create")
	s.exec("ALTER EXTENSION hstore UPDATE TO '1.8'")
	extension.differs()
	extension.edit(s.spec(`"version":"1.6"`)).differs("version").refuses("update", terminal, "no update path")
}

func TestObjectsWorkWhereCommentsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.exec(`CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE insufficient_privilege; END $$;
		CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('COMMENT') EXECUTE FUNCTION refuse()`)
	extension, schema := s.thing("Extension", "hstore", s.spec(`"version":"1.7"`)), s.thing("Schema", "more", s.spec(""))
	for _, th := range []*thing{extension, schema} {
		th.observe()
		if err := th.try("create"); err != nil {
			t.Fatal(err)
		}
	}
	extension.edit(s.spec(`"version":"1.8"`)).do("update")
	s.is("1.8 in public", installed, "hstore")
	extension.do("delete")
	schema.do("delete")
	s.is("", installed, "hstore")
	s.is("", "to_regnamespace('more')")
}
