//go:build pgextwlist

package postgres_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

// Hosts install extensions as their own superuser. pgextwlist does the same.
func TestPgextwlistExtensionsAreManagedWithoutTheirOwner(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"session_preload_libraries": "pgextwlist", "extwlist.extensions": "pageinspect,hstore"})
	s := siteOf(rigAt(t, server.URL("postgres")))
	s.exec("ALTER DATABASE " + s.database + " OWNER TO postgres")
	extension := s.thing("Extension", "pageinspect", s.spec(`"version":"1.9"`)).do("create")
	s.is("postgres", "SELECT extowner::regrole FROM pg_extension WHERE extname = 'pageinspect'")
	extension.edit(s.spec(`"version":"1.10"`)).do("update")
	s.is("1.10 in public", installed, "pageinspect")

	// The plain statement is refused too.
	extension.edit(s.spec(`"schema":"sales"`)).refuses("update", retry, "must be owner of extension")
	extension.do("delete")
	s.is("", installed, "pageinspect")

	s.exec("CREATE EXTENSION hstore")
	s.thing("Extension", "hstore", s.spec("")).adopt().do("delete")
	s.is("", installed, "hstore")
	s.is("false", "pg_has_role($1::name, 'postgres', 'MEMBER')", s.login)
}
