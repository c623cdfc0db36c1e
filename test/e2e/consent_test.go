package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// consentWorld has Postgres, compositions and the sim provider. Its tests share it, and so use names of their own.
type consentWorld struct {
	*world
	server *target
}

func TestConsent(t *testing.T) {
	t.Parallel()
	w, server := postgresWorld(t)
	w.startProvider("compose")
	w.startProvider("sim")
	for _, c := range []struct {
		name string
		test func(consentWorld)
	}{
		{"a rollback takes no consent from the old spec", consentWorld.rollback},
		{"a changed reference needs the consent of its request", consentWorld.changedReference},
		{"an approval is for the step that was shown", consentWorld.approvalIsExact},
		{"an overwrite takes an adoption or an approval", consentWorld.overwrite},
		{"a vanished database is not replaced by an empty one", consentWorld.vanished},
		{"a schema comes back with its replaced database", consentWorld.replacedContainer},
		{"a kept schema keeps the database that it names", consentWorld.namedContainer},
		{"undoing a held edit of a nested composite works at once", consentWorld.nestedUndo},
		{"a definition's edit drops no database", consentWorld.definitionEdit},
		{"a renamed child is moved", consentWorld.renamedChild},
		{"a parent's edit drops no database", consentWorld.parentEdit},
		{"consent reaches nested children", consentWorld.nested},
		{"a definition's edit is limited", consentWorld.limitedDefinition},
		{"a prune is limited", consentWorld.limitedPrune},
		{"who may approve", consentWorld.whoMayApprove},
	} {
		t.Run(c.name, func(t *testing.T) {
			own := *w
			own.t = t
			c.test(consentWorld{&own, server})
		})
	}
}

// fill stores a row in a database, and filled reports whether it is still there.
func (w consentWorld) fill(database string) {
	w.t.Helper()
	query(w.t, w.server.URL(database), "CREATE TABLE precious AS SELECT 1")
}

func (w consentWorld) filled(database string) bool {
	w.t.Helper()
	return w.server.hasDatabase(database) && query(w.t, w.server.URL(database), "SELECT to_regclass('precious')") == "precious"
}

func (w consentWorld) expectFilled(want bool, databases ...string) {
	w.t.Helper()
	for _, name := range databases {
		w.equal("whether "+name+" has its data", fmt.Sprint(w.filled(name)), fmt.Sprint(want))
	}
}

// heldSteps lists those of a kind and of all that its resources own.
func (w consentWorld) heldSteps(kind string) []*apiv1.HeldStep {
	w.t.Helper()
	response, err := w.Client.ListApprovals(w.t.Context(), &apiv1.ListApprovalsRequest{Selector: &apiv1.Selector{Kind: kind}})
	w.check(err)
	return response.GetSteps()
}

func (w consentWorld) awaitHeld(kind string, count int) {
	w.t.Helper()
	w.eventually("the number of held steps", fmt.Sprint(count), func() string { return fmt.Sprint(len(w.heldSteps(kind))) })
}

func (w consentWorld) rollback() {
	const replaces = "deletionPolicy: Delete, replacePolicy: Replace, "
	w.apply(database("rolled", replaces+"forProvider: {encoding: SQL_ASCII}"), "--wait")
	w.apply(database("rolled", replaces+"forProvider: {encoding: UTF8}"), "--wait")
	w.apply(database("rolled", "deletionPolicy: Orphan, forProvider: {encoding: UTF8}"), "--wait")
	w.fill("rolled")

	w.mentions(w.refused("", "rollback", "database/rolled", "--to", "1"), "protected", "--delete-data")
	w.mentions(w.refused("", "rollback", "database/rolled", "--to", "1", "--dry-run"), "protected", "--delete-data")
	w.expectFilled(true, "rolled")

	w.run("rollback", "database/rolled", "--to", "1", "--delete-data", "--wait")
	w.expectFilled(false, "rolled")
	w.mentions(w.run("audit", "database/rolled"), "replace", "rollback to 1 of database/rolled by admin", "--delete-data")
}

// encodedBy returns a Widget with an encoding, and a Database that takes it from there.
func encodedBy(name, encoding string) (source, user string) {
	return widget(name, "forProvider: {data: {encoding: "+encoding+"}}"), database(name,
		"deletionPolicy: Delete, replacePolicy: Replace, forProvider: {encoding: {$from: widget/"+name+", path: status.atProvider.data.encoding}}")
}

func (w consentWorld) changedReference() {
	utf8, user := encodedBy("referring", "UTF8")
	ascii, _ := encodedBy("referring", "SQL_ASCII")
	w.apply(utf8+user, "--wait")
	w.fill("referring")

	_, warned, err := w.try(ascii, "apply", "-f", "-", "--dry-run")
	w.check(err)
	w.mentions(warned, "database/referring", "held for approval")
	w.apply(ascii)
	w.mentions(w.awaitSynced("database/referring", "AwaitingApproval"), "all the data in it", "apply of widget/referring by admin", "setpoint approve database/referring")
	w.apply(utf8)
	w.awaitSynced("database/referring", "ReconcileSuccess")
	w.awaitHeld("database", 0)
	w.expectFilled(true, "referring")

	// Consent for one value is none for the next.
	w.run("pause", "database/referring")
	w.mentions(w.refused(ascii, "apply", "-f", "-", "--delete-data", "--wait"), "database/referring is paused")
	latin, _ := encodedBy("referring", "LATIN1")
	w.mentions(w.refused(latin, "apply", "-f", "-", "--wait"), "database/referring is paused")
	w.run("resume", "database/referring")
	w.awaitSynced("database/referring", "AwaitingApproval")
	w.expectFilled(true, "referring")

	w.apply(ascii, "--delete-data", "--wait")
	w.run("wait", "--for=condition=Ready", "database/referring")
	w.equal("the encoding", w.server.sql("SELECT pg_encoding_to_char(encoding) FROM pg_database WHERE datname = 'referring'"), "SQL_ASCII")
}

func (w consentWorld) approvalIsExact() {
	utf8, user := encodedBy("exact", "UTF8")
	w.apply(utf8+user, "--wait")
	w.fill("exact")
	hold := func(encoding string) *apiv1.Approval {
		source, _ := encodedBy("exact", encoding)
		w.apply(source)
		w.eventually("whether the held step is for "+encoding, "true", func() string {
			steps := w.heldSteps("database")
			return fmt.Sprint(len(steps) == 1 && strings.Contains(steps[0].GetLoss(), encoding))
		})
		step := w.heldSteps("database")[0]
		return &apiv1.Approval{Ref: step.GetResource(), Id: step.GetId()}
	}
	approve := func(approval *apiv1.Approval) error {
		_, err := w.Client.Approve(w.t.Context(), &apiv1.ApproveRequest{Resources: []*apiv1.Approval{approval}})
		return err
	}
	shown := hold("LATIN1")
	w.mentions(w.run("status"), "held")
	current := hold("SQL_ASCII")
	if err := approve(shown); !errors.Is(err, client.ErrConflict) {
		w.t.Errorf("approving a step that has changed gave %v", err)
	}
	w.expectFilled(true, "exact")

	w.check(approve(current))
	w.run("wait", "--for=condition=Ready", "database/exact")
	w.expectFilled(false, "exact")
	w.mentions(w.run("audit", "database/exact"), "approved", "consent: approved by admin")
	if approve(current) == nil {
		w.t.Error("one step was approved twice")
	}
}

func (w consentWorld) overwrite() {
	blind := func(name string) string {
		return managed("sim.setpoint.dev/v1", "BlindSilo", name, "deletionPolicy: Delete, forProvider: {}")
	}
	w.mentions(w.refused(blind("approved"), "apply", "-f", "-", "--wait", "--delete-data"), "overwrite", "setpoint approve blindsilo/approved")
	w.apply(blind("approved"), "--delete-data")
	w.awaitHeld("blindsilo", 1)
	w.run("approve", "blindsilo/approved")
	w.run("wait", "--for=condition=Ready", "blindsilo/approved")
	w.apply(blind("adopting"), "--adopt", "--wait")
	w.mentions(w.run("audit", "blindsilo/adopting"), "overwrite", "--adopt")
}

func (w consentWorld) vanished() {
	w.apply(database("renamed", "forProvider: {}")+database("scratch", "ifMissing: Recreate, forProvider: {}"), "--wait")
	w.fill("renamed")
	w.server.sql("ALTER DATABASE renamed RENAME TO elsewhere")
	w.server.sql("DROP DATABASE scratch WITH (FORCE)")
	w.eventually("the scratch database", "1", w.server.asks("SELECT count(*) FROM pg_database WHERE datname = 'scratch'"))
	w.awaitSynced("database/renamed", "Missing")
	vitals, err := w.Client.GetStatus(w.t.Context(), &apiv1.GetStatusRequest{})
	w.check(err)
	w.equal("the missing resources", fmt.Sprint(vitals.GetMissingResources()), "1")
	w.equal("whether it was created again", fmt.Sprint(w.server.hasDatabase("renamed")), "false")

	w.server.sql("ALTER DATABASE elsewhere RENAME TO renamed")
	w.awaitSynced("database/renamed", "ReconcileSuccess")
	w.expectFilled(true, "renamed")
}

func (w consentWorld) replacedContainer() {
	manifests := func(encoding string) string {
		return database("container", "replacePolicy: Replace, forProvider: {encoding: "+encoding+"}") +
			managed("postgres.setpoint.dev/v1", "Schema", "inner", "forProvider: {database: {$from: database/container, path: status.atProvider.name}}")
	}
	const schemas = "SELECT count(*) FROM pg_namespace WHERE nspname = 'inner'"
	w.apply(manifests("UTF8"), "--wait")
	w.apply(manifests("SQL_ASCII"), "--wait", "--delete-data")
	w.eventually("the schema", "1", func() string { return query(w.t, w.server.URL("container"), schemas) })
	w.run("wait", "--for=condition=Ready", "schema/inner")

	query(w.t, w.server.URL("container"), `DROP SCHEMA "inner"`)
	w.awaitSynced("schema/inner", "Missing")
	w.equal("the schema that was dropped by hand", query(w.t, w.server.URL("container"), schemas), "0")
	w.run("delete", "schema/inner", "--abandon")
}

func (w consentWorld) namedContainer() {
	named := func(encoding string) string {
		return database("named", "deletionPolicy: Delete, replacePolicy: Replace, forProvider: {encoding: "+encoding+"}")
	}
	w.apply(named("UTF8")+database("unnamed", "deletionPolicy: Delete, forProvider: {}"), "--wait")
	w.apply(managed("postgres.setpoint.dev/v1", "Schema", "kept", "deletionPolicy: Orphan, forProvider: {database: named}"), "--wait")
	w.fill("named")

	w.mentions(w.refused("", "delete", "database/named"), "schema/kept", "inside")
	w.mentions(w.refused(named("SQL_ASCII"), "apply", "-f", "-"), "schema/kept", "inside")
	w.expectFilled(true, "named")
	w.run("delete", "database/unnamed")
	w.run("delete", "schema/kept")
	w.run("delete", "database/named")
	w.expectFilled(false, "named")
}

func TestARebindListsWhatIsAbsentAndCreatesNoEmptyDatabase(t *testing.T) {
	t.Parallel()
	w, _ := postgresWorld(t)
	w.apply(database("orders", "forProvider: {}"), "--wait")
	other := newTarget(t)
	w.apply(other.config("default", managerPassword))
	w.awaitSynced("database/orders", "TargetChanged")

	stdout, stderr, err := w.try("", "resolve", "providerconfig.postgres/default", "--rebind")
	w.check(err)
	w.mentions(stdout+stderr, "absent", "orders")
	w.awaitSynced("database/orders", "Missing")
	if other.hasDatabase("orders") {
		t.Error("an empty database took the place of one that the new server lacks")
	}
}
