package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/certtest"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// guardedStore is a Postgres that takes only clients with a certificate.
type guardedStore struct {
	*localpg.Server
	w *world
	// admin was connected before that.
	admin *pgconn.PgConn
}

func newGuardedStore(w *world) *guardedStore {
	s := &guardedStore{Server: pgtest.Server(w.t, nil), w: w}
	var err error
	s.admin, err = pgconn.Connect(w.t.Context(), s.URL("postgres"))
	w.check(err)
	w.t.Cleanup(func() { _ = s.admin.Conn().Close() })
	s.exec("ALTER SYSTEM SET ssl = on")
	s.exec("ALTER SYSTEM SET ssl_ca_file = 'ca.crt'")
	return s
}

func (s *guardedStore) exec(sql string) {
	_, err := s.admin.Exec(s.w.t.Context(), sql).ReadAll()
	s.w.check(err)
}

func (s *guardedStore) urlWith(v *certtest.Volume) string {
	return strings.Replace(s.URL("postgres"), "sslmode=disable", fmt.Sprintf("sslmode=verify-full&sslrootcert=%s&sslcert=%s&sslkey=%s", v.CA, v.Cert, v.Key), 1)
}

// use gives the server other files, and once it has loaded them ends its clients' sessions.
func (s *guardedStore) use(files certtest.Files) {
	data := filepath.Join(filepath.Dir(s.LogFile()), "data")
	info, err := os.Stat(data)
	s.w.check(err)
	for name, contents := range map[string][]byte{
		"server.crt": files.Cert, "server.key": files.Key, "ca.crt": files.CA,
		"pg_hba.conf": []byte("hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n"),
	} {
		s.w.check(os.WriteFile(filepath.Join(data, name), contents, 0o600))
		s.w.check(os.Chown(filepath.Join(data, name), int(info.Sys().(*syscall.Stat_t).Uid), -1))
	}
	s.exec("SELECT pg_reload_conf()")
	url := s.urlWith(certtest.Mount(s.w.t, files))
	s.w.eventually("the error of a client with the new files", "<nil>", func() string {
		conn, err := pgconn.Connect(s.w.t.Context(), url)
		if err == nil {
			err = conn.Close(s.w.t.Context())
		}
		return fmt.Sprint(err)
	})
	s.exec("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'setpoint-state'")
}

// guardedBus is a NATS that takes only clients with a certificate and a .creds file.
type guardedBus struct {
	w        *world
	port     int
	creds    string
	accounts func(*server.Options)
}

func newGuardedBus(w *world) *guardedBus {
	text := func(text string, err error) string {
		w.check(err)
		return text
	}
	key := func(pair nkeys.KeyPair, err error) (nkeys.KeyPair, string) {
		w.check(err)
		return pair, text(pair.PublicKey())
	}
	operator, operatorID := key(nkeys.CreateOperator())
	account, accountID := key(nkeys.CreateAccount())
	_, systemID := key(nkeys.CreateAccount())
	user, userID := key(nkeys.CreateUser())
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1}
	resolver := &server.MemAccResolver{}
	w.check(resolver.Store(accountID, text(claims.Encode(operator))))
	w.check(resolver.Store(systemID, text(jwt.NewAccountClaims(systemID).Encode(operator))))

	seed, err := user.Seed()
	w.check(err)
	creds, err := jwt.FormatUserConfig(text(jwt.NewUserClaims(userID).Encode(account)), seed)
	w.check(err)
	return &guardedBus{w: w, port: stack.FreePort(), creds: fileWith(w.t, string(creds)), accounts: func(o *server.Options) {
		o.TrustedKeys, o.AccountResolver, o.SystemAccount = []string{operatorID}, resolver, systemID
	}}
}

// use starts the server, or starts it again, with files.
func (b *guardedBus) use(files certtest.Files) {
	if b.w.NATS != nil {
		b.w.NATS.Stop()
	}
	pair, err := tls.X509KeyPair(files.Cert, files.Key)
	b.w.check(err)
	cas := x509.NewCertPool()
	cas.AppendCertsFromPEM(files.CA)
	b.w.NATS, err = localnats.Start(b.w.t.Context(), localnats.Config{Dir: filepath.Join(b.w.Dir, "nats"), Port: b.port, Secure: func(o *server.Options) {
		b.accounts(o)
		o.TLSConfig, o.TLSTimeout = &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: cas, ClientAuth: tls.RequireAndVerifyClientCert}, patience.Seconds()
	}})
	b.w.check(err)
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
