package e2e

import "testing"

func TestWiderGrantRevokesOthersPrivilegesOnlyWithConsent(t *testing.T) {
	t.Parallel()
	w, server := shopWorld(t)
	on := func(objects string) string {
		return readerGrant("reports", "privileges: [SELECT], objects: ["+objects+"]")
	}
	const handMade = "orders:SELECT refunds:INSERT refunds:SELECT"
	server.inShop("GRANT SELECT, INSERT ON sales.refunds TO reader")
	w.apply(on("orders"), "--wait")
	w.apply(on("orders, refunds"))
	w.mentions(w.awaitSynced("grant/reports", "AwaitingApproval"), `INSERT, SELECT on table "refunds"`)
	w.apply(on("orders"), "--wait")
	w.equal("the privileges after the undo", server.readerHolds(), handMade)

	w.apply(on("orders, refunds"), "--delete-data", "--wait")
	w.equal("the privileges", server.readerHolds(), "orders:SELECT refunds:SELECT")
	server.inShop("GRANT INSERT ON sales.refunds TO reader")
	w.eventually("the privileges after drift", "orders:SELECT refunds:SELECT", server.readerHolds)
}

func TestLoginStaysOutOfRDSIAMInEitherOrder(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	server.sql("CREATE ROLE rds_iam")
	resource := func(kind, name, fields string) string {
		return managed("postgres.setpoint.dev/v1", kind, name, "forProvider: {"+fields+"}")
	}
	w.apply(resource("Role", "app", "memberOf: [rds_iam]")+resource("Role", "shop-owner", ""), "--wait")
	w.apply(resource("Database", "shop", "owner: app"))
	w.mentions(w.awaitSynced("database/shop", "ReconcileError"), "choose an owner that is not in rds_iam")

	w.apply(resource("Database", "shop", "owner: shop-owner")+resource("Role", "app", "memberOf: [rds_iam, shop-owner]"), "--wait")
	w.apply(resource("Role", "shop-owner", "memberOf: [rds_iam]"))
	w.mentions(w.awaitSynced("role/shop-owner", "ReconcileError"), "ends its password logins")
	w.equal("whether the login is in rds_iam", server.sql("SELECT pg_has_role('manager', 'rds_iam', 'MEMBER')"), "f")
}

func TestOfADroppedSchemaAndExtensionOnlyTheExtensionComesBack(t *testing.T) {
	t.Parallel()
	w, server := shopWorld(t)
	const inShop = "forProvider: {database: shop}"
	w.apply(managed("postgres.setpoint.dev/v1", "Schema", "archive", inShop)+
		managed("postgres.setpoint.dev/v1", "Extension", "hstore", inShop), "--wait")
	server.inShop("DROP SCHEMA archive; DROP EXTENSION hstore")
	w.awaitSynced("schema/archive", "Missing")
	w.eventually("the extension and the schema", "1|0", func() string {
		return server.inShop(`SELECT (SELECT count(*) FROM pg_extension WHERE extname = 'hstore') || '|' || count(*)
			FROM pg_namespace WHERE nspname = 'archive'`)
	})
}
