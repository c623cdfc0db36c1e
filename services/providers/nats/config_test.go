package nats_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

// selfSigned returns a certificate for loopback that is its own authority, and its key.
func selfSigned(t *testing.T) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"nats.test"},
	}
	template.Subject.CommonName = rand.Text()
	return string(pem.EncodeToMemory(&pem.Block{
			Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private)),
		})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}))
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestTLSWithAClientCertificateAndAPassword(t *testing.T) {
	t.Parallel()
	const password = "s3cret,with@odd:marks"
	serverCert, serverKey := selfSigned(t)
	clientCert, clientKey := selfSigned(t)
	listen := func(first bool) *node {
		return startNode(t,
			fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 30, "+
				"handshake_first: %t}\nauthorization {user: admin, password: %q}",
				file(t, serverCert), file(t, serverKey), file(t, clientCert), first, password))
	}
	n := listen(false)
	config := func(n *node, password string, tls object) object {
		return object{"url": n.url(), "username": "admin", "password": password, "tls": tls}
	}
	good := object{"ca": serverCert, "certificate": clientCert, "key": clientKey}
	r := rigWith(t, config(n, password, good))
	orders := r.resource("Stream", "orders", `{}`).do("create")
	equal(t, "the connection details", orders.seen.GetConnectionDetails(),
		map[string][]byte{"url": []byte(n.url()), "stream": []byte("orders")})
	r.with(config(listen(true), password, object{
		"ca": serverCert, "certificate": clientCert, "key": clientKey, "serverName": "nats.test", "handshakeFirst": true,
	})).target()

	expectError(t, r.with(config(n, "wrong-password", good)).failure(), retry, "Authorization Violation")
	expectError(t, r.with(config(n, password, object{
		"ca": clientCert, "certificate": clientCert, "key": clientKey,
	})).failure(), retry, "unknown authority")
	expectError(t, r.with(config(n, password, object{"ca": serverCert})).failure(), retry, "connect to")
	expectError(t, r.with(config(startNode(t, ""), password, good)).failure(), retry, "secure connection not available")
}

func TestATokenOrAnNKeyLogsIn(t *testing.T) {
	t.Parallel()
	r := rigWith(t, object{"url": startNode(t, "authorization {token: open-sesame}").url(), "token": "open-sesame"})
	r.resource("Stream", "orders", `{}`).do("create")

	user := must(nkeys.CreateUser())
	n := startNode(t, fmt.Sprintf("authorization {users: [{nkey: %s}]}", must(user.PublicKey())))
	r.with(object{"url": n.url(), "nkeySeed": string(must(user.Seed())) + "\n"}).resource("Stream",
		"orders", `{}`).do("create")
}

func TestACredsFileLogsIn(t *testing.T) {
	t.Parallel()
	operator := must(nkeys.CreateOperator())
	system := must(nkeys.CreateAccount())
	account := must(nkeys.CreateAccount())
	user := must(nkeys.CreateUser())
	systemID, accountID := must(system.PublicKey()), must(account.PublicKey())
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.DiskStorage = jwt.NoLimit
	n := startNode(t,
		fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}",
			must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
			systemID, must(jwt.NewAccountClaims(systemID).Encode(operator)), accountID, must(claims.Encode(operator))))
	creds := must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed())))

	orders := rigWith(t, object{"url": n.url(), "credentials": string(creds)}).resource("Stream",
		"orders", `{}`).do("create")
	if target := orders.seen.GetTarget(); !strings.Contains(target, accountID) {
		t.Errorf("the target %s lacks the account", target)
	}
}

func TestABadConfigIsRefusedBeforeAnyConnection(t *testing.T) {
	t.Parallel()
	n := startNode(t, "")
	r, seed := rigWith(t, nil), string(must(must(nkeys.CreateUser()).Seed()))
	for words, config := range map[string]object{
		"url has credentials":  {"url": strings.Replace(n.url(), "//", "//admin:hunter2@", 1)},
		"nats://HOST:PORT":     {"url": n.url() + ","},
		"or with tls":          {"url": strings.Replace(n.url(), "nats:", "http:", 1)},
		"more than one way":    {"token": "hunter2", "username": "admin"},
		"no username":          {"password": "hunter2"},
		"not a user's seed":    {"nkeySeed": "hunter2"},
		"text of a .creds":     {"credentials": seed},
		"its domain":           {"domain": "a.b"},
		"its inboxPrefix":      {"inboxPrefix": "a.>"},
		"not a file's name":    {"tls": object{"ca": "ca.pem"}},
		"are not a pair in PE": {"tls": object{"key": "hunter2"}},
	} {
		if config["url"] == nil {
			config["url"] = n.url()
		}
		refusal := r.with(config).failure()
		expectError(t, refusal, terminal, words)
		if strings.Contains(refusal.GetMessage(), "hunter2") || strings.Contains(refusal.GetMessage(), seed) {
			t.Errorf("%q gives a secret away", refusal.GetMessage())
		}
	}
	equal(t, "the connections", must(n.Varz(nil)).TotalConnections, 0)
}

func TestAMissingRightIsNamed(t *testing.T) {
	t.Parallel()
	n := startNode(t, `authorization {users: [
		{user: least, password: pw-1,
			permissions: {publish: ["$SYS.REQ.USER.INFO", "$JS.API.INFO", "$JS.API.STREAM.>", "$JS.API.CONSUMER.>"],
			subscribe: ["_INBOX.>", "$JS.EVENT.ADVISORY.>"]}}
		{user: reader, password: pw-1,
			permissions: {publish: ["$SYS.REQ.USER.INFO", "$JS.API.INFO", "$JS.API.STREAM.INFO.*"], subscribe: ["mine.>"]}}
		{user: nameless, password: pw-1, permissions: {publish: ["$JS.API.>"]}}]}`)
	least := rigWith(t, object{"url": n.url(), "username": "least", "password": "pw-1"})
	least.watch().expect("everything")
	least.resource("Stream", "orders", `{}`).do("create")
	for _, res := range least.oneOfEach("mine") {
		res.do("create").do("delete")
	}

	expectError(t, least.with(object{"url": n.url(), "username": "nameless", "password": "pw-1"}).failure(),
		retry, "may not publish to $SYS.REQ.USER.INFO")
	expectError(t, least.with(object{"url": n.url(), "username": "reader", "password": "pw-1"}).failure(),
		retry, "inboxPrefix")
	reader := least.with(object{"url": n.url(), "username": "reader", "password": "pw-1", "inboxPrefix": "mine"})
	expectError(t, reader.resource("Stream", "orders", `{}`).try("delete"), retry,
		"may not publish to $JS.API.STREAM.DELETE.orders")
	if _, err := reader.watch().stream.Recv(); err == nil ||
		!strings.Contains(err.Error(), "subscribe to $JS.EVENT.ADVISORY.>") {
		t.Errorf("a watch without the right to it: %v", err)
	}
}
