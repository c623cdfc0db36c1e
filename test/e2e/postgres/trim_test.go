package postgres_test

import (
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestWiderGrantRevokesOthersPrivilegesOnlyWithConsent(t *testing.T) {
	t.Parallel()
	sp, server := startWithShop(t)
	on := func(objects string) string {
		return readerGrant("reports", "privileges: [SELECT], objects: ["+objects+"]")
	}
	const handMade = "orders:SELECT refunds:INSERT refunds:SELECT"
	sqlInShop(server, "GRANT SELECT, INSERT ON sales.refunds TO reader")
	sp.Apply(on("orders"), "--wait")
	sp.Apply(on("orders, refunds"))
	sp.Mentions(sp.AwaitSynced("grant/reports", "AwaitingApproval"), `INSERT, SELECT on table "refunds"`)
	sp.Apply(on("orders"), "--wait")
	sp.Equal("the privileges after the undo", readerHolds(server), handMade)

	sp.Apply(on("orders, refunds"), "--delete-data", "--wait")
	sp.Equal("the privileges", readerHolds(server), "orders:SELECT refunds:SELECT")
	sqlInShop(server, "GRANT INSERT ON sales.refunds TO reader")
	sp.Eventually("the privileges after drift", "orders:SELECT refunds:SELECT",
		func() string { return readerHolds(server) })
}

func TestLoginStaysOutOfRDSIAMInEitherOrder(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	server.SQL("CREATE ROLE rds_iam")
	resource := func(kind, name, fields string) string {
		return e2e.Manifest("postgres.setpoint.dev/v1", kind, name, "forProvider: {"+fields+"}")
	}
	sp.Apply(resource("Role", "app", "memberOf: [rds_iam]")+resource("Role", "shop-owner", ""), "--wait")
	sp.Apply(resource("Database", "shop", "owner: app"))
	sp.Mentions(sp.AwaitSynced("database/shop", "ReconcileError"), "choose an owner that is not in rds_iam")

	sp.Apply(resource("Database", "shop", "owner: shop-owner")+
		resource("Role", "app", "memberOf: [rds_iam, shop-owner]"), "--wait")
	sp.Apply(resource("Role", "shop-owner", "memberOf: [rds_iam]"))
	sp.Mentions(sp.AwaitSynced("role/shop-owner", "ReconcileError"), "ends its password logins")
	inIAM := server.Asking("SELECT pg_has_role('manager', 'rds_iam', 'MEMBER')")
	sp.Equal("whether the login is in rds_iam", inIAM(), "f")

	sp.Apply(resource("Role", "shop-owner", ""), "--wait")
	server.SQL(`GRANT rds_iam TO "shop-owner"`)
	sp.Eventually("whether the login is in rds_iam after a grant by hand", "f", inIAM)
}

func TestOfADroppedSchemaAndExtensionOnlyTheExtensionComesBack(t *testing.T) {
	t.Parallel()
	sp, server := startWithShop(t)
	const inShop = "forProvider: {database: shop}"
	sp.Apply(e2e.Manifest("postgres.setpoint.dev/v1", "Schema", "archive", inShop)+
		e2e.Manifest("postgres.setpoint.dev/v1", "Extension", "hstore", inShop), "--wait")
	sqlInShop(server, "DROP SCHEMA archive; DROP EXTENSION hstore")
	sp.AwaitSynced("schema/archive", "Missing")
	sp.Eventually("the extension and the schema", "1|0", func() string {
		return sqlInShop(server, `SELECT (SELECT count(*) FROM pg_extension WHERE extname = 'hstore') || '|' || count(*)
			FROM pg_namespace WHERE nspname = 'archive'`)
	})
}
