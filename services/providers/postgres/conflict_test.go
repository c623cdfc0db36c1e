package postgres_test

import (
	"fmt"
	"testing"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func TestTwoReplicasGrantOnTheSameObjectsAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE TABLE sales.a ()")
	replica := *s.rig
	replica.client = serve(t)
	var resources []*resource
	for i := range 12 {
		at := &site{rig: []*rig{s.rig, &replica}[i%2], database: s.database, role: fmt.Sprint(s.role, "_", i)}
		s.exec("CREATE ROLE " + at.role)
		resources = append(resources,
			at.grant("database", `"privileges":["CREATE"]`), at.grant("schema", `"privileges":["USAGE"]`),
			at.grant("table", `"objects":["a"],"privileges":["SELECT"]`),
			at.resource("DefaultPrivileges", "d", at.access("table", `"creator":"`+s.login+`","privileges":["SELECT"]`)))
	}
	for _, step := range []struct{ verb, want string }{{"create", "48"}, {"delete", "0"}} {
		var waits []func() *pb.Operation
		for _, res := range resources {
			res.observe()
		}
		for _, res := range resources {
			waits = append(waits, res.start(step.verb))
		}
		for _, wait := range waits {
			if op := wait(); op.GetDone() == nil {
				t.Error(op)
			}
		}
		s.expectQuery(step.want, `SELECT count(*) FROM (
			SELECT datacl FROM pg_database UNION ALL SELECT nspacl FROM pg_namespace UNION ALL SELECT relacl FROM pg_class
			UNION ALL SELECT defaclacl FROM pg_default_acl
		) lists (acl), aclexplode(acl) WHERE starts_with(pg_get_userbyid(grantee), $1)`, s.role)
	}
}

func TestAWriteThatLosesARaceWithAPersonIsRepeated(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	person := s.connect(s.database)
	for statement, res := range map[string]*resource{
		"GRANT USAGE ON SCHEMA sales TO PUBLIC": s.grant("schema",
			`"privileges":["CREATE"]`),
		"GRANT CREATE ON DATABASE " + s.database + " TO PUBLIC": s.grant("database",
			`"privileges":["CREATE"]`),
		"ALTER DEFAULT PRIVILEGES FOR ROLE " + s.login + " IN SCHEMA sales GRANT ALL ON TABLES TO PUBLIC": s.resource(
			"DefaultPrivileges", "d", s.access("table", `"creator":"`+s.login+`","privileges":["SELECT"]`)),
	} {
		res.observe()
		must(person.Exec(t.Context(), "BEGIN; "+statement))
		wait := res.start("create")
		s.await("1", "SELECT count(*)"+blocked+" AND usename = $1", s.login)
		must(person.Exec(t.Context(), "COMMIT"))
		if op := wait(); op.GetDone() == nil {
			t.Errorf("beside %s: %v", statement, op)
		}
		res.expectDiffs()
	}
}

func TestAWriteInsideADatabaseGivesUpOnALock(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	must(s.connect(s.database).Exec(t.Context(), "BEGIN; GRANT USAGE ON SCHEMA sales TO PUBLIC"))
	s.grant("schema", `"privileges":["CREATE"]`).expectFailure("create", retry, "lock timeout")
	s.await("0", "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usename = $1", s.login)
}
