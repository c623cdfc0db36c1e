package setup

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/bootstrap"
	"github.com/setpoint/setpoint/internal/platform/loop"
)

// The files in the folder of --playground, besides the CA certificate of both servers.
const (
	playgroundPostgresURLFile = "playground-postgres-url"
	playgroundPasswordFile    = "playground-password"
	playgroundNATSURLFile     = "playground-nats-url"
)

type playground struct {
	bootstrap.Playground
	superuserURL string
}

// readPlayground reads the playground's folder. Its errors omit the URLs, which contain secrets.
func readPlayground(dir string) (p playground, err error) {
	var natsURL string
	for name, value := range map[string]*string{
		playgroundPostgresURLFile: &p.superuserURL, playgroundPasswordFile: &p.Password, playgroundNATSURLFile: &natsURL,
		caFile: &p.CA,
	} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return p, err
		}
		*value = strings.TrimSpace(string(text))
	}
	postgres, err := pgx.ParseConfig(p.superuserURL)
	if err != nil {
		return p, fmt.Errorf("%s: %w", playgroundPostgresURLFile, err) // pgx masks the password.
	}
	nats, err := url.Parse(natsURL)
	if err != nil || nats.User.Username() == "" {
		return p, errors.New(playgroundNATSURLFile + " is not of the form tls://TOKEN@HOST:PORT")
	}
	p.PostgresHost = postgres.Host
	p.PostgresPort = int(postgres.Port)
	p.NATSURL = nats.Scheme + "://" + nats.Host
	p.NATSToken = nats.User.Username()
	return p, nil
}

// createLogin retries until Postgres is up, because it may still be initialising.
func (p playground) createLogin(ctx context.Context) error {
	for cause := error(nil); ; {
		err := bootstrap.CreateLogin(ctx, p.superuserURL, p.Password)
		if err == nil {
			return nil
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if !loop.Sleep(ctx, time.Second) {
			return fmt.Errorf("make the playground's login: %w; see the log of its Postgres", cause)
		}
	}
}
