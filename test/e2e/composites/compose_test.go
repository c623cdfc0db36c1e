package composites_test

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

const appDatabaseExample = "../../../examples/app-database.yaml"

// composeSuite has the providers that the example AppDatabase needs.
type composeSuite struct {
	*e2e.Setpoint
	postgres *e2e.Postgres
	nats     *e2e.NATSTarget
}

func TestCompositions(t *testing.T) {
	t.Parallel()
	sp, postgres := e2e.StartWithPostgres(t)
	shared := composeSuite{sp, postgres, e2e.NewNATSTarget(sp)}
	sp.AddProvider("nats")
	sp.AddProvider("compose")
	sp.Apply(shared.nats.Config())

	for _, c := range []struct {
		name string
		test func(composeSuite)
	}{
		{"only its own login reaches an AppDatabase", composeSuite.appDatabasesAreApart},
		{"thirty teams share two servers", composeSuite.teamsShareConfigs},
		{"an AppDatabase adopts nothing", composeSuite.appDatabaseAdoptsNothing},
		{"the data of an AppDatabase is protected", composeSuite.appDatabaseIsProtected},
		{"a URL has the password that is in force", composeSuite.urlHasThePasswordInForce},
		{"a definition is planned, applied, broken and deleted", composeSuite.definitionChanges},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.test(composeSuite{sp.Subtest(t), postgres, shared.nats})
		})
	}
}

func appDatabase(name, spec string) string {
	return e2e.Manifest("example.com/v1", "AppDatabase", name, spec)
}

// login returns the values of a Secret.
func (sp composeSuite) login(namespace, name string) map[string]string {
	sp.T.Helper()
	response, err := sp.Client.Get(sp.T.Context(),
		&apiv1.GetRequest{Ref: &apiv1.ResourceRef{Kind: "secret", Namespace: namespace, Name: name}, Reveal: true})
	sp.Must(err)
	return response.GetResource().GetStringData()
}

// psql runs a statement using only a connection URL.
func (sp composeSuite) psql(url, statement string) string {
	cmd := exec.CommandContext(sp.T.Context(), filepath.Join(sp.postgres.BinDir(), "psql"), "-XAtwqc", statement, url)
	cmd.Env = append(stack.Environ(), "PGCLIENTENCODING=UTF8")
	out, _ := cmd.CombinedOutput() // A failure shows in the output.
	return strings.TrimSpace(string(out))
}

// externalResources reports whether a role, a database and a stream with the name exist.
func (sp composeSuite) externalResources(name string) string {
	sp.T.Helper()
	_, err := sp.nats.Stream(sp.T.Context(), name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		sp.Must(err)
	}
	return fmt.Sprintf("role %t, database %t, stream %t", sp.postgres.HasRole(name),
		sp.postgres.HasDatabase(name), err == nil)
}

const (
	allExist  = "role true, database true, stream true"
	noneExist = "role false, database false, stream false"
)

func (sp composeSuite) appDatabasesAreApart() {
	sp.Run("apply", "-f", appDatabaseExample, "--wait")
	first := sp.login("default", "storefront")
	sp.Equal("the name", first["database"], "app_default_storefront_19cd338a166df1969134")
	sp.Equal("the stream's age limit", sp.nats.StreamConfig(first["database"]).MaxAge.String(), "24h0m0s")
	sp.Mentions(sp.Run("get", "appdatabases"), "DATABASE", first["database"])

	long := strings.Repeat("long.", 15)
	names := map[string][]string{"a-b": {"c"}, "a": {"b-c", "c", long + "1", long + "2"}}
	manifests := map[string]string{}
	for namespace := range names {
		for _, name := range names[namespace] {
			manifests[namespace] += appDatabase(name, "deletionPolicy: Delete")
		}
		sp.Apply(sp.postgres.Config("default", e2e.ManagerPassword)+sp.nats.Config()+manifests[namespace], "-n", namespace)
	}
	var made []string
	for namespace := range names {
		sp.Apply(manifests[namespace], "-n", namespace, "--wait")
		for _, name := range names[namespace] {
			login := sp.login(namespace, name)
			own := login["database"]
			made = append(made, own)
			sp.Equal("the session", sp.psql(login["url"], "CREATE TABLE mine (); SELECT current_user, current_database()"),
				own+"|"+own)
			sp.Mentions(sp.postgres.Psql(login, first["database"]), "permission denied for database")
			sp.Mentions(sp.postgres.Psql(first, own), "permission denied for database")
			ack, err := sp.nats.Publish(sp.T.Context(), own+".created", nil)
			sp.Must(err)
			sp.Equal("the message", fmt.Sprint(ack.Stream, " ", ack.Sequence), own+" 1")
		}
	}
	for namespace := range names {
		sp.RunWithInput(manifests[namespace], "delete", "-f", "-", "-n", namespace)
	}
	for _, name := range made {
		sp.Equal("what is left of "+name, sp.externalResources(name), noneExist)
	}
}

func (sp composeSuite) appDatabaseAdoptsNothing() {
	sp.Run("apply", "-f", appDatabaseExample, "--wait")
	// A new AppDatabase does not own what an earlier one of the same name has orphaned.
	sp.Apply(appDatabase("left", "deletionPolicy: Orphan"), "--wait")
	login := sp.login("default", "left")
	name := login["database"]
	sp.Run("delete", "appdatabase/left")
	sp.Equal("what is left", sp.externalResources(name), allExist)
	sp.Mentions(sp.postgres.Psql(sp.login("default", "storefront"), name), "permission denied for database")

	manifest := appDatabase("left", "deletionPolicy: Delete, connectionLimit: 1")
	sp.Apply(manifest)
	sp.AwaitStatus("appdatabase/left", "role/left is not ready", "was not created for this resource")
	sp.AwaitSynced("role/left", "AlreadyExists")
	sp.AwaitSynced("stream/left", "AlreadyExists")
	sp.Run("delete", "appdatabase/left")
	sp.Equal("the external resources that someone else owns", sp.externalResources(name), allExist)
	sp.Equal("the stranger's login",
		sp.psql(login["url"], "SELECT rolconnlimit FROM pg_roles WHERE rolname = current_user"), "20")

	// Now only the database conflicts, and its owner has opened it to everyone.
	sp.postgres.SQL("ALTER DATABASE " + name + " OWNER TO manager")
	sp.postgres.SQL("DROP ROLE " + name + "; GRANT CONNECT, TEMPORARY ON DATABASE " + name + " TO PUBLIC")
	sp.Apply(manifest)
	sp.AwaitStatus("appdatabase/left", "database/left is not ready", "was not created for this resource")
	_, _, _ = sp.Try("", "reconcile", "grant/left") // It fails if the pass waits, as it should.
	sp.AwaitSynced("grant/left", "WaitingForDependency")
	sp.Run("delete", "appdatabase/left")
	sp.Equal("PUBLIC's right",
		sp.postgres.SQL("SELECT has_database_privilege('public', "+e2e.SQLLiteral(name)+", 'CONNECT')"), "t")
}

func (sp composeSuite) appDatabaseIsProtected() {
	sp.Run("apply", "-f", appDatabaseExample, "--wait")
	name := sp.login("default", "storefront")["database"]
	sp.Mentions(sp.RunFailing("", "delete", "appdatabase/storefront"), "--delete-data")
	sp.Mentions(sp.RunFailing("", "delete", "-f", appDatabaseExample), "--delete-data")
	sp.Equal("what is there", sp.externalResources(name), allExist)
	sp.Run("delete", "-f", appDatabaseExample, "--delete-data")
	sp.Equal("what is left", sp.externalResources(name), noneExist)
	sp.Mentions(sp.RunFailing("", "get", "secret/storefront"), "not found")
}

func (sp composeSuite) urlHasThePasswordInForce() {
	const name = "a b/c?d@é"
	manifests := func(password, policies string) string {
		return e2e.Secret("odd-password", password) + e2e.Role(e2e.WithExternalName("odd", name),
			fmt.Sprintf(`managementPolicies: [%s], writeConnectionSecretToRef: {name: odd},
  forProvider: {login: true, connectionDatabase: %q, password: {$from: secret/odd-password, key: password}}`,
				policies, name))
	}
	sp.postgres.SQL(`CREATE DATABASE "` + name + `"`)
	sp.Apply(manifests(`p@ss:/?#%41 +&=$,;'"\[é]`, `"*"`), "--wait")
	url := sp.login("default", "odd")["url"]
	sp.Equal("the session", sp.psql(url, "SELECT current_user, current_database()"), name+"|"+name)

	sp.Apply(manifests("never/set @ll", "Observe, Create, Delete"))
	sp.Run("reconcile", "role/odd")
	sp.Equal("the URL while the new password may not be set", sp.login("default", "odd")["url"], url)
}

// tenantDefinition passes values between its children with expressions and no $from, so that only the expressions can
// determine their order.
func tenantDefinition(limit string) string {
	return `
apiVersion: setpoint.dev/v1
kind: KindDefinition
metadata: {name: tenants.example.com}
spec:
  apiVersion: example.com/v1
  kind: Tenant
  schema: {type: object, properties: {share: {type: integer, default: 2},
    serial: {type: integer}, note: {type: string}}}
  children: [{apiVersion: postgres.setpoint.dev/v1, kind: Role}, {apiVersion: postgres.setpoint.dev/v1, kind: Database}]
  related: [{apiVersion: postgres.setpoint.dev/v1, kind: Role}]
  controller:
    provider: compose
    config:
      resources:
        - id: data
          template:
            apiVersion: postgres.setpoint.dev/v1
            kind: Database
            metadata: {name: "${owner.status.atProvider.name}-data"}
            spec: {deletionPolicy: Delete, forProvider: {owner: "${owner.status.atProvider.name}"}}
        - id: owner
          template:
            apiVersion: postgres.setpoint.dev/v1
            kind: Role
            metadata: {name: "${self.metadata.name}"}
            spec: {forProvider: {connectionLimit: "` + limit + `"}}
        - id: quota
          read: {apiVersion: postgres.setpoint.dev/v1, kind: Role, name: quota}
      status: {serial: "${self.spec.serial}", note: "${self.spec.note}"}
`
}

func (sp composeSuite) definitionChanges() {
	const (
		quota = "quota.status.atProvider.connectionLimit"
		place = "spec.controller.config.resources[1].template.spec.forProvider.connectionLimit: "
	)
	limit := sp.postgres.Asking("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'acme'")
	tenant := func(spec string) string { return e2e.Manifest("example.com/v1", "Tenant", "acme", spec) }
	sp.Apply(tenantDefinition("${"+quota+" / self.spec.share}") + tenant(`serial: 9007199254740993, note: "${1 + 1}"`))
	sp.AwaitStatus("tenant/acme", "role/quota does not exist")
	sp.Apply(e2e.Role("quota", "forProvider: {connectionLimit: 20}"))
	sp.Run("wait", "--for=condition=Ready", "tenant/acme")
	sp.Equal("the limit", limit(), "10")
	sp.Mentions(sp.Get("tenant/acme").GetStatus(), `"serial":9007199254740993`, `"note":"${1 + 1}"`)

	changed := tenantDefinition("${" + quota + " / self.spec.share + 1}")
	sp.Mentions(sp.RunWithInput(changed, "plan", "-f", "-"),
		"role.postgres.setpoint.dev/acme", "connectionLimit: 10 -> 11")
	sp.Equal("the limit after a plan", limit(), "10")
	sp.Apply(changed)
	sp.Eventually("the limit", "11", limit)
	sp.Apply(e2e.Role("quota", "forProvider: {connectionLimit: 40}"))
	sp.Eventually("the limit", "21", limit)
	sp.Run("wait", "--for=condition=Ready", "tenant/acme", "role/acme", "database/acme-data")

	children := func() string {
		return fmt.Sprint(sp.Get("role/acme").GetMetadata().GetGeneration(),
			sp.Get("database/acme-data").GetMetadata().GetGeneration())
	}
	before := children()
	broken := tenantDefinition("${self.spec.shaer}")
	stdout, stderr, _ := sp.Try(broken, "plan", "-f", "-")
	sp.Mentions(stdout+stderr, place+"self.spec has no field shaer", "column 10 of ${self.spec.shaer}")
	sp.Apply(broken)
	sp.Mentions(sp.AwaitSynced("kinddefinition/tenants.example.com", "ReconcileError"),
		place+"self.spec has no field shaer")
	sp.Apply(tenant("share: 0"))
	sp.Mentions(sp.AwaitSynced("tenant/acme", "ReconcileError"), place)
	sp.Apply(changed)
	sp.AwaitStatus("tenant/acme", place+"division by zero")
	sp.Equal("the generations of the children", children(), before)

	sp.Run("delete", "tenant/acme")
	var verbs []string
	for _, statement := range sp.postgres.Statements() {
		if words := strings.Fields(statement); strings.Contains(statement, `"acme`) &&
			(words[0] == "CREATE" || words[0] == "DROP") {
			verbs = append(verbs, words[0]+" "+words[1])
		}
	}
	sp.Equal("the order", strings.Join(verbs, ", "), "CREATE ROLE, CREATE DATABASE, DROP DATABASE, DROP ROLE")
	if !sp.postgres.HasRole("quota") {
		sp.T.Error("the role that was only read has gone")
	}
}

func TestALabelOfAParentReachesItsChildWithoutAPoll(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t, "SETPOINT_POLL=1h")
	sp.AddProvider("compose")
	const widget = "apiVersion: sim.setpoint.dev/v1, kind: Widget"
	sp.Apply(e2e.ComposedOf("Labelled", "{"+widget+"}", `{id: it, template: {`+widget+`, metadata: {name: part},
    spec: {forProvider: {data: {tier: "${self.metadata.?labels.?tier.orValue('none')}"}}}}}`)+
		e2e.InstanceOf("Labelled", "whole", ""), "--wait")
	sp.Run("label", "labelled/whole", "tier=large")
	sp.Eventually("the tier", "large", func() string { return sp.Field("widget/part", ".status.atProvider.data.tier") })
}
