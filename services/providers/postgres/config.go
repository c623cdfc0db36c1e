package postgres

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/setpoint/setpoint/libs/provider"
)

const (
	connectTimeout = 10 * time.Second
	idleTime       = time.Minute
)

type config struct {
	Host        string          `json:"host" setpoint:"required" minLength:"1" description:"The server's name or address, or the folder of its Unix socket."`
	Port        uint16          `json:"port" default:"5432" minimum:"1" description:"The server's port."`
	Username    string          `json:"username" setpoint:"required" minLength:"1" description:"A login with CREATEROLE and CREATEDB."`
	Password    provider.Secret `json:"password" description:"The login's password."`
	SSLMode     string          `json:"sslMode" enum:"disable,prefer,require,verify-ca,verify-full" description:"As in libpq: verify-ca checks who signed the server's certificate, and verify-full also that it is for the host. By default, a server on another machine must support TLS."`
	SSLRootCert string          `json:"sslRootCert" description:"The certificate authorities to trust, as PEM text. Without it, verify-full trusts the system's."`
	Database    string          `json:"database" default:"postgres" minLength:"1" description:"The maintenance database, the only one that the provider stays connected to. Not a template."`

	PlainPasswords bool `json:"plainPasswords" description:"Sends roles' passwords as text, for a host that refuses hashed ones, such as Neon. They may then show in the server's log. It needs sslMode require, verify-ca or verify-full."`
}

// poolConfig returns settings that come from c alone. A ProviderConfig must not
// be able to borrow credentials from the environment that the provider runs in.
func (c config) poolConfig() (*pgxpool.Config, error) {
	// pgx would fill in an empty host or login from the machine that it runs on.
	if c.Host == "" || c.Username == "" || c.Database == "" {
		return nil, provider.Terminal(errors.New("the ProviderConfig needs a host, a username and a database"))
	}
	if strings.ContainsRune(c.Host+c.Username+c.Database+c.Password.Reveal(), 0) {
		return nil, provider.Terminal(errors.New("the ProviderConfig has a NUL character, which Postgres does not accept"))
	}
	pool, err := blankConfig()
	if err != nil {
		return nil, fmt.Errorf("prepare the connection settings: %w", err)
	}
	pool.MaxConnIdleTime = idleTime
	pool.HealthCheckPeriod = idleTime / 4

	conn := pool.ConnConfig
	conn.Host = c.Host
	conn.Port = c.Port
	conn.Database = c.Database
	conn.User = c.Username
	conn.Password = c.Password.Reveal()
	conn.RuntimeParams = map[string]string{
		"application_name": "setpoint",
		"client_encoding":  "UTF8",
		// This keeps a user's function or table from shadowing one of the catalog.
		"search_path": "pg_catalog, pg_temp",
		// A check after a write must see what others committed meanwhile.
		"default_transaction_isolation": "read committed",
		// Compiling a query of the catalogs takes longer than running it.
		"jit": "off",
	}
	return pool, c.setTLS(&conn.Config)
}

// blankConfig returns a config that does not depend on the environment. pgx makes configs only by parsing, so every
// setting that it would look up is given here. The password keeps it from reading a password file.
func blankConfig() (*pgxpool.Config, error) {
	settings := fmt.Sprintf(`host=unset.invalid port=5432 dbname=unset user=unset password=unset connect_timeout=%d
		sslmode=disable sslrootcert='' sslcert='' sslkey='' sslpassword='' sslcertmode=disable sslnegotiation=postgres
		target_session_attrs=any min_protocol_version=3.0 max_protocol_version=3.0 channel_binding=prefer require_auth=''`,
		connectTimeout/time.Second)
	if os.Getenv("PGSERVICE") == "" {
		return pgxpool.ParseConfig(settings)
	}
	// PGSERVICE cannot be overridden with nothing, so an empty service takes its place.
	file, err := os.CreateTemp("", "setpoint-service-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString("[blank]\n")
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	path := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(file.Name())
	return pgxpool.ParseConfig(settings + " service=blank servicefile='" + path + "'")
}
