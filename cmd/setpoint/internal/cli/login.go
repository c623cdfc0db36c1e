package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/contexts"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/signin"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const loginTimeout = 15 * time.Minute

type login struct {
	issuer            string
	device, noBrowser bool
	port              int
}

func newLogin() *cobra.Command {
	var l login
	cmd := withServer(&cobra.Command{
		Use:   "login",
		Short: "Sign in through the browser, and keep the session in the context",
		Long: `Sign in at your organisation's issuer, and keep the session in the context. If the server has
no context yet, one is created and becomes the current one.

The session is renewed for up to seven days, as long as the issuer agrees.`,
		Example: `  setpoint login --server setpoint.example.com:7400
  setpoint login --issuer company --device`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}, l.run)
	flags := cmd.Flags()
	flags.StringVar(&l.issuer, "issuer", "", "the `NAME` of the IdentityProvider, if there are several")
	flags.BoolVar(&l.device, "device", false, "use the device flow, with a browser on any other machine")
	flags.BoolVar(&l.noBrowser, "no-browser", false, "only print the page to open")
	flags.IntVar(&l.port, "callback-port", 0, "the `PORT` on 127.0.0.1 that the browser returns to (default: a free one)")
	cmd.MarkFlagsMutuallyExclusive("device", "callback-port")
	return cmd
}

func (l *login) run(ctx context.Context, in *invocation, _ []string) error {
	if flag := in.firstGiven("token", "token-file", "github-audience"); flag != "" {
		return fmt.Errorf("login takes no %s; to keep a token in a context, use setpoint context set", flag)
	}
	if err := in.connect(); err != nil {
		return err
	}
	api := in.client.As("")
	secret, err := l.signIn(ctx, in, api)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the sign-in was not completed within %s", loginTimeout)
	case err != nil:
		return fmt.Errorf("sign in: %s", err.Error()) // Unwrapped, it gets no advice to sign in.
	}
	name, earlier, err := saveSession(in.server, in.namespace, secret)
	if err != nil {
		return errors.Join(err, endSession(ctx, api, secret))
	}
	if err := endSession(ctx, api, earlier); err != nil {
		in.printNote("warning: the earlier session was not ended: %v", err)
	}
	caller, err := api.As(secret).GetCaller(ctx, &apiv1.GetCallerRequest{})
	if err != nil {
		return err
	}
	in.printResult("%s", output.CallerText(caller))
	in.printNote("You are signed in. The session is kept in context/%s.", output.Clean(name))
	if in.flags.token != "" || in.flags.tokenFile != "" {
		in.printNote("warning: commands use SETPOINT_TOKEN or SETPOINT_TOKEN_FILE instead, until you unset it")
	}
	return nil
}

func (l *login) signIn(ctx context.Context, in *invocation, api *client.Client) (secret string, err error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	flow := signin.Flow{API: api, Show: func(page, code string) {
		in.printNote("To sign in, open %s", output.Clean(page))
		if code != "" {
			in.printNote("The code is %s", output.Clean(code))
		} else if !l.noBrowser && signin.OpenBrowser(page) != nil {
			in.printNote("No browser could be started. If yours is on another machine, use --device.")
		}
	}}
	if flow.Issuer, err = l.chooseIssuer(ctx, api); err != nil {
		return "", err
	}
	if l.device {
		return flow.WithDevice(ctx)
	}
	return flow.WithBrowser(ctx, l.port)
}

func (l *login) chooseIssuer(ctx context.Context, api *client.Client) (string, error) {
	listed, err := api.ListIssuers(ctx, &apiv1.ListIssuersRequest{})
	switch names := listed.GetIdentityProviders(); {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", errors.New("the server has no IdentityProvider to sign in with; ask an admin for one, or for a token")
	case slices.Contains(names, l.issuer), l.issuer == "" && len(names) == 1:
		return cmp.Or(l.issuer, names[0]), nil
	case l.issuer == "":
		return "", fmt.Errorf("choose an IdentityProvider with --issuer: %s", strings.Join(names, ", "))
	default:
		return "", fmt.Errorf("there is no IdentityProvider %q; choose one of %s", l.issuer, strings.Join(names, ", "))
	}
}

// saveSession keeps a session in the context that the server was found in, or else in one that is named after the
// server and becomes current. It returns the context's name, and the session that it had.
func saveSession(server contexts.Context, namespace, secret string) (name, earlier string, err error) {
	name = server.Name
	err = contexts.Update(func(file *contexts.File) error {
		if name == "" {
			name = regexp.MustCompile(`^[^A-Za-z0-9]+|[^A-Za-z0-9_.@:-]`).ReplaceAllString(server.Server, "")
			file.Current = name
		}
		c, exists := file.Contexts[name]
		if exists && c.Server != server.Server {
			return fmt.Errorf("the context %s is for %s; make one for %s with setpoint context set",
				name, c.Server, server.Server)
		}
		earlier = c.Session
		c.Server, c.Client, c.Session, c.Namespace = server.Server, server.Client, secret, cmp.Or(namespace, c.Namespace)
		err := makePathsAbsolute(&c)
		file.Contexts[name] = c
		return err
	})
	return name, earlier, err
}

func endSession(ctx context.Context, api *client.Client, secret string) error {
	if secret == "" {
		return nil
	}
	_, err := api.EndSession(ctx, &apiv1.EndSessionRequest{Secret: secret})
	return err
}

func newLogout() *cobra.Command {
	return withServer(&cobra.Command{
		Use: "logout", Short: "End the context's session on every replica", Args: cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, logout)
}

func logout(ctx context.Context, in *invocation, _ []string) error {
	if err := in.connect(); err != nil {
		return err
	}
	if in.server.Session == "" {
		in.printNote("You are not signed in to %s.", in.server.Server)
		return nil
	}
	if err := endSession(ctx, in.client.As(""), in.server.Session); err != nil {
		return fmt.Errorf("you are still signed in: %w", err)
	}
	return contexts.Update(func(file *contexts.File) error {
		c := file.Contexts[in.server.Name]
		if c.Session == in.server.Session {
			c.Session = ""
			file.Contexts[in.server.Name] = c
		}
		in.printResult("signed out of %s", in.server.Server)
		if c.Token != "" || c.TokenFile != "" {
			in.printNote("Commands use the token of context/%s again.", output.Clean(in.server.Name))
		}
		return nil
	})
}
