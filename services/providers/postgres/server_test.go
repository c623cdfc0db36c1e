package postgres_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// relay is an address that leads to one server and then to another.
type relay struct {
	port int
	mu   sync.Mutex
	to   string
	open []net.Conn
}

func newRelay(t *testing.T, to string) *relay {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	r := &relay{port: must(strconv.Atoi(port)), to: to}
	t.Cleanup(func() { _ = listener.Close(); r.switchTo("") })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			r.mu.Lock()
			if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", r.to); err == nil {
				r.open = append(r.open, near, far)
				go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
				go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			} else {
				_ = near.Close()
			}
			r.mu.Unlock()
		}
	}()
	return r
}

func (r *relay) switchTo(to string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.open {
		_ = conn.Close()
	}
	r.to, r.open = to, nil
}

func TestAnotherServerAtTheSameAddressIsNoticed(t *testing.T) {
	t.Parallel()
	first, second := newRig(t), rigAt(t, pgtest.Server(t, nil).URL("postgres"))
	second.exec("CREATE ROLE " + first.login + " LOGIN CREATEROLE CREATEDB PASSWORD $$" + loginPassword + "$$")
	address := newRelay(t, first.url.Host)
	first.config["port"], first.config["database"] = address.port, "postgres"
	identity := func(r *rig) string { return "postgres:" + r.query("SELECT system_identifier FROM pg_control_system()") }

	role := first.resource("Role", unique("app"), `{}`).do("create")
	if role.seen.GetTarget() != identity(first) {
		t.Errorf("the target is %q", role.seen.GetTarget())
	}
	database := first.resource("Database", unique("db"), `{}`).do("create")
	schema := first.resource("Schema", "sales", `{"database":"`+database.ExternalName+`"}`).do("create")
	address.switchTo(second.url.Host)
	// The other server lacks the database, which says nothing of the schema.
	expectError(t, schema.try("delete"), retry, "another target")
	expectError(t, role.try("create"), retry, "another target")
	expectError(t, role.try("delete"), retry, "another target")
	if second.query("SELECT oid FROM pg_roles WHERE rolname = $1", role.ExternalName) != "" {
		t.Error("the role was created in the other server")
	}
	if seen := role.observe(); seen.GetExists() || seen.GetTarget() != identity(second) {
		t.Errorf("in the other server: %v", seen)
	}
	// This time an observation is the first to meet the change.
	address.switchTo(first.url.Host)
	if seen := role.observe(); !seen.GetExists() || seen.GetTarget() != identity(first) {
		t.Errorf("back in the first server: %v", seen)
	}
	// Cut connections to the same server cost no error.
	address.switchTo(first.url.Host)
	role.do("delete")
}

func TestAStandbyIsNeverWrittenToOrTrustedOnAbsence(t *testing.T) {
	t.Parallel()
	pgtest.SkipIfShort(t)
	config := localpg.Config{Dir: t.TempDir(), Offline: true, Settings: map[string]string{"fsync": "off"}}
	primary := must(localpg.Start(t.Context(), config))
	defer func() { _ = primary.Stop() }()
	r := rigAt(t, primary.URL("postgres"))
	role := r.resource("Role", "app", `{}`).do("create")
	signal := filepath.Join(r.query("current_setting('data_directory')"), "standby.signal")
	if err := primary.Stop(); err != nil {
		t.Fatal(err)
	}
	expectError(t, role.try("delete"), retry, "connection refused")

	if err := os.WriteFile(signal, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(signal, 0o666); err != nil { // The server may run as another user.
		t.Fatal(err)
	}
	standby := must(localpg.Start(t.Context(), config))
	defer func() { _ = standby.Stop() }()
	r.config["port"] = standby.Port()

	if target := role.seen.GetTarget(); !role.observe().GetExists() || role.seen.GetTarget() != target {
		t.Errorf("on the standby: %v", role.seen)
	}
	missing := r.resource("Role", "missing", `{}`)
	expectError(t, missing.tryObserve().GetError(), retry, "standby")
	for kind, specs := range map[string][]string{
		"Schema": {`{"database":"postgres"}`, `{"database":"missing"}`},
		"Grant":  {`{"role":"app","database":"postgres","schema":"public","objectType":"schema","privileges":["CREATE"]}`},
	} {
		for _, spec := range specs {
			expectError(t, r.resource(kind, "missing", spec).tryObserve().GetError(), retry, "standby")
		}
	}
	missing.seen = role.seen
	expectError(t, missing.try("delete"), retry, "standby")
}

func TestAWrongPasswordIsRefusedInTheServersWords(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	role := r.resource("Role", unique("app"), `{}`)
	role.observe()
	r.config["password"] = "wrong"
	first := role.tryObserve().GetError()
	expectError(t, first, retry, `password authentication failed for user "`+r.login+`"`)
	expectError(t, role.try("create"), retry, first.GetMessage())
}

func TestTheProvidersEnvironmentIsIgnored(t *testing.T) {
	r := newRig(t)
	role := r.resource("Role", unique("app"), `{}`)
	passfile := filepath.Join(t.TempDir(), ".pgpass")
	if err := os.WriteFile(passfile, []byte("*:*:*:*:"+loginPassword+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"HOME": filepath.Dir(passfile), "PGPASSFILE": passfile, "PGPASSWORD": loginPassword,
		"PGUSER": "other", "PGDATABASE": "other",
		"PGSERVICE": "missing", "PGOPTIONS": "-c default_transaction_read_only=on", "PGTZ": "Nowhere", "PGPORT": "x",
		"PGSSLMODE": "verify-full", "PGSSLROOTCERT": "system", "PGSSLCERT": "missing",
		"PGSSLCERTMODE": "require", "PGSSLNEGOTIATION": "direct",
		"PGTARGETSESSIONATTRS": "standby", "PGCHANNELBINDING": "require", "PGREQUIREAUTH": "none", "PGCONNECT_TIMEOUT": "x",
	} {
		t.Setenv(name, value)
	}
	role.do("create")
	delete(r.config, "password")
	expectError(t, role.tryObserve().GetError(), retry, "password authentication failed")
}

func TestASweepReadsTheCatalogOnce(t *testing.T) {
	t.Parallel()
	server := pgtest.Server(t, map[string]string{"log_statement": "all"})
	r := rigAt(t, server.URL("postgres"))
	r.exec("DO $$ BEGIN FOR i IN 0..299 BY 2 LOOP EXECUTE 'CREATE ROLE r' || i; END LOOP; END $$")
	var resources []*pb.Resource
	for i := range 300 {
		resources = append(resources, r.resource("Role", "r"+strconv.Itoa(i), `{}`).Resource)
	}
	for i, result := range r.observeAll("Role", resources...) {
		if result.GetObservation() == nil || result.GetObservation().GetExists() != (i%2 == 0) {
			t.Fatalf("r%d: %v", i, result)
		}
	}
	if reads := strings.Count(string(must(os.ReadFile(server.LogFile()))), "FROM pg_roles"); reads != 1 {
		t.Errorf("the catalog was read %d times", reads)
	}
}

func TestANameOutsideTheServersEncodingDoesNotFailItsBatch(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	latin := unique("latin")
	r.exec("CREATE DATABASE " + latin + " ENCODING 'LATIN1' LOCALE 'C' LOCALE_PROVIDER libc TEMPLATE template0")
	r.config["database"] = latin
	good, bad := r.resource("Role", unique("app"), `{}`).do("create"), r.resource("Role", "雪", `{}`)
	if results := r.observeAll("Role", bad.Resource, good.Resource); !results[1].GetObservation().GetExists() {
		t.Errorf("got %v", results)
	}
	bad.seen = good.seen
	expectError(t, bad.try("create"), terminal, "LATIN1")
}
