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
	// server is good unless notFound says otherwise.
	server   contexts.Context
	notFound error
	// namespace is -n as it was given, so it may be empty.
	namespace      string
	stdin          io.Reader
	stdout, stderr io.Writer

	options []client.Option
	client  *client.Client
}

// withServer makes cmd run action as one trace, and gives it the flags that find
// the server. They are cmd's own, and cobra also takes them before its name.
func withServer(cmd *cobra.Command, action func(ctx context.Context, in *invocation, args []string) error) *cobra.Command {
	flags := newServerFlags()
	flags.addTo(cmd)
	namespace := cmd.Flags().StringP("namespace", "n", "", "the `NAMESPACE` to work in (default: the context's, else \"default\")")
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeWith(manyResources)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in := invocation{command: cmd, namespace: *namespace}
		in.server, in.notFound = flags.find()
		in.stdin, in.stdout, in.stderr = interruptible(cmd.Context(), cmd.InOrStdin()), cmd.OutOrStdout(), cmd.ErrOrStderr()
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
		const patience = 2 * time.Second
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		if err := flush(ctx); err != nil {
			in.note("warning: the trace was not exported: %v", err)
		}
	}()
	ctx, span := tracing.Tracer(telemetry.Scope).Start(telemetry.WithParent(ctx, os.Getenv("TRACEPARENT")), name)
	defer span.End()
	in.options = []client.Option{client.WithTracerProvider(tracing)}
	defer in.disconnect()

	if err = action(ctx); err == nil || errors.Is(err, errDifferences) {
		return err
	}
	span.SetStatus(codes.Error, "the command failed")
	switch {
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return errors.New("interrupted; whatever the server has accepted goes on")
	case errors.Is(err, errTimedOut):
		return in.withProblems(ctx, err)
	case errors.Is(err, client.ErrUnauthenticated):
		return fmt.Errorf("%w\nPass a token of %s with --token or SETPOINT_TOKEN.", err, in.server.Server) //nolint:staticcheck,revive // It is printed as it is.
	default:
		return err
	}
}

// connect makes the client. Commands call it once their arguments and files are
// known to be good, so that those mistakes show without a server.
func (in *invocation) connect() (err error) {
	if errors.Is(in.notFound, devenv.ErrNotRunning) {
		return errors.New(`no server: start one with "setpoint dev", or name one with --server or SETPOINT_SERVER, or with "setpoint context set"`)
	} else if in.notFound != nil {
		return in.notFound
	}
	in.client, err = client.New(in.server.Server, in.server.Token, append(in.options, client.WithSecurity(client.Security(in.server.Client)))...)
	return err
}

func (in *invocation) disconnect() {
	if in.client != nil {
		_ = in.client.Close() // Every answer is in.
	}
}

func (in *invocation) namespaceOrDefault() string {
	return cmp.Or(in.chosenNamespace(), manifest.DefaultNamespace)
}

// chosenNamespace is -n, or else the context's. It is empty if neither names one.
func (in *invocation) chosenNamespace() string { return cmp.Or(in.namespace, in.server.Namespace) }

// given reports whether a flag was on the command line, even with an empty value.
func (in *invocation) given(flag string) bool { return in.command.Flags().Changed(flag) }

// firstGiven spells the first of flags that was given, or returns "".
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
	in.say("%s %s", manifest.FullName(result.GetResource()), outcome)
	in.warn(result)
}

func (in *invocation) warn(result *apiv1.Result) {
	if result.GetWarning() != "" {
		in.note("warning: %s: %s", manifest.ShortName(result.GetResource()), output.Clean(result.GetWarning()))
	}
}

// say prints a result. A write to a closed pipe ends the process by itself, and
// no other failure to print should hide that the server has acted.
func (in *invocation) say(format string, args ...any) {
	_, _ = fmt.Fprintf(in.stdout, format+"\n", args...)
}

// note prints what is for people only.
func (in *invocation) note(format string, args ...any) {
	_, _ = fmt.Fprintf(in.stderr, format+"\n", args...)
}
