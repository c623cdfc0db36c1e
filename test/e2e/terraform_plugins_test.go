//go:build terraform

package e2e

import (
	"crypto/sha1"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func bridged(plugin, kind, name, spec string) string {
	return managed(plugin+".terraform.setpoint.dev/v1", kind, name, spec)
}

// await runs a command that may have to wait longer than patience, as for RDS.
func (w *world) await(args ...string) {
	w.t.Helper()
	for range 3 {
		if _, _, err := w.try("", append(args, "--timeout=60s")...); err == nil {
			return
		}
	}
	w.run(args...)
}

func fileText(path string) func() string {
	return func() string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
}

func TestRealPluginsWorkTogether(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "SETPOINT_POLL=300ms")
	project := w.newTofu(w.tool("terraform/plugins"), `{"random": {}}`, "random", "local", "tls")
	w.startBridge([]string{"--plugin", project.dir})
	dir := t.TempDir()
	file := func(kind, name, content string) string {
		return bridged("local", kind, name, fmt.Sprintf("forProvider: {filename: %q, content: %s}", filepath.Join(dir, name), content))
	}
	manifests := bridged("random", "Pet", "pet", "forProvider: {length: 3, separator: _}") +
		bridged("random", "Password", "one", "forProvider: {length: 24, special: false}, writeConnectionSecretToRef: {name: one}") +
		bridged("random", "Password", "two", "forProvider: {length: 24}") +
		bridged("tls", "PrivateKey", "key", "forProvider: {algorithm: ECDSA, ecdsaCurve: P256}, writeConnectionSecretToRef: {name: key}") +
		bridged("tls", "SelfSignedCert", "cert", "forProvider: {privateKeyPem: {$from: secret/key, key: privateKeyPem}, "+
			"subject: [{commonName: example.com}], validityPeriodHours: 12, allowedUses: [server_auth]}") +
		file("File", "name", "{$from: pet/pet, path: status.atProvider.id}") +
		file("File", "same", "{$from: pet/pet, path: status.atProvider.id}") +
		file("File", "cert.pem", "{$from: selfsignedcert/cert, path: status.atProvider.certPem}") +
		file("SensitiveFile", "key.pem", "{$from: secret/key, key: privateKeyPem}")
	w.apply(manifests, "--wait")

	name := fileText(filepath.Join(dir, "name"))
	pet := name()
	if len(strings.Split(pet, "_")) != 3 || pet != w.idOf("pet/pet") {
		t.Errorf("the file has %q, and the pet is %q", pet, w.idOf("pet/pet"))
	}
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"))
	w.check(err)
	w.equal("the certificate's name", pair.Leaf.Subject.CommonName, "example.com")
	password := w.get("secret/one").GetStringData()["result"]
	w.equal("the password's length", fmt.Sprint(len(password)), "24")
	w.neverShows(password, strings.Split(fileText(filepath.Join(dir, "key.pem"))(), "\n")[1])

	w.neverShows(fmt.Sprintf("%x", sha1.Sum([]byte(fileText(filepath.Join(dir, "key.pem"))()))))

	// The plugin would take an exported name for the password itself.
	w.apply(bridged("random", "Password", named("copy", w.idOf("password/one")), "managementPolicies: [Observe]"))
	w.mentions(w.awaitSynced("password/copy", "ReconcileError"), "a thing without an id")
	w.run("delete", "password/copy")
	w.equal("the plan of a new file", strings.Fields(w.planned(file("File", "new", "text")))[0], "create")
	w.apply(bridged("random", "Password", named("imported", "a-known-password"), "forProvider: {length: 16}"))
	w.mentions(w.awaitSynced("password/imported", "ReconcileError"), "import id of this type is its secret")
	w.run("delete", "password/imported", "--delete-data")
	overwriting := strings.Replace(file("File", "name", "other"), "spec: {", "spec: {deletionPolicy: Orphan, replacePolicy: Replace, ", 1)
	plan, _, _ := w.try(overwriting, "plan", "-f", "-")
	w.mentions(plan, "blocked", "content", "which a replacement might overwrite")

	revision := w.revision()
	w.awaitPolls(10)
	w.equal("the revision after ten polls", w.revision(), revision)
	w.check(os.WriteFile(filepath.Join(dir, "name"), []byte("by hand"), 0o600))
	w.eventually("the file", pet, name)

	w.feed(manifests, "delete", "-f", "-", "--delete-data")
	left, err := os.ReadDir(dir)
	w.check(err)
	w.equal("the number of files", fmt.Sprint(len(left)), "0")
}

// postgresqlPlugin returns the plugin's ProviderConfig for a server, and the same as OpenTofu's settings.
func postgresqlPlugin(w *world, server *target) (manifests, settings string) {
	address, err := url.Parse(server.URL("postgres"))
	w.check(err)
	password, _ := address.User.Password()
	common := fmt.Sprintf(`"host": %q, "port": %s, "username": %q, "sslmode": "disable"`, address.Hostname(), address.Port(), address.User.Username())
	return secret("admin", password) + bridged("postgresql", "ProviderConfig", "default", common+", password: {$from: secret/admin, key: password}"),
		fmt.Sprintf(`{%s, "password": %q}`, common, password)
}

func TestRealPluginForPostgres(t *testing.T) {
	t.Parallel()
	w, server := newWorld(t, "SETPOINT_POLL=300ms"), newTarget(t)
	w.startBridge([]string{"--plugin", w.tool("terraform/plugins")})
	app := bridged("postgresql", "Role", "app", "forProvider: {name: app, login: true, connectionLimit: 5, password: {$from: secret/app, key: password}}")
	w.apply(secret("app", "first-password") + app)
	w.mentions(w.awaitSynced("role/app", "WaitingForDependency"), "providerconfig/default")
	config, _ := postgresqlPlugin(w, server)
	w.apply(config+bridged("postgresql", "Database", "orders", "forProvider: {name: orders, owner: {$from: role/app, path: status.atProvider.name}}"), "--wait")
	w.equal("the owner", server.sql("SELECT datdba::regrole FROM pg_database WHERE datname = 'orders'"), "app")

	limit := server.asks("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'")
	server.sql("ALTER ROLE app CONNECTION LIMIT 1")
	w.eventually("the limit", "5", limit)
	verifier := server.asks("SELECT rolpassword FROM pg_authid WHERE rolname = 'app'")
	before := verifier()
	w.apply(secret("app", "second-password"))
	w.eventually("the password", "new", func() string { return pick(verifier() == before, "old", "new") })
	w.run("wait", "--for=condition=Ready", "role/app")

	w.apply(bridged("postgresql", "Database", "orders", "forProvider: {name: sales, owner: {$from: role/app, path: status.atProvider.name}}"), "--wait")
	w.equal("the external name after a rename", w.idOf("database/orders"), "sales")

	schema := func(name string) string {
		return bridged("postgresql", "Schema", name, "forProvider: {name: shared, database: postgres}")
	}
	w.apply(schema("first"), "--wait")
	w.apply(schema("second"))
	w.mentions(w.awaitSynced("schema/second", "AlreadyExists"), "schema/first")
	w.run("delete", "schema/second", "--delete-data")
	w.equal("the schemas", server.sql("SELECT nspname FROM pg_namespace WHERE nspname = 'shared'"), "shared")

	server.sql("CREATE ROLE legacy LOGIN CREATEDB CONNECTION LIMIT 3 PASSWORD 'their-password'")
	server.sql("GRANT app TO legacy")
	const legacy = "SELECT concat_ws(' ', rolconnlimit, rolcanlogin, rolcreatedb, pg_has_role('legacy', 'app', 'MEMBER'), rolpassword) FROM pg_authid WHERE rolname = 'legacy'"
	was := server.sql(legacy)
	w.apply(bridged("postgresql", "Role", named("legacy", "legacy"), "forProvider: {name: legacy, connectionLimit: 7}"), "--wait")
	w.equal("the adopted role", server.sql(legacy), "7"+was[1:])

	w.awaitPolls(1)
	statements := len(server.statements())
	w.awaitPolls(10)
	w.equal("the statements of ten polls", fmt.Sprint(server.statements()[statements:]), "[]")
	w.neverShows("first-password", "second-password")

	w.run("delete", "role/legacy", "--abandon")
	w.run("delete", "role/app", "database/orders", "--delete-data")
	if server.hasRole("app") || server.hasDatabase("orders") || server.hasDatabase("sales") || !server.hasRole("legacy") {
		t.Error("the server does not have just the abandoned role")
	}
}

func TestRealPluginsPlanAsOpenTofuDoes(t *testing.T) {
	t.Parallel()
	w, server := newWorld(t, "SETPOINT_POLL=1h"), newTarget(t)
	config, settings := postgresqlPlugin(w, server)
	project := w.newTofu(w.tool("terraform/plugins"), `{"postgresql": `+settings+`}`, "random", "local", "tls", "postgresql")
	w.startBridge([]string{"--plugin", project.dir})
	w.apply(config)
	path, _ := json.Marshal(filepath.Join(t.TempDir(), "WHO"))
	of := func(name, typeName, kind, common, before, after string) edit {
		plugin, _, _ := strings.Cut(typeName, "_")
		return edit{name: name, typeName: typeName, apiVersion: plugin + ".terraform.setpoint.dev/v1", kind: kind, before: common + before, after: common + after}
	}
	project.comparePlans([]edit{
		of("same", "random_pet", "Pet", `"length": 2`, "", ""),
		of("longer", "random_pet", "Pet", `"prefix": "a", `, `"length": 2`, `"length": 3`),
		of("keepers", "random_password", "Password", `"length": 12, `, `"keepers": {"a": "b"}`, `"keepers": {"a": "c"}`),
		of("curve", "tls_private_key", "PrivateKey", `"algorithm": "ECDSA"`, `, "ecdsa_curve": "P256"`, ""),
		of("content", "local_file", "File", `"filename": `+string(path), `, "content": "a"`, `, "content": "b", "file_permission": "0600"`),
		of("limits", "postgresql_role", "Role", `"name": "WHO_a"`, `, "connection_limit": 5, "login": true`, `, "connection_limit": 6, "create_database": true`),
		of("path", "postgresql_role", "Role", `"name": "WHO_b"`, "", `, "search_path": ["a", "b"]`),
		of("template", "postgresql_database", "Database", `"name": "WHO"`, `, "template": "template0"`, `, "template": "template1"`),
	})
}

func TestRealPluginLeavesAStrangersFileAlone(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t, "SETPOINT_POLL=300ms"), t.TempDir()
	w.startBridge([]string{"--plugin", w.tool("terraform/plugins")})
	file := func(kind, name, filename, content string) string {
		return bridged("local", kind, name, fmt.Sprintf("deletionPolicy: Delete, replacePolicy: Replace, forProvider: {filename: %q, content: %s}", dir+"/"+filename, content))
	}
	theirs, ours := fileText(dir+"/theirs"), fileText(dir+"/ours")
	w.check(os.WriteFile(dir+"/theirs", []byte("precious"), 0o600))
	w.apply(file("File", "theirs", "theirs", "new"))
	w.awaitSynced("file/theirs", "AlreadyExists")
	w.run("delete", "file/theirs")
	w.equal("the stranger's file", theirs(), "precious")

	w.apply(file("File", "ours", "ours", "hello"), "--wait")
	w.check(os.WriteFile(dir+"/ours", []byte("by hand"), 0o600))
	w.eventually("our file", "hello", ours)
	w.apply(file("File", "ours", "ours", "again"), "--wait")
	w.apply(file("File", "twin", "./ours", "twin"), "--adopt")
	w.mentions(w.awaitSynced("file/twin", "AlreadyExists"), "file/ours")
	w.run("delete", "file/twin")
	w.mentions(w.refused(file("File", "ours", "theirs", "again"), "apply", "-f", "-", "--wait"), "AlreadyExists", "which exists")
	w.equal("the files", ours()+" "+theirs(), "again precious")

	w.apply(secret("word", "sensitive") + file("File", "one", "both", "plain") + file("SensitiveFile", "one", "both", fmt.Sprintf(secretRef, "word")))
	w.eventually("the resources that are parked", "1", func() string {
		return fmt.Sprint(strings.Count(w.get("file/one").GetStatus()+w.get("sensitivefile/one").GetStatus(), `"AlreadyExists"`))
	})

	// An adopted file is protected, since only a replacement can give it other contents.
	adopter := strings.Replace(file("File", "theirs", "theirs", "new"), "deletionPolicy: Delete, ", "", 1)
	w.apply(adopter, "--adopt")
	w.mentions(w.awaitSynced("file/theirs", "AwaitingApproval"), `the File "`+dir+`/theirs"`)
	w.equal("the adopted file", theirs(), "precious")
	w.neverShows("precious")
	w.run("approve", "file/theirs")
	w.eventually("the adopted file", "new", theirs)
}

func TestRealPluginLeavesAStrangersSchemaAndPrivilegesAlone(t *testing.T) {
	t.Parallel()
	w, server := newWorld(t, "SETPOINT_POLL=300ms"), newTarget(t)
	w.startBridge([]string{"--plugin", w.tool("terraform/plugins")})
	config, _ := postgresqlPlugin(w, server)
	server.sql("CREATE ROLE reader; CREATE SCHEMA theirs AUTHORIZATION manager; CREATE TABLE theirs.a (); CREATE TABLE theirs.b ()")
	server.sql("ALTER TABLE theirs.a OWNER TO manager; ALTER TABLE theirs.b OWNER TO manager; GRANT INSERT ON theirs.a TO reader")
	of := func(kind, name, forProvider string) string {
		return bridged("postgresql", kind, name, "deletionPolicy: Delete, forProvider: {"+forProvider+"}")
	}
	const onTables = "role: reader, database: postgres, schema: theirs, objectType: table, privileges: [SELECT], "
	w.apply(config+of("Database", "ours", "name: ours")+of("Role", "ours", "name: ours")+of("Grant", "ours", onTables+"objects: [b]")+
		of("Schema", "ours", "name: ours, database: {$from: database/ours, path: status.atProvider.name}")+
		of("GrantRole", "ours", "role: reader, grantRole: {$from: role/ours, path: status.atProvider.name}")+
		of("DefaultPrivileges", "ours", onTables+"owner: manager"), "--wait")

	strangers := of("Schema", "theirs", "name: theirs") + of("Grant", "theirs", onTables+"objects: [a]") +
		of("Role", "theirs", "name: reader") + of("Extension", "theirs", "name: plpgsql")
	w.apply(strangers)
	for _, kind := range []string{"schema", "grant", "role", "extension"} {
		w.awaitSynced(kind+"/theirs", "AlreadyExists")
	}
	w.feed(strangers, "delete", "-f", "-")
	privileges := server.asks("SELECT has_table_privilege('reader', 'theirs.a', 'INSERT')::text || has_table_privilege('reader', 'theirs.a', 'SELECT')::text")
	w.equal("the stranger's privileges", privileges(), "truefalse")

	w.apply(of("Schema", "theirs", "name: theirs")+of("Grant", "theirs", onTables+"objects: [a]"), "--adopt", "--wait")
	w.equal("the adopted schema and privileges", w.idOf("schema/theirs")+" "+privileges(), "postgres.theirs falsetrue")

	w.mentions(w.feed(strings.Replace(of("Grant", "ours", onTables+"objects: [b], withGrantOption: true"), "spec: {", "spec: {replacePolicy: Replace, ", 1),
		"plan", "-f", "-"), `the Grant with role "reader", database "postgres", objectType "table", schema "theirs", objects ["b"]`)

	w.run("delete", "schema/ours")
	server.sql("DROP DATABASE ours WITH (FORCE)")
	w.awaitSynced("database/ours", "Missing")
}

func TestRealPluginForHelmShowsNoValuesOrArguments(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.startBridge([]string{"--plugin", w.tool("terraform/plugins")})
	w.apply(bridged("helm", "ProviderConfig", "default", `kubernetes: {host: "https://127.0.0.1:1", proxyUrl: "http://u:marker-proxy@127.0.0.1:1", `+
		"exec: {apiVersion: client.authentication.k8s.io/v1, command: login, args: [--token, marker-token]}}"))
	history, err := w.Client.ListHistory(t.Context(), &apiv1.ListHistoryRequest{Ref: ref("providerconfig.helm/default")})
	w.check(err)
	exported := w.run("get", "providerconfig.helm/default", "-o", "yaml")
	w.lacks("the API", exported+history.String()+w.run("describe", "providerconfig.helm/default"), "marker-")
	w.mentions(w.apply(exported), "unchanged")
	w.mentions(w.refused(strings.Replace(exported, "@127.0.0.1:1", "@127.0.0.1:2", 1), "apply", "-f", "-"), "only the placeholder")

	listed, err := w.Client.ListKinds(t.Context(), &apiv1.ListKindsRequest{Kind: "release", IncludeSchemas: true})
	w.check(err)
	observed := listed.GetKinds()[0].GetAtProviderSchema()
	w.mentions(observed, `"chart"`)
	w.lacks("the status of a Release", observed, `"values"`, `"value"`, `"manifest"`, `"notes"`)
}

func TestRealPluginsRecoverAloneFromAKilledAdapter(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t, "SETPOINT_POLL=1s"), t.TempDir()
	bridge := w.startBridge([]string{"--plugin", w.tool("terraform/plugins")})
	const count = 100
	var manifests string
	for i := range count {
		name := fmt.Sprint("n", i)
		manifests += bridged("local", "File", name, fmt.Sprintf("forProvider: {filename: %q, content: %s, filePermission: '0600'}", dir+"/"+name, name)) +
			bridged("random", "Password", name, "forProvider: {length: 8}")
	}
	w.apply(manifests)
	w.eventually("a first file", "true", func() string {
		files, _ := os.ReadDir(dir)
		return fmt.Sprint(len(files) > 0)
	})
	bridge.Kill()
	_, err := w.Restart(t.Context(), bridge)
	w.check(err)
	w.await("wait", "--for=condition=Ready", "managed", "--all")
	for i := range count {
		w.equal("a file", fileText(fmt.Sprint(dir, "/n", i))(), fmt.Sprint("n", i))
	}
}
