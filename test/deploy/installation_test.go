//go:build compose || k8s

package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// installation is a running Setpoint with its playground.
type installation struct {
	*shell
	// cli runs setpoint within the installation's network, as an admin.
	cli []string
	// store and playground run psql as a superuser, beside each Postgres.
	store, playground []string
	// natsURL is the playground's from outside, with its token, and ca is its authority in PEM.
	natsURL, ca string
}

func (in *installation) setpoint(t *testing.T, args ...string) string {
	t.Helper()
	return in.run(t, slices.Concat(in.cli, args)...)
}

func (in *installation) sql(t *testing.T, psql []string, statement string, database ...string) string {
	t.Helper()
	return in.run(t, slices.Concat(psql, []string{"-XAtc", statement}, database)...)
}

// streams returns the playground's streams with their limits on messages.
func (in *installation) streams(t *testing.T) map[string]int {
	t.Helper()
	cas := x509.NewCertPool()
	cas.AppendCertsFromPEM([]byte(in.ca))
	conn, err := nats.Connect(in.natsURL, nats.Secure(&tls.Config{RootCAs: cas}), nats.Timeout(patience))
	check(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	check(t, err)
	found := map[string]int{}
	list := js.ListStreams(t.Context())
	for stream := range list.Info() {
		found[stream.Config.Name] = int(stream.Config.MaxMsgs)
	}
	check(t, list.Err())
	return found
}

// from returns a URL with another HOST:PORT.
func from(t *testing.T, address, rawURL string) string {
	t.Helper()
	parsed, err := url.Parse(rawURL)
	check(t, err)
	parsed.Host = address
	return parsed.String()
}

// identities returns the IDs of the managed resources and of the quickstart's role, which would change if
// they were recreated.
func (in *installation) identities(t *testing.T) string {
	t.Helper()
	uids := in.setpoint(t, "get", "managed", "-o", "jsonpath={.items[*].metadata.uid}")
	if uids == "" {
		t.Fatal("there are no resources")
	}
	return uids + " and the OID " + in.sql(t, in.playground, "SELECT 'app'::regrole::oid")
}

// checkResumed checks that the quickstart is unchanged, that its Secret is readable, and that an edit from
// the user's own CLI takes effect.
func (in *installation) checkResumed(t *testing.T, identities string) {
	t.Helper()
	if got := in.identities(t); got != identities {
		t.Errorf("the resources were %s\nand are %s", identities, got)
	}
	in.checkQuickstart(t)
	in.script(t, `setpoint patch database/orders -p '{"spec": {"forProvider": {"connectionLimit": 7}}}'
		setpoint wait --for=condition=Ready -f examples/quickstart --timeout `+patience.String())
	if got := in.sql(t, in.playground, "SELECT datconnlimit FROM pg_database WHERE datname = 'orders'"); got != "7" {
		t.Errorf("the connection limit is %s", got)
	}
	in.script(t, "setpoint apply -f examples/quickstart --wait")
}

// checkQuickstart checks that examples/quickstart and examples/nats.yaml exist in the playground, and not in
// the store.
func (in *installation) checkQuickstart(t *testing.T) {
	t.Helper()
	key := func(name string) string {
		return in.setpoint(t, "get", "secret", "app-credentials", "--reveal", "-o", "jsonpath={.stringData."+name+"}")
	}
	login := url.URL{
		Scheme: "postgres", User: url.UserPassword(key("username"), key("password")),
		Host: net.JoinHostPort(key("host"), key("port")), Path: "orders",
	}
	const whoAndWhere = "SELECT current_user, datname, datconnlimit FROM pg_database WHERE datname = current_database()"
	if got := in.sql(t, in.playground, whoAndWhere, login.String()); got != "app|orders|50" {
		t.Errorf("psql with the connection secret is %q", got)
	}
	if _, err := in.try(nil, slices.Concat(in.playground, []string{
		"-c", "SELECT", login.String() + "?sslmode=disable",
	})...); err == nil || !strings.Contains(err.Error(), "no encryption") {
		t.Errorf("a login without TLS got %v", err)
	}
	streams := in.streams(t)
	if _, ok := streams["orders"]; !ok {
		t.Error("the playground's NATS has no stream orders")
	}
	if _, ok := streams["SETPOINT_CHANGES"]; ok {
		t.Error("the playground's NATS is Setpoint's own bus")
	}
	if got := in.sql(t, in.store, "SELECT rolname FROM pg_roles WHERE rolname = 'app' UNION SELECT datname FROM "+
		"pg_database WHERE datname = 'orders'"); got != "" {
		t.Errorf("the store has %q", got)
	}
}
