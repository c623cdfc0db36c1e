package consent_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

// consentSuite has the providers postgres, compose and sim. Its tests share them, so each uses its own names.
type consentSuite struct {
	*e2e.Setpoint
	server *e2e.Postgres
}

func TestConsent(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.AddProvider("compose")
	sp.AddProvider("sim")
	for _, c := range []struct {
		name string
		test func(consentSuite)
	}{
		{"a rollback takes no consent from the old spec", consentSuite.rollback},
		{"a changed reference needs the consent of its request", consentSuite.changedReference},
		{"an approval is for the step that was shown", consentSuite.approvalIsExact},
		{"an overwrite takes an adoption or an approval", consentSuite.overwrite},
		{"a vanished database is not replaced by an empty one", consentSuite.vanished},
		{"a schema comes back with its replaced database", consentSuite.replacedContainer},
		{"a kept schema keeps the database that it names", consentSuite.namedContainer},
		{"undoing a held edit of a nested composite works at once", consentSuite.nestedUndo},
		{"a definition's edit drops no database", consentSuite.definitionEdit},
		{"a renamed child is moved", consentSuite.renamedChild},
		{"a parent's edit drops no database", consentSuite.parentEdit},
		{"an approval is for one drop by one parent", consentSuite.outdatedApproval},
		{"a delete goes on once its contents are no longer kept", consentSuite.releasedContents},
		{"consent reaches nested children", consentSuite.nested},
		{"a definition's edit is limited", consentSuite.limitedDefinition},
		{"a prune is limited", consentSuite.limitedPrune},
		{"who may approve", consentSuite.whoMayApprove},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.test(consentSuite{sp.Subtest(t), server})
		})
	}
}

// fill stores a row in a database. The method filled reports whether it is still there.
func (sp consentSuite) fill(database string) {
	sp.T.Helper()
	e2e.Query(sp.T, sp.server.URL(database), "CREATE TABLE precious AS SELECT 1")
}

func (sp consentSuite) filled(database string) bool {
	sp.T.Helper()
	return sp.server.HasDatabase(database) &&
		e2e.Query(sp.T, sp.server.URL(database), "SELECT to_regclass('precious')") == "precious"
}

func (sp consentSuite) expectFilled(want bool, databases ...string) {
	sp.T.Helper()
	for _, name := range databases {
		sp.Equal("whether "+name+" has its data", fmt.Sprint(sp.filled(name)), fmt.Sprint(want))
	}
}

// heldSteps lists the held steps of a kind's resources and of all their descendants.
func (sp consentSuite) heldSteps(kind string) []*apiv1.HeldStep {
	sp.T.Helper()
	response, err := sp.Client.ListApprovals(sp.T.Context(),
		&apiv1.ListApprovalsRequest{Selector: &apiv1.Selector{Kind: kind}})
	sp.Must(err)
	return response.GetSteps()
}

func (sp consentSuite) awaitHeld(kind string, count int) {
	sp.T.Helper()
	sp.Eventually("the number of held steps", fmt.Sprint(count),
		func() string { return fmt.Sprint(len(sp.heldSteps(kind))) })
}

func (sp consentSuite) rollback() {
	const replaces = "deletionPolicy: Delete, replacePolicy: Replace, "
	sp.Apply(e2e.Database("rolled", replaces+"forProvider: {encoding: SQL_ASCII}"), "--wait")
	sp.Apply(e2e.Database("rolled", replaces+"forProvider: {encoding: UTF8}"), "--wait")
	sp.Apply(e2e.Database("rolled", "deletionPolicy: Orphan, forProvider: {encoding: UTF8}"), "--wait")
	sp.fill("rolled")

	sp.Mentions(sp.RunFailing("", "rollback", "database/rolled", "--to", "1"), "protected", "--delete-data")
	sp.Mentions(sp.RunFailing("", "rollback", "database/rolled", "--to", "1", "--dry-run"), "protected", "--delete-data")
	sp.expectFilled(true, "rolled")

	sp.Run("rollback", "database/rolled", "--to", "1", "--delete-data", "--wait")
	sp.expectFilled(false, "rolled")
	sp.Mentions(sp.Run("audit", "database/rolled"), "replace",
		"rollback to 1 of database/rolled by admin", "--delete-data")
}

// encodedBy returns a Widget with an encoding, and a Database that takes it from there.
func encodedBy(name, encoding string) (source, user string) {
	return e2e.Widget(name, "forProvider: {data: {encoding: "+encoding+"}}"), e2e.Database(name,
		"deletionPolicy: Delete, replacePolicy: Replace, forProvider: {encoding: {$from: widget/"+
			name+", path: status.atProvider.data.encoding}}")
}

func (sp consentSuite) changedReference() {
	utf8, user := encodedBy("referring", "UTF8")
	ascii, _ := encodedBy("referring", "SQL_ASCII")
	sp.Apply(utf8+user, "--wait")
	sp.fill("referring")

	_, warned, err := sp.Try(ascii, "apply", "-f", "-", "--dry-run")
	sp.Must(err)
	sp.Mentions(warned, "database/referring", "held for approval")
	sp.Apply(ascii)
	sp.Mentions(sp.AwaitSynced("database/referring", "AwaitingApproval"), "all the data in it",
		"apply of widget/referring by admin", "setpoint approve database/referring")
	sp.Apply(utf8)
	sp.AwaitSynced("database/referring", "ReconcileSuccess")
	sp.awaitHeld("database", 0)
	sp.expectFilled(true, "referring")

	// Consent for one value does not carry over to the next.
	sp.Run("pause", "database/referring")
	sp.Mentions(sp.RunFailing(ascii, "apply", "-f", "-", "--delete-data", "--wait"), "database/referring is paused")
	latin, _ := encodedBy("referring", "LATIN1")
	sp.Mentions(sp.RunFailing(latin, "apply", "-f", "-", "--wait"), "database/referring is paused")
	sp.Run("resume", "database/referring")
	sp.AwaitSynced("database/referring", "AwaitingApproval")
	sp.expectFilled(true, "referring")

	sp.Apply(ascii, "--delete-data", "--wait")
	sp.Run("wait", "--for=condition=Ready", "database/referring")
	sp.Equal("the encoding",
		sp.server.SQL("SELECT pg_encoding_to_char(encoding) FROM pg_database WHERE datname = 'referring'"), "SQL_ASCII")
}

func (sp consentSuite) approvalIsExact() {
	utf8, user := encodedBy("exact", "UTF8")
	sp.Apply(utf8+user, "--wait")
	sp.fill("exact")
	hold := func(encoding string) *apiv1.Approval {
		source, _ := encodedBy("exact", encoding)
		sp.Apply(source)
		sp.Eventually("whether the held step is for "+encoding, "true", func() string {
			steps := sp.heldSteps("database")
			return fmt.Sprint(len(steps) == 1 && strings.Contains(steps[0].GetLoss(), encoding))
		})
		step := sp.heldSteps("database")[0]
		return &apiv1.Approval{Ref: step.GetResource(), Id: step.GetId()}
	}
	approve := func(approval *apiv1.Approval) error {
		_, err := sp.Client.Approve(sp.T.Context(), &apiv1.ApproveRequest{Resources: []*apiv1.Approval{approval}})
		return err
	}
	shown := hold("LATIN1")
	sp.Mentions(sp.Run("status"), "held")
	current := hold("SQL_ASCII")
	if err := approve(shown); !errors.Is(err, client.ErrConflict) {
		sp.T.Errorf("approving a step that has changed gave %v", err)
	}
	sp.expectFilled(true, "exact")

	sp.Must(approve(current))
	sp.Run("wait", "--for=condition=Ready", "database/exact")
	sp.expectFilled(false, "exact")
	sp.Mentions(sp.Run("audit", "database/exact"), "approved", "consent: approved by admin")
	if approve(current) == nil {
		sp.T.Error("one step was approved twice")
	}
}

func (sp consentSuite) overwrite() {
	blind := func(name string) string {
		return e2e.Manifest("sim.setpoint.dev/v1", "BlindSilo", name, "deletionPolicy: Delete, forProvider: {}")
	}
	sp.Mentions(sp.RunFailing(blind("approved"), "apply", "-f", "-", "--wait", "--delete-data"),
		"overwrite", "setpoint approve blindsilo/approved")
	sp.Apply(blind("approved"), "--delete-data")
	sp.awaitHeld("blindsilo", 1)
	sp.Run("approve", "blindsilo/approved")
	sp.Run("wait", "--for=condition=Ready", "blindsilo/approved")
	sp.Apply(blind("adopting"), "--adopt", "--wait")
	sp.Mentions(sp.Run("audit", "blindsilo/adopting"), "overwrite", "--adopt")
}

func (sp consentSuite) vanished() {
	sp.Apply(e2e.Database("renamed", "forProvider: {}")+
		e2e.Database("scratch", "ifMissing: Recreate, forProvider: {}"), "--wait")
	sp.fill("renamed")
	sp.server.SQL("ALTER DATABASE renamed RENAME TO elsewhere")
	sp.server.SQL("DROP DATABASE scratch WITH (FORCE)")
	sp.Eventually("the scratch database", "1",
		sp.server.Asking("SELECT count(*) FROM pg_database WHERE datname = 'scratch'"))
	sp.AwaitSynced("database/renamed", "Missing")
	systemStatus, err := sp.Client.GetStatus(sp.T.Context(), &apiv1.GetStatusRequest{})
	sp.Must(err)
	sp.Equal("the missing resources", fmt.Sprint(systemStatus.GetMissingResources()), "1")
	sp.Equal("whether it was created again", fmt.Sprint(sp.server.HasDatabase("renamed")), "false")

	sp.server.SQL("ALTER DATABASE elsewhere RENAME TO renamed")
	sp.AwaitSynced("database/renamed", "ReconcileSuccess")
	sp.expectFilled(true, "renamed")
}

func (sp consentSuite) replacedContainer() {
	manifests := func(encoding string) string {
		return e2e.Database("container", "replacePolicy: Replace, forProvider: {encoding: "+encoding+"}") +
			e2e.Manifest("postgres.setpoint.dev/v1", "Schema", "inner",
				"forProvider: {database: {$from: database/container, path: status.atProvider.name}}")
	}
	const schemas = "SELECT count(*) FROM pg_namespace WHERE nspname = 'inner'"
	sp.Apply(manifests("UTF8"), "--wait")
	sp.Apply(manifests("SQL_ASCII"), "--wait", "--delete-data")
	sp.Eventually("the schema", "1", func() string { return e2e.Query(sp.T, sp.server.URL("container"), schemas) })
	sp.Run("wait", "--for=condition=Ready", "schema/inner")

	e2e.Query(sp.T, sp.server.URL("container"), `DROP SCHEMA "inner"`)
	sp.AwaitSynced("schema/inner", "Missing")
	sp.Equal("the schema that was dropped by hand", e2e.Query(sp.T, sp.server.URL("container"), schemas), "0")
	sp.Run("delete", "schema/inner", "--abandon")
}

func (sp consentSuite) namedContainer() {
	named := func(encoding string) string {
		return e2e.Database("named", "deletionPolicy: Delete, replacePolicy: Replace, forProvider: {encoding: "+encoding+"}")
	}
	sp.Apply(named("UTF8")+e2e.Database("unnamed", "deletionPolicy: Delete, forProvider: {}"), "--wait")
	sp.Apply(e2e.Manifest("postgres.setpoint.dev/v1", "Schema", "kept",
		"deletionPolicy: Orphan, forProvider: {database: named}"), "--wait")
	sp.fill("named")

	sp.Mentions(sp.RunFailing("", "delete", "database/named"), "schema/kept", "inside")
	sp.Mentions(sp.RunFailing(named("SQL_ASCII"), "apply", "-f", "-"), "schema/kept", "inside")
	sp.expectFilled(true, "named")
	sp.Run("delete", "database/unnamed")
	sp.Run("delete", "schema/kept")
	sp.Run("delete", "database/named")
	sp.expectFilled(false, "named")
}

func TestARebindListsWhatIsAbsentAndCreatesNoEmptyDatabase(t *testing.T) {
	t.Parallel()
	sp, _ := e2e.StartWithPostgres(t)
	sp.Apply(e2e.Database("orders", "forProvider: {}"), "--wait")
	other := e2e.NewPostgres(t)
	sp.Apply(other.Config("default", e2e.ManagerPassword))
	sp.AwaitSynced("database/orders", "TargetChanged")

	stdout, stderr, err := sp.Try("", "resolve", "providerconfig.postgres/default", "--rebind")
	sp.Must(err)
	sp.Mentions(stdout+stderr, "absent", "orders")
	sp.AwaitSynced("database/orders", "Missing")
	if other.HasDatabase("orders") {
		t.Error("an empty database took the place of one that the new server lacks")
	}
}
