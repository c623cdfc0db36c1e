//go:build terraform

package terraform_test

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
	"github.com/setpoint/setpoint/test/e2e"
)

func bridged(plugin, kind, name, spec string) string {
	return e2e.Manifest(plugin+".terraform.setpoint.dev/v1", kind, name, spec)
}

// runWithRetries runs a command that may have to wait longer than e2e.Patience, as for RDS.
func runWithRetries(sp *e2e.Setpoint, args ...string) {
	sp.T.Helper()
	for range 3 {
		if _, _, err := sp.Try("", append(args, "--timeout=60s")...); err == nil {
			return
		}
	}
	sp.Run(args...)
}

func fileText(path string) func() string {
	return func() string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
}

func TestRealPluginsWorkTogether(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=300ms")
	project := newTofu(sp, toolPath(sp, "terraform/plugins"), `{"random": {}}`, "random", "local", "tls")
	startBridge(sp, []string{"--plugin", project.dir})
	dir := t.TempDir()
	file := func(kind, name, content string) string {
		return bridged("local", kind, name,
			fmt.Sprintf("forProvider: {filename: %q, content: %s}", filepath.Join(dir, name), content))
	}
	manifests := bridged("random", "Pet", "pet", "forProvider: {length: 3, separator: _}") +
		bridged("random", "Password", "one",
			"forProvider: {length: 24, special: false}, writeConnectionSecretToRef: {name: one}") +
		bridged("random", "Password", "two", "forProvider: {length: 24}") +
		bridged("tls", "PrivateKey", "key",
			"forProvider: {algorithm: ECDSA, ecdsaCurve: P256}, writeConnectionSecretToRef: {name: key}") +
		bridged("tls", "SelfSignedCert", "cert", "forProvider: {privateKeyPem: {$from: secret/key, key: privateKeyPem}, "+
			"subject: [{commonName: example.com}], validityPeriodHours: 12, allowedUses: [server_auth]}") +
		file("File", "name", "{$from: pet/pet, path: status.atProvider.id}") +
		file("File", "same", "{$from: pet/pet, path: status.atProvider.id}") +
		file("File", "cert.pem", "{$from: selfsignedcert/cert, path: status.atProvider.certPem}") +
		file("SensitiveFile", "key.pem", "{$from: secret/key, key: privateKeyPem}")
	sp.Apply(manifests, "--wait")

	name := fileText(filepath.Join(dir, "name"))
	pet := name()
	if len(strings.Split(pet, "_")) != 3 || pet != idOf(sp, "pet/pet") {
		t.Errorf("the file has %q, and the pet is %q", pet, idOf(sp, "pet/pet"))
	}
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"))
	sp.Must(err)
	sp.Equal("the certificate's name", pair.Leaf.Subject.CommonName, "example.com")
	password := sp.Get("secret/one").GetStringData()["result"]
	sp.Equal("the password's length", fmt.Sprint(len(password)), "24")
	neverShows(sp, password, strings.Split(fileText(filepath.Join(dir, "key.pem"))(), "\n")[1])

	neverShows(sp, fmt.Sprintf("%x", sha1.Sum([]byte(fileText(filepath.Join(dir, "key.pem"))()))))

	// The plugin would take an exported name for the password itself.
	sp.Apply(bridged("random", "Password", e2e.WithExternalName("copy", idOf(sp, "password/one")),
		"managementPolicies: [Observe]"))
	sp.Mentions(sp.AwaitSynced("password/copy", "ReconcileError"), "an external resource without an id")
	sp.Run("delete", "password/copy")
	sp.Equal("the plan of a new file", strings.Fields(sp.PlanSteps(file("File", "new", "text")))[0], "create")
	sp.Apply(bridged("random", "Password", e2e.WithExternalName("imported", "a-known-password"),
		"forProvider: {length: 16}"))
	sp.Mentions(sp.AwaitSynced("password/imported", "ReconcileError"), "import id of this type is its secret")
	sp.Run("delete", "password/imported", "--delete-data")
	overwriting := strings.Replace(file("File", "name", "other"), "spec: {",
		"spec: {deletionPolicy: Orphan, replacePolicy: Replace, ", 1)
	plan, _, _ := sp.Try(overwriting, "plan", "-f", "-")
	sp.Mentions(plan, "blocked", "content", "which a replacement might overwrite")

	revision := sp.Revision()
	sp.AwaitPolls(10)
	sp.Equal("the revision after ten polls", sp.Revision(), revision)
	sp.Must(os.WriteFile(filepath.Join(dir, "name"), []byte("by hand"), 0o600))
	sp.Eventually("the file", pet, name)

	sp.RunWithInput(manifests, "delete", "-f", "-", "--delete-data")
	left, err := os.ReadDir(dir)
	sp.Must(err)
	sp.Equal("the number of files", fmt.Sprint(len(left)), "0")
}

// postgresqlPlugin returns the plugin's ProviderConfig for a server, and the same as OpenTofu's settings.
func postgresqlPlugin(sp *e2e.Setpoint, server *e2e.Postgres) (manifests, settings string) {
	address, err := url.Parse(server.URL("postgres"))
	sp.Must(err)
	password, _ := address.User.Password()
	// The plugin refuses the cheap verifier that the tests' servers start with.
	server.SQL("ALTER ROLE CURRENT_USER PASSWORD '" + password + "'")
	common := fmt.Sprintf(`"host": %q, "port": %s, "username": %q, "sslmode": "disable"`,
		address.Hostname(), address.Port(), address.User.Username())
	return e2e.Secret("admin", password) +
			bridged("postgresql", "ProviderConfig", "default", common+", password: {$from: secret/admin, key: password}"),
		fmt.Sprintf(`{%s, "password": %q}`, common, password)
}

func TestRealPluginForPostgres(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=300ms")
	server := e2e.NewPostgres(t)
	startBridge(sp, []string{"--plugin", toolPath(sp, "terraform/plugins")})
	app := bridged("postgresql", "Role", "app",
		"forProvider: {name: app, login: true, connectionLimit: 5, password: {$from: secret/app, key: password}}")
	sp.Apply(e2e.Secret("app", "first-password") + app)
	sp.Mentions(sp.AwaitSynced("role/app", "WaitingForDependency"), "providerconfig/default")
	config, _ := postgresqlPlugin(sp, server)
	sp.Apply(config+bridged("postgresql", "Database", "orders",
		"forProvider: {name: orders, owner: {$from: role/app, path: status.atProvider.name}}"), "--wait")
	sp.Equal("the owner", server.SQL("SELECT datdba::regrole FROM pg_database WHERE datname = 'orders'"), "app")

	limit := server.Asking("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'")
	server.SQL("ALTER ROLE app CONNECTION LIMIT 1")
	sp.Eventually("the limit", "5", limit)
	verifier := server.Asking("SELECT rolpassword FROM pg_authid WHERE rolname = 'app'")
	before := verifier()
	sp.Apply(e2e.Secret("app", "second-password"))
	sp.Eventually("the password", "new", func() string { return e2e.Pick(verifier() == before, "old", "new") })
	sp.Run("wait", "--for=condition=Ready", "role/app")

	sp.Apply(bridged("postgresql", "Database", "orders",
		"forProvider: {name: sales, owner: {$from: role/app, path: status.atProvider.name}}"), "--wait")
	sp.Equal("the external name after a rename", idOf(sp, "database/orders"), "sales")

	schema := func(name string) string {
		return bridged("postgresql", "Schema", name, "forProvider: {name: shared, database: postgres}")
	}
	sp.Apply(schema("first"), "--wait")
	sp.Apply(schema("second"))
	sp.Mentions(sp.AwaitSynced("schema/second", "AlreadyExists"), "schema/first")
	sp.Run("delete", "schema/second", "--delete-data")
	sp.Equal("the schemas", server.SQL("SELECT nspname FROM pg_namespace WHERE nspname = 'shared'"), "shared")

	server.SQL("CREATE ROLE legacy LOGIN CREATEDB CONNECTION LIMIT 3 PASSWORD 'their-password'")
	server.SQL("GRANT app TO legacy")
	const legacy = "SELECT concat_ws(' ', rolconnlimit, rolcanlogin, rolcreatedb, pg_has_role('legacy', 'app', " +
		"'MEMBER'), rolpassword) FROM pg_authid WHERE rolname = 'legacy'"
	was := server.SQL(legacy)
	sp.Apply(bridged("postgresql", "Role", e2e.WithExternalName("legacy", "legacy"),
		"forProvider: {name: legacy, connectionLimit: 7}"), "--wait")
	sp.Equal("the adopted role", server.SQL(legacy), "7"+was[1:])

	sp.AwaitPolls(1)
	statements := len(server.Statements())
	sp.AwaitPolls(10)
	sp.Equal("the statements of ten polls", fmt.Sprint(server.Statements()[statements:]), "[]")
	neverShows(sp, "first-password", "second-password")

	sp.Run("delete", "role/legacy", "--abandon")
	sp.Run("delete", "role/app", "database/orders", "--delete-data")
	if server.HasRole("app") || server.HasDatabase("orders") || server.HasDatabase("sales") || !server.HasRole("legacy") {
		t.Error("the server does not have just the abandoned role")
	}
}

func TestRealPluginsPlanAsOpenTofuDoes(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=1h")
	server := e2e.NewPostgres(t)
	config, settings := postgresqlPlugin(sp, server)
	project := newTofu(sp, toolPath(sp, "terraform/plugins"), `{"postgresql": `+settings+`}`,
		"random", "local", "tls", "postgresql")
	startBridge(sp, []string{"--plugin", project.dir})
	sp.Apply(config)
	path, _ := json.Marshal(filepath.Join(t.TempDir(), "WHO"))
	of := func(name, typeName, kind, common, before, after string) edit {
		plugin, _, _ := strings.Cut(typeName, "_")
		return edit{
			name: name, typeName: typeName, apiVersion: plugin + ".terraform.setpoint.dev/v1",
			kind: kind, before: common + before, after: common + after,
		}
	}
	project.comparePlans([]edit{
		of("same", "random_pet", "Pet", `"length": 2`, "", ""),
		of("longer", "random_pet", "Pet", `"prefix": "a", `, `"length": 2`, `"length": 3`),
		of("keepers", "random_password", "Password", `"length": 12, `, `"keepers": {"a": "b"}`, `"keepers": {"a": "c"}`),
		of("curve", "tls_private_key", "PrivateKey", `"algorithm": "ECDSA"`, `, "ecdsa_curve": "P256"`, ""),
		of("content", "local_file", "File", `"filename": `+string(path), `, "content": "a"`,
			`, "content": "b", "file_permission": "0600"`),
		of("limits", "postgresql_role", "Role", `"name": "WHO_a"`, `, "connection_limit": 5, "login": true`,
			`, "connection_limit": 6, "create_database": true`),
		of("path", "postgresql_role", "Role", `"name": "WHO_b"`, "", `, "search_path": ["a", "b"]`),
		of("template", "postgresql_database", "Database", `"name": "WHO"`,
			`, "template": "template0"`, `, "template": "template1"`),
	})
}

func TestRealPluginLeavesAStrangersFileAlone(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=300ms")
	dir := t.TempDir()
	startBridge(sp, []string{"--plugin", toolPath(sp, "terraform/plugins")})
	file := func(kind, name, filename, content string) string {
		return bridged("local", kind, name,
			fmt.Sprintf("deletionPolicy: Delete, replacePolicy: Replace, forProvider: {filename: %q, content: %s}",
				dir+"/"+filename, content))
	}
	theirs, ours := fileText(dir+"/theirs"), fileText(dir+"/ours")
	sp.Must(os.WriteFile(dir+"/theirs", []byte("precious"), 0o600))
	sp.Apply(file("File", "theirs", "theirs", "new"))
	sp.AwaitSynced("file/theirs", "AlreadyExists")
	sp.Run("delete", "file/theirs")
	sp.Equal("the stranger's file", theirs(), "precious")

	sp.Apply(file("File", "ours", "ours", "hello"), "--wait")
	sp.Must(os.WriteFile(dir+"/ours", []byte("by hand"), 0o600))
	sp.Eventually("our file", "hello", ours)
	sp.Apply(file("File", "ours", "ours", "again"), "--wait")
	sp.Apply(file("File", "twin", "./ours", "twin"), "--adopt")
	sp.Mentions(sp.AwaitSynced("file/twin", "AlreadyExists"), "file/ours")
	sp.Run("delete", "file/twin")
	sp.Mentions(sp.RunFailing(file("File", "ours", "theirs", "again"), "apply", "-f", "-", "--wait"),
		"AlreadyExists", "which exists")
	sp.Equal("the files", ours()+" "+theirs(), "again precious")

	sp.Apply(e2e.Secret("word", "sensitive") + file("File", "one", "both", "plain") +
		file("SensitiveFile", "one", "both", fmt.Sprintf(secretRef, "word")))
	sp.Eventually("the resources that are parked", "1", func() string {
		return fmt.Sprint(
			strings.Count(sp.Get("file/one").GetStatus()+sp.Get("sensitivefile/one").GetStatus(), `"AlreadyExists"`))
	})

	// An adopted file is protected, since only a replacement can give it other contents.
	adopter := strings.Replace(file("File", "theirs", "theirs", "new"), "deletionPolicy: Delete, ", "", 1)
	sp.Apply(adopter, "--adopt")
	sp.Mentions(sp.AwaitSynced("file/theirs", "AwaitingApproval"), `the File "`+dir+`/theirs"`)
	sp.Equal("the adopted file", theirs(), "precious")
	neverShows(sp, "precious")
	sp.Run("approve", "file/theirs")
	sp.Eventually("the adopted file", "new", theirs)
}

func TestRealPluginLeavesAStrangersSchemaAndPrivilegesAlone(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=300ms")
	server := e2e.NewPostgres(t)
	startBridge(sp, []string{"--plugin", toolPath(sp, "terraform/plugins")})
	config, _ := postgresqlPlugin(sp, server)
	server.SQL("CREATE ROLE reader; CREATE SCHEMA theirs AUTHORIZATION manager; CREATE TABLE theirs.a (); " +
		"CREATE TABLE theirs.b ()")
	server.SQL("ALTER TABLE theirs.a OWNER TO manager; ALTER TABLE theirs.b OWNER TO manager; " +
		"GRANT INSERT ON theirs.a TO reader")
	of := func(kind, name, forProvider string) string {
		return bridged("postgresql", kind, name, "deletionPolicy: Delete, forProvider: {"+forProvider+"}")
	}
	const onTables = "role: reader, database: postgres, schema: theirs, objectType: table, privileges: [SELECT], "
	sp.Apply(config+of("Database", "ours", "name: ours")+of("Role", "ours", "name: ours")+
		of("Grant", "ours", onTables+"objects: [b]")+
		of("Schema", "ours", "name: ours, database: {$from: database/ours, path: status.atProvider.name}")+
		of("GrantRole", "ours", "role: reader, grantRole: {$from: role/ours, path: status.atProvider.name}")+
		of("DefaultPrivileges", "ours", onTables+"owner: manager"), "--wait")

	strangers := of("Schema", "theirs", "name: theirs") + of("Grant", "theirs", onTables+"objects: [a]") +
		of("Role", "theirs", "name: reader") + of("Extension", "theirs", "name: plpgsql")
	sp.Apply(strangers)
	for _, kind := range []string{"schema", "grant", "role", "extension"} {
		sp.AwaitSynced(kind+"/theirs", "AlreadyExists")
	}
	sp.RunWithInput(strangers, "delete", "-f", "-")
	privileges := server.Asking("SELECT has_table_privilege('reader', 'theirs.a', 'INSERT')::text || " +
		"has_table_privilege('reader', 'theirs.a', 'SELECT')::text")
	sp.Equal("the stranger's privileges", privileges(), "truefalse")

	sp.Apply(of("Schema", "theirs", "name: theirs")+of("Grant", "theirs", onTables+"objects: [a]"), "--adopt", "--wait")
	sp.Equal("the adopted schema and privileges", idOf(sp, "schema/theirs")+" "+privileges(), "postgres.theirs falsetrue")

	sp.Mentions(sp.RunWithInput(strings.Replace(of("Grant", "ours", onTables+"objects: [b], withGrantOption: true"),
		"spec: {", "spec: {replacePolicy: Replace, ", 1),
		"plan", "-f", "-"),
		`the Grant with role "reader", database "postgres", objectType "table", schema "theirs", objects ["b"]`)

	sp.Run("delete", "schema/ours")
	server.SQL("DROP DATABASE ours WITH (FORCE)")
	sp.AwaitSynced("database/ours", "Missing")
}

func TestRealPluginForHelmShowsNoValuesOrArguments(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startBridge(sp, []string{"--plugin", toolPath(sp, "terraform/plugins")})
	sp.Apply(bridged("helm", "ProviderConfig", "default",
		`kubernetes: {host: "https://127.0.0.1:1", proxyUrl: "http://u:marker-proxy@127.0.0.1:1", `+
			"exec: {apiVersion: client.authentication.k8s.io/v1, command: login, args: [--token, marker-token]}}"))
	history, err := sp.Client.ListHistory(t.Context(),
		&apiv1.ListHistoryRequest{Ref: e2e.Ref("providerconfig.helm/default")})
	sp.Must(err)
	exported := sp.Run("get", "providerconfig.helm/default", "-o", "yaml")
	sp.Lacks("the API", exported+history.String()+sp.Run("describe", "providerconfig.helm/default"), "marker-")
	sp.Mentions(sp.Apply(exported), "unchanged")
	sp.Mentions(sp.RunFailing(strings.Replace(exported, "@127.0.0.1:1", "@127.0.0.1:2", 1), "apply", "-f", "-"),
		"only the placeholder")

	listed, err := sp.Client.ListKinds(t.Context(), &apiv1.ListKindsRequest{Kind: "release", IncludeSchemas: true})
	sp.Must(err)
	observed := listed.GetKinds()[0].GetAtProviderSchema()
	sp.Mentions(observed, `"chart"`)
	sp.Lacks("the status of a Release", observed, `"values"`, `"value"`, `"manifest"`, `"notes"`)
}

func TestRealPluginsRecoverAloneFromAKilledAdapter(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t, "SETPOINT_POLL=1s")
	dir := t.TempDir()
	bridge := startBridge(sp, []string{"--plugin", toolPath(sp, "terraform/plugins")})
	const count = 100
	var manifests string
	for i := range count {
		name := fmt.Sprint("n", i)
		manifests += bridged("local", "File", name,
			fmt.Sprintf("forProvider: {filename: %q, content: %s, filePermission: '0600'}", dir+"/"+name, name)) +
			bridged("random", "Password", name, "forProvider: {length: 8}")
	}
	sp.Apply(manifests)
	sp.Eventually("a first file", "true", func() string {
		files, _ := os.ReadDir(dir)
		return fmt.Sprint(len(files) > 0)
	})
	bridge.Kill()
	_, err := sp.Restart(t.Context(), bridge)
	sp.Must(err)
	runWithRetries(sp, "wait", "--for=condition=Ready", "managed", "--all")
	for i := range count {
		sp.Equal("a file", fileText(fmt.Sprint(dir, "/n", i))(), fmt.Sprint("n", i))
	}
}
