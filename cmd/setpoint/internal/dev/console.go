package dev

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/serve"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console"
)

// sessionKeyFile is the file in the tokens folder that holds the key of the console's cookies.
const sessionKeyFile = "console-session"

// linkLifetime is how long the printed sign-in link is valid.
const linkLifetime = 7 * 24 * time.Hour

// listenForConsole tries the default port first, unless the API was given port 0. The console always listens on
// loopback, whatever address the API has.
func (d *instance) listenForConsole(ctx context.Context) (net.Listener, error) {
	if _, port, _ := net.SplitHostPort(d.listen); port != "0" {
		_, usual, _ := net.SplitHostPort(serve.DefaultConsoleAddress)
		d.ports.Console, _ = strconv.Atoi(usual)
	}
	return listenOnSomePort(ctx, loopback, &d.ports.Console, false)
}

func (d *instance) startConsole(ctx context.Context) error {
	listener, err := d.listenForConsole(ctx)
	if err != nil {
		return fmt.Errorf("start the console: %w", err)
	}
	d.consoleTier = newTier(d.fail)
	d.consoleTier.start("console", d.log.of("console"),
		func(ctx context.Context, log *slog.Logger, _ trace.TracerProvider) error {
			return console.Run(ctx, console.Config{
				Listener: listener, Server: d.address(), Security: client.Security(d.security().Client),
				SessionKey: console.FixedKey(d.credentials.sessionKey), TraceURL: d.traceURL, Log: log,
			})
		})
	return nil
}

func (d *instance) consoleURL() string {
	return "http://" + net.JoinHostPort(loopback, strconv.Itoa(d.ports.Console))
}

// consoleLink returns a sign-in link with a new token. Printed text ends up in scrollback and pasted logs, and
// unlike the admin token, this token expires and can be revoked.
func (d *instance) consoleLink(ctx context.Context) string {
	made, err := d.client.CreateToken(ctx, &apiv1.CreateTokenRequest{
		Token: &apiv1.Token{Name: "console-" + strings.ToLower(rand.Text()[:6]), Role: apiv1.Role_ROLE_ADMIN},
		Ttl:   durationpb.New(linkLifetime),
	})
	if err != nil {
		d.log.file.WarnContext(ctx, "cannot make a token for the console's link", "error", err)
		return d.consoleURL()
	}
	return console.SignInLink(d.consoleURL(), made.GetSecret())
}
