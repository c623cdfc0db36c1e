//go:build pgextwlist

package postgres_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

// Hosts install extensions as their own superuser. pgextwlist does the same.
func TestPgextwlistExtensionsAreManagedWithoutTheirOwner(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{
		"session_preload_libraries": "pgextwlist", "extwlist.extensions": "pageinspect,hstore",
	})
	s := siteOf(rigAt(t, server.URL("postgres")))
	s.exec("ALTER DATABASE " + s.database + " OWNER TO postgres")
	extension := s.resource("Extension", "pageinspect", s.spec(`"version":"1.9"`)).do("create")
	s.expectQuery("postgres", "SELECT extowner::regrole FROM pg_extension WHERE extname = 'pageinspect'")
	extension.edit(s.spec(`"version":"1.10"`)).do("update")
	s.expectQuery("1.10 in public", installed, "pageinspect")

	// The plain statement is refused too.
	extension.edit(s.spec(`"schema":"sales"`)).expectFailure("update", retry, "must be owner of extension")
	extension.do("delete")
	s.expectQuery("", installed, "pageinspect")

	s.exec("CREATE EXTENSION hstore")
	s.resource("Extension", "hstore", s.spec("")).adopt().do("delete")
	s.expectQuery("", installed, "hstore")
	s.expectQuery("false", "pg_has_role($1::name, 'postgres', 'MEMBER')", s.login)
}
