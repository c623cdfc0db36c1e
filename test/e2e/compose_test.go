package e2e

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
)

const appDatabaseExample = "../../examples/app-database.yaml"

// composeWorld has the providers that the example AppDatabase needs.
type composeWorld struct {
	*world
	postgres *target
	nats     *natsTarget
}

func TestCompositions(t *testing.T) {
	t.Parallel()
	w, postgres := postgresWorld(t)
	shared := composeWorld{w, postgres, newNATSTarget(w)}
	w.startProvider("nats")
	w.startProvider("compose")
	w.apply(shared.nats.config())

	for _, c := range []struct {
		name string
		test func(composeWorld)
	}{
		{"only its own login reaches an AppDatabase", composeWorld.appDatabasesAreApart},
		{"thirty teams share two servers", composeWorld.teamsShareConfigs},
		{"an AppDatabase adopts nothing", composeWorld.appDatabaseAdoptsNothing},
		{"the data of an AppDatabase is protected", composeWorld.appDatabaseIsProtected},
		{"a URL has the password that is in force", composeWorld.urlHasThePasswordInForce},
		{"a definition is planned, applied, broken and deleted", composeWorld.definitionChanges},
	} {
		t.Run(c.name, func(t *testing.T) {
			own := *w
			own.t = t
			c.test(composeWorld{&own, postgres, shared.nats})
		})
	}
}

func appDatabase(name, spec string) string {
	return managed("example.com/v1", "AppDatabase", name, spec)
}

// awaitStatus waits until the status of a resource mentions all the words.
func (w composeWorld) awaitStatus(name string, words ...string) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("the status of %s, searched for %q,", name, words), "found", func() string {
		if status := w.get(name).GetStatus(); !containsAll(status, words...) {
			return status
		}
		return "found"
	})
}

// login returns the values of a Secret.
func (w composeWorld) login(namespace, name string) map[string]string {
	w.t.Helper()
	response, err := w.Client.Get(w.t.Context(), &apiv1.GetRequest{Ref: &apiv1.ResourceRef{Kind: "secret", Namespace: namespace, Name: name}, Reveal: true})
	w.check(err)
	return response.GetResource().GetStringData()
}

// psql runs a statement with nothing but a URL to go by.
func (w composeWorld) psql(url, statement string) string {
	cmd := exec.CommandContext(w.t.Context(), filepath.Join(w.postgres.BinDir(), "psql"), "-XAtwqc", statement, url)
	cmd.Env = append(stack.Environ(), "PGCLIENTENCODING=UTF8")
	out, _ := cmd.CombinedOutput() // A failure shows in the output.
	return strings.TrimSpace(string(out))
}

// things says what has a name in the two servers.
func (w composeWorld) things(name string) string {
	w.t.Helper()
	_, err := w.nats.Stream(w.t.Context(), name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		w.check(err)
	}
	return fmt.Sprintf("role %t, database %t, stream %t", w.postgres.hasRole(name), w.postgres.hasDatabase(name), err == nil)
}

const (
	allThings = "role true, database true, stream true"
	noThings  = "role false, database false, stream false"
)

func (w composeWorld) appDatabasesAreApart() {
	w.run("apply", "-f", appDatabaseExample, "--wait")
	first := w.login("default", "storefront")
	w.equal("the name", first["database"], "app_default_storefront_19cd338a166df1969134")
	w.equal("the stream's age limit", w.nats.streamConfig(first["database"]).MaxAge.String(), "24h0m0s")
	w.mentions(w.run("get", "appdatabases"), "DATABASE", first["database"])

	long := strings.Repeat("long.", 15)
	names := map[string][]string{"a-b": {"c"}, "a": {"b-c", "c", long + "1", long + "2"}}
	manifests := map[string]string{}
	for namespace := range names {
		for _, name := range names[namespace] {
			manifests[namespace] += appDatabase(name, "deletionPolicy: Delete")
		}
		w.apply(w.postgres.config("default", managerPassword)+w.nats.config()+manifests[namespace], "-n", namespace)
	}
	var made []string
	for namespace := range names {
		w.apply(manifests[namespace], "-n", namespace, "--wait")
		for _, name := range names[namespace] {
			login := w.login(namespace, name)
			own := login["database"]
			made = append(made, own)
			w.equal("the session", w.psql(login["url"], "CREATE TABLE mine (); SELECT current_user, current_database()"), own+"|"+own)
			w.mentions(w.postgres.psql(login, first["database"]), "permission denied for database")
			w.mentions(w.postgres.psql(first, own), "permission denied for database")
			ack, err := w.nats.Publish(w.t.Context(), own+".created", nil)
			w.check(err)
			w.equal("the message", fmt.Sprint(ack.Stream, " ", ack.Sequence), own+" 1")
		}
	}
	for namespace := range names {
		w.feed(manifests[namespace], "delete", "-f", "-", "-n", namespace)
	}
	for _, name := range made {
		w.equal("what is left of "+name, w.things(name), noThings)
	}
}

func (w composeWorld) appDatabaseAdoptsNothing() {
	w.run("apply", "-f", appDatabaseExample, "--wait")
	// What an AppDatabase has left behind is a stranger's to the next one of that name.
	w.apply(appDatabase("left", "deletionPolicy: Orphan"), "--wait")
	login := w.login("default", "left")
	name := login["database"]
	w.run("delete", "appdatabase/left")
	w.equal("what is left", w.things(name), allThings)
	w.mentions(w.postgres.psql(w.login("default", "storefront"), name), "permission denied for database")

	manifest := appDatabase("left", "deletionPolicy: Delete, connectionLimit: 1")
	w.apply(manifest)
	w.awaitStatus("appdatabase/left", "role/left is not ready", "was not created for this resource")
	w.awaitSynced("role/left", "AlreadyExists")
	w.awaitSynced("stream/left", "AlreadyExists")
	w.run("delete", "appdatabase/left")
	w.equal("the stranger's things", w.things(name), allThings)
	w.equal("the stranger's login", w.psql(login["url"], "SELECT rolconnlimit FROM pg_roles WHERE rolname = current_user"), "20")

	// Only the database is in the way now, and everyone is meant to reach it.
	w.postgres.sql("ALTER DATABASE " + name + " OWNER TO manager")
	w.postgres.sql("DROP ROLE " + name + "; GRANT CONNECT, TEMPORARY ON DATABASE " + name + " TO PUBLIC")
	w.apply(manifest)
	w.awaitStatus("appdatabase/left", "database/left is not ready", "was not created for this resource")
	_, _, _ = w.try("", "reconcile", "grant/left") // It fails if the pass waits, as it should.
	w.awaitSynced("grant/left", "WaitingForDependency")
	w.run("delete", "appdatabase/left")
	w.equal("PUBLIC's right", w.postgres.sql("SELECT has_database_privilege('public', "+literal(name)+", 'CONNECT')"), "t")
}

func (w composeWorld) appDatabaseIsProtected() {
	w.run("apply", "-f", appDatabaseExample, "--wait")
	name := w.login("default", "storefront")["database"]
	w.mentions(w.refused("", "delete", "appdatabase/storefront"), "--delete-data")
	w.mentions(w.refused("", "delete", "-f", appDatabaseExample), "--delete-data")
	w.equal("what is there", w.things(name), allThings)
	w.run("delete", "-f", appDatabaseExample, "--delete-data")
	w.equal("what is left", w.things(name), noThings)
	w.mentions(w.refused("", "get", "secret/storefront"), "not found")
}

func (w composeWorld) urlHasThePasswordInForce() {
	const name = "a b/c?d@é"
	manifests := func(password, policies string) string {
		return secret("odd-password", password) + role(named("odd", name), fmt.Sprintf(`managementPolicies: [%s], writeConnectionSecretToRef: {name: odd},
  forProvider: {login: true, connectionDatabase: %q, password: {$from: secret/odd-password, key: password}}`, policies, name))
	}
	w.postgres.sql(`CREATE DATABASE "` + name + `"`)
	w.apply(manifests(`p@ss:/?#%41 +&=$,;'"\[é]`, `"*"`), "--wait")
	url := w.login("default", "odd")["url"]
	w.equal("the session", w.psql(url, "SELECT current_user, current_database()"), name+"|"+name)

	w.apply(manifests("never/set @ll", "Observe, Create, Delete"))
	w.run("reconcile", "role/odd")
	w.equal("the URL while the new password may not be set", w.login("default", "odd")["url"], url)
}

// tenantDefinition passes values between its children with expressions, and never with a
// reference, so that they alone can order them.
func tenantDefinition(limit string) string {
	return `
apiVersion: setpoint.dev/v1
kind: KindDefinition
metadata: {name: tenants.example.com}
spec:
  apiVersion: example.com/v1
  kind: Tenant
  schema: {type: object, properties: {share: {type: integer, default: 2}, serial: {type: integer}, note: {type: string}}}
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

func (w composeWorld) definitionChanges() {
	const (
		quota = "quota.status.atProvider.connectionLimit"
		place = "spec.controller.config.resources[1].template.spec.forProvider.connectionLimit: "
	)
	limit := w.postgres.asks("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'acme'")
	tenant := func(spec string) string { return managed("example.com/v1", "Tenant", "acme", spec) }
	w.apply(tenantDefinition("${"+quota+" / self.spec.share}") + tenant(`serial: 9007199254740993, note: "${1 + 1}"`))
	w.awaitStatus("tenant/acme", "role/quota does not exist")
	w.apply(role("quota", "forProvider: {connectionLimit: 20}"))
	w.run("wait", "--for=condition=Ready", "tenant/acme")
	w.equal("the limit", limit(), "10")
	w.mentions(w.get("tenant/acme").GetStatus(), `"serial":9007199254740993`, `"note":"${1 + 1}"`)

	changed := tenantDefinition("${" + quota + " / self.spec.share + 1}")
	w.mentions(w.feed(changed, "plan", "-f", "-"), "role.postgres.setpoint.dev/acme", "connectionLimit: 10 -> 11")
	w.equal("the limit after a plan", limit(), "10")
	w.apply(changed)
	w.eventually("the limit", "11", limit)
	w.apply(role("quota", "forProvider: {connectionLimit: 40}"))
	w.eventually("the limit", "21", limit)
	w.run("wait", "--for=condition=Ready", "tenant/acme", "role/acme", "database/acme-data")

	children := func() string {
		return fmt.Sprint(w.get("role/acme").GetMetadata().GetGeneration(), w.get("database/acme-data").GetMetadata().GetGeneration())
	}
	before, broken := children(), tenantDefinition("${self.spec.shaer}")
	stdout, stderr, _ := w.try(broken, "plan", "-f", "-")
	w.mentions(stdout+stderr, place+"self.spec has no field shaer", "column 10 of ${self.spec.shaer}")
	w.apply(broken)
	w.mentions(w.awaitSynced("kinddefinition/tenants.example.com", "ReconcileError"), place+"self.spec has no field shaer")
	w.apply(tenant("share: 0"))
	w.mentions(w.awaitSynced("tenant/acme", "ReconcileError"), place)
	w.apply(changed)
	w.awaitStatus("tenant/acme", place+"division by zero")
	w.equal("the generations of the children", children(), before)

	w.run("delete", "tenant/acme")
	var verbs []string
	for _, statement := range w.postgres.statements() {
		if words := strings.Fields(statement); strings.Contains(statement, `"acme`) && (words[0] == "CREATE" || words[0] == "DROP") {
			verbs = append(verbs, words[0]+" "+words[1])
		}
	}
	w.equal("the order", strings.Join(verbs, ", "), "CREATE ROLE, CREATE DATABASE, DROP DATABASE, DROP ROLE")
	if !w.postgres.hasRole("quota") {
		w.t.Error("the role that was only read has gone")
	}
}
