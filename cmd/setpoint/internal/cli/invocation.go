package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel/codes"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/contexts"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/devenv"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/internal/platform/traceexport"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// invocation is one run of a command that talks to the server.
type invocation struct {
	command *cobra.Command
	// server is valid only if notFound is nil.
	server   contexts.Context
	notFound error
	// flags are those from which the server was found.
	flags *serverFlags
	// namespace is -n as it was given, so it may be empty.
	namespace      string
	stdin          io.Reader
	stdout, stderr io.Writer

	options []client.Option
	client  *client.Client
}

// withServer makes cmd run action in one trace, and adds the flags that select the server. The flags belong to
// cmd, but cobra also accepts them before the command's name.
func withServer(
	cmd *cobra.Command, action func(ctx context.Context, in *invocation, args []string) error,
) *cobra.Command {
	flags := newServerFlags()
	flags.addTo(cmd)
	namespace := cmd.Flags().StringP("namespace", "n", "",
		"the `NAMESPACE` to work in (default: the context's, else \"default\")")
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeWith(manyResources)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in := invocation{command: cmd, flags: flags, namespace: *namespace}
		in.server, in.notFound = flags.find()
		in.stdin = interruptible(cmd.Context(), cmd.InOrStdin())
		in.stdout = cmd.OutOrStdout()
		in.stderr = cmd.ErrOrStderr()
		return in.run(cmd.Context(), cmd.CommandPath(), func(ctx context.Context) error { return action(ctx, &in, args) })
	}
	return cmd
}

func (in *invocation) run(ctx context.Context, name string, action func(context.Context) error) error {
	tracing, flush, err := traceexport.New(ctx, "setpoint-cli")
	if err != nil {
		return err
	}
	defer func() {
		const flushTimeout = 2 * time.Second
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := flush(ctx); err != nil {
			in.printNote("warning: the trace was not exported: %v", err)
		}
	}()
	ctx, span := tracing.Tracer(telemetry.Scope).Start(telemetry.WithParent(ctx, os.Getenv("TRACEPARENT")), name)
	defer span.End()
	in.options = []client.Option{client.WithTracerProvider(tracing)}
	defer in.disconnect()

	err = action(ctx)
	if err == nil || errors.Is(err, errDifferences) {
		return err
	}
	span.SetStatus(codes.Error, "the command failed")
	switch {
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return errors.New("interrupted; requests that the server has accepted still take effect")
	case errors.Is(err, errTimedOut):
		return in.withProblems(ctx, err)
	case errors.Is(err, client.ErrUnauthenticated) && in.server.Session != "" && in.server.Token == in.server.Session:
		return fmt.Errorf("%w\nRun: setpoint login", err)
	case errors.Is(err, client.ErrUnauthenticated):
		//nolint:staticcheck,revive // The message is printed as it is.
		return fmt.Errorf("%w\nPass a token of %s with --token or SETPOINT_TOKEN, or run setpoint login.",
			err, in.server.Server)
	default:
		return err
	}
}

// connect creates the client. Commands call it after they have validated their arguments and files, so that those
// errors are reported even without a server.
func (in *invocation) connect() (err error) {
	if errors.Is(in.notFound, devenv.ErrNotRunning) {
		return errors.New(`no server: start one with "setpoint dev", or name one with --server or SETPOINT_SERVER, ` +
			`or with "setpoint context set"`)
	} else if in.notFound != nil {
		return in.notFound
	}
	security := client.WithSecurity(client.Security(in.server.Client))
	tokens := client.WithTokenSource(in.flags.tokenSource(in.server))
	in.client, err = client.New(in.server.Server, in.server.Token, append(in.options, security, tokens)...)
	return err
}

func (in *invocation) disconnect() {
	if in.client != nil {
		_ = in.client.Close() // All calls have returned.
	}
}

func (in *invocation) namespaceOrDefault() string {
	return cmp.Or(in.chosenNamespace(), manifest.DefaultNamespace)
}

// chosenNamespace is -n, or else the context's. It is empty if neither names one.
func (in *invocation) chosenNamespace() string { return cmp.Or(in.namespace, in.server.Namespace) }

// given reports whether a flag was on the command line, even with an empty value.
func (in *invocation) given(flag string) bool { return in.command.Flags().Changed(flag) }

// firstGiven returns the first of the flags that was given, with its dashes, or "".
func (in *invocation) firstGiven(flags ...string) string {
	for _, name := range flags {
		switch flag := in.command.Flag(name); {
		case !flag.Changed:
		case flag.Shorthand != "":
			return "-" + flag.Shorthand
		default:
			return "--" + name
		}
	}
	return ""
}

// report prints what a write did to one resource.
func (in *invocation) report(result *apiv1.Result, outcome string) {
	in.printResult("%s %s", manifest.FullName(result.GetResource()), outcome)
	in.warn(result)
}

func (in *invocation) warn(result *apiv1.Result) {
	if result.GetWarning() != "" {
		in.printNote("warning: %s: %s", manifest.ShortName(result.GetResource()), output.Clean(result.GetWarning()))
	}
}

// printResult prints a result to standard output. It ignores errors: a write to a closed pipe ends the process
// anyway, and no other failure to print should hide that the server has acted.
func (in *invocation) printResult(format string, args ...any) {
	_, _ = fmt.Fprintf(in.stdout, format+"\n", args...)
}

// printNote prints a message for the user to standard error.
func (in *invocation) printNote(format string, args ...any) {
	_, _ = fmt.Fprintf(in.stderr, format+"\n", args...)
}
