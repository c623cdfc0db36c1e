package postgres_test

import (
	"os"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

// grantableIAM gives a server of the test's own the role rds_iam, which the login may grant, as on RDS.
func grantableIAM(t *testing.T) *site {
	s := siteOf(rigAt(t, pgtest.Server(t, nil).URL("postgres")))
	s.exec("CREATE ROLE rds_iam")
	if s.query("current_setting('server_version_num')::int >= 160000") == "true" {
		s.exec("GRANT rds_iam TO " + s.login + " WITH ADMIN TRUE, INHERIT FALSE, SET FALSE")
	}
	return s
}

// expectLoginNotInIAM checks that the login is not in rds_iam. From Postgres 16 on it has to be a
// member in name, in order to grant it.
func (s *site) expectLoginNotInIAM() {
	s.t.Helper()
	s.expectQuery("false", `pg_has_role($1::name, 'rds_iam',
		CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'USAGE, SET' END)`, s.login)
}

func (s *site) memberOf(groups ...string) *resource {
	spec := `{}`
	if len(groups) > 0 {
		spec = `{"memberOf":["` + strings.Join(groups, `","`) + `"]}`
	}
	return s.resource("Role", unique("role"), spec).do("create")
}

func TestTheLoginNeverJoinsRDSIAM(t *testing.T) {
	t.Parallel()
	server := grantableIAM(t)
	run := func(name string, test func(*site)) {
		t.Run(name, func(t *testing.T) {
			s, r := *server, *server.rig
			s.rig, r.t = &r, t
			test(&s)
			s.expectLoginNotInIAM()
		})
	}
	const advice = "choose an owner that is not in rds_iam"

	run("for an owner", func(s *site) {
		direct := s.memberOf("rds_iam").ExternalName
		for _, owner := range []string{"rds_iam", direct, s.memberOf(direct).ExternalName} {
			owned := `"owner":` + quote(owner)
			database := s.resource("Database", unique("db"), "{"+owned+"}")
			database.expectFailure("create", retry, advice)
			if !strings.Contains(database.seen.GetRefusal(), advice) {
				s.t.Errorf("observed %v", database.seen)
			}
			s.resource("Schema", "theirs", s.spec(owned)).expectFailure("create", retry, advice)
			s.resource("Schema", unique("ours"), s.spec("")).do("create").edit(s.spec(owned)).expectFailure("update",
				retry, advice)
			s.resource("DefaultPrivileges", "d", s.access("table", `"privileges":["SELECT"],"creator":`+quote(owner))).
				expectFailure("create", retry, advice)
		}
	})
	run("for a grant on what a member owns", func(s *site) {
		s.exec("CREATE SCHEMA theirs AUTHORIZATION " + s.memberOf("rds_iam").ExternalName)
		spec := s.spec(`"role":` + quote(s.role) + `,"schema":"theirs","objectType":"schema","privileges":["USAGE"]`)
		s.resource("Grant", "g", spec).expectFailure("create", retry, advice)
	})
	run("through a role that it has joined", func(s *site) {
		group := s.memberOf()
		owner := s.memberOf(group.ExternalName)
		s.resource("Schema", unique("schema"), s.spec(`"owner":`+quote(owner.ExternalName))).do("create")
		user := s.memberOf("rds_iam", owner.ExternalName).ExternalName
		other := s.memberOf("rds_iam").ExternalName
		for _, role := range []*resource{owner, group} {
			for _, way := range []string{"rds_iam", other} {
				role.edit(`{"memberOf":["`+way+`"]}`).expectFailure("update", retry, "password logins", "log in as another role")
			}
		}
		s.expectQuery("true", "pg_has_role($1::name, $2::name, 'USAGE') AND pg_has_role($1::name, 'rds_iam', 'USAGE')",
			user, owner.ExternalName)
	})
	run("beside another replica's write", func(s *site) {
		owner := s.memberOf().ExternalName
		schema := s.resource("Schema", "raced", s.spec(`"owner":`+quote(owner)))
		schema.observe()
		replica := s.inside(s.maintenance())
		replica.exec("BEGIN; SELECT pg_advisory_xact_lock(1936028784, 1919904869); GRANT rds_iam TO " + owner)
		created := schema.start("create")
		s.await("1", "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
		replica.exec("COMMIT")
		expectError(s.t, created().GetError(), retry, advice)
	})
}

func TestTheLoginLeavesAnOwnerThatIsPutInRDSIAMByHand(t *testing.T) {
	t.Parallel()
	s := grantableIAM(t)
	// As on RDS, a member of rds_iam cannot log in with a password.
	rules := "host all postgres all trust\nhost all +rds_iam all reject\nhost all all all scram-sha-256\n"
	if s.query("current_setting('server_version_num')::int < 160000") == "true" {
		if err := os.WriteFile(s.query("current_setting('hba_file')"), []byte(rules), 0o600); err != nil {
			t.Fatal(err)
		}
		s.exec("SELECT pg_reload_conf()")
	}
	for kind, path := range map[string]string{"Role": "memberOf", "Database": "owner"} {
		role := s.memberOf()
		database := s.resource("Database", unique("db"), `{"owner":`+quote(role.ExternalName)+`}`).do("create")
		s.exec("GRANT rds_iam TO " + role.ExternalName)
		map[string]*resource{"Role": role, "Database": database}[kind].expectDiffs(path).expectNoLoss().do("update")
		s.expectLoginNotInIAM()
		role.expect("pg_has_role(oid, 'rds_iam', 'MEMBER')", "true")
		if !s.logsIn(s.login, loginPassword) {
			t.Error("the provider cannot log in")
		}
	}
}
