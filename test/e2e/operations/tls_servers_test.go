package operations_test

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
	"github.com/setpoint/setpoint/internal/testkit/wait"
	"github.com/setpoint/setpoint/test/e2e"
)

// tlsStore is a Postgres that takes only clients with a certificate.
type tlsStore struct {
	*localpg.Server
	sp *e2e.Setpoint
	// admin is a connection from before certificates were required.
	admin *pgconn.PgConn
}

func newTLSStore(sp *e2e.Setpoint) *tlsStore {
	s := &tlsStore{Server: pgtest.Server(sp.T, nil), sp: sp}
	var err error
	s.admin, err = pgconn.Connect(sp.T.Context(), s.URL("postgres"))
	sp.Must(err)
	sp.T.Cleanup(func() { _ = s.admin.Conn().Close() })
	s.exec("ALTER SYSTEM SET ssl = on")
	s.exec("ALTER SYSTEM SET ssl_ca_file = 'ca.crt'")
	return s
}

func (s *tlsStore) exec(sql string) {
	_, err := s.admin.Exec(s.sp.T.Context(), sql).ReadAll()
	s.sp.Must(err)
}

func (s *tlsStore) urlWith(v *certtest.Volume) string {
	return strings.Replace(s.URL("postgres"), "sslmode=disable",
		fmt.Sprintf("sslmode=verify-full&sslrootcert=%s&sslcert=%s&sslkey=%s", v.CA, v.Cert, v.Key), 1)
}

// use gives the server other files, and once it has loaded them ends its clients' sessions.
func (s *tlsStore) use(files certtest.Files) {
	data := filepath.Join(filepath.Dir(s.LogFile()), "data")
	info, err := os.Stat(data)
	s.sp.Must(err)
	for name, contents := range map[string][]byte{
		"server.crt": files.Cert, "server.key": files.Key, "ca.crt": files.CA,
		"pg_hba.conf": []byte("hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n"),
	} {
		s.sp.Must(os.WriteFile(filepath.Join(data, name), contents, 0o600))
		s.sp.Must(os.Chown(filepath.Join(data, name), int(info.Sys().(*syscall.Stat_t).Uid), -1))
	}
	s.exec("SELECT pg_reload_conf()")
	url := s.urlWith(certtest.Mount(s.sp.T, files))
	wait.Until(s.sp.T, "Postgres to accept the new certificate", func() error {
		conn, err := pgconn.Connect(s.sp.T.Context(), url)
		if err != nil {
			return err
		}
		return conn.Close(s.sp.T.Context())
	})
	s.exec("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'setpoint-state'")
}

// tlsBus is a NATS that takes only clients with a certificate and a .creds file.
type tlsBus struct {
	sp       *e2e.Setpoint
	port     int
	creds    string
	accounts func(*server.Options)
}

func newTLSBus(sp *e2e.Setpoint) *tlsBus {
	text := func(text string, err error) string {
		sp.Must(err)
		return text
	}
	key := func(pair nkeys.KeyPair, err error) (nkeys.KeyPair, string) {
		sp.Must(err)
		return pair, text(pair.PublicKey())
	}
	operator, operatorID := key(nkeys.CreateOperator())
	account, accountID := key(nkeys.CreateAccount())
	_, systemID := key(nkeys.CreateAccount())
	user, userID := key(nkeys.CreateUser())
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1}
	resolver := &server.MemAccResolver{}
	sp.Must(resolver.Store(accountID, text(claims.Encode(operator))))
	sp.Must(resolver.Store(systemID, text(jwt.NewAccountClaims(systemID).Encode(operator))))

	seed, err := user.Seed()
	sp.Must(err)
	creds, err := jwt.FormatUserConfig(text(jwt.NewUserClaims(userID).Encode(account)), seed)
	sp.Must(err)
	return &tlsBus{sp: sp, port: stack.FreePort(), creds: fileWith(sp.T, string(creds)),
		accounts: func(o *server.Options) {
			o.TrustedKeys = []string{operatorID}
			o.AccountResolver = resolver
			o.SystemAccount = systemID
		}}
}

// use starts the server, or starts it again, with files.
func (b *tlsBus) use(files certtest.Files) {
	if b.sp.NATS != nil {
		b.sp.NATS.Stop()
	}
	pair, err := tls.X509KeyPair(files.Cert, files.Key)
	b.sp.Must(err)
	cas := x509.NewCertPool()
	cas.AppendCertsFromPEM(files.CA)
	b.sp.NATS, err = localnats.Start(b.sp.T.Context(),
		localnats.Config{Dir: filepath.Join(b.sp.Dir, "nats"), Port: b.port, Secure: func(o *server.Options) {
			b.accounts(o)
			o.TLSConfig = &tls.Config{
				Certificates: []tls.Certificate{pair}, ClientCAs: cas, ClientAuth: tls.RequireAndVerifyClientCert,
			}
			o.TLSTimeout = e2e.Patience.Seconds()
		}})
	b.sp.Must(err)
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
