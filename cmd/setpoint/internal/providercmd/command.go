// Package providercmd holds the commands for provider authors. They call a provider directly, and need no Setpoint
// server.
package providercmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/variables"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/libs/provider/providertest"
)

// NewCommand returns `setpoint provider`.
func NewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "provider",
		Short: "Test a provider that you are writing",
		// Without these, a mistyped "test" would print help and exit 0, which CI takes for a pass.
		Args:               cobra.ArbitraryArgs,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(*cobra.Command, []string) error {
			return errors.New("setpoint provider has one command, test; see setpoint provider test --help")
		},
	}
	cmd.AddCommand(newTest())
	return cmd
}

type testCommand struct {
	address, token, tokenFile string
	security                  secure.Settings
	paths, keepNames          []string
	timeout                   time.Duration
	variables                 variables.Flags
}

func newTest() *cobra.Command {
	var t testCommand
	cmd := &cobra.Command{
		Use:   "test --address HOST:PORT -f FILE",
		Short: "Run the conformance checks on a provider",
		Long: `Run the conformance checks on a provider, and print a line for each.

The files are ordinary manifests: Secrets, a ProviderConfig, and managed resources,
which may refer to each other. A resource that is given twice is updated from the
first to the second.

The checks create, change and delete real external resources in the ProviderConfig's
target, under random names. They never change what already exists, and they clean up
even after a failure or a single Ctrl-C.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return t.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&t.address, "address", "", "required: the `HOST:PORT` of the provider")
	flags.StringVar(&t.token, "provider-token", "", "required: the `TOKEN` that the provider expects")
	flags.StringVar(&t.tokenFile, "provider-token-file", "", "a `FILE` that holds the token")
	t.security.Register(flags, secure.DialsProviders)
	t.variables = variables.For(flags)
	flags.StringArrayVarP(&t.paths, "filename", "f", nil,
		"required: a `FILE` or folder of manifests, or - for standard input")
	flags.StringArrayVar(&t.keepNames, "keep-name", nil,
		"use the external name of this `KIND/NAME` instead of a random one, for kinds whose names are fixed")
	flags.DurationVar(&t.timeout, "timeout", 30*time.Second,
		"how long to wait for an external resource to become available, be deleted, or appear in a hint")
	return cmd
}

// complete reads the environment variables after the flags are parsed, so that --help cannot show the token.
func (t *testCommand) complete(cmd *cobra.Command) (err error) {
	if err := t.variables.Read(); err != nil {
		return err
	}
	if t.token, err = setting.Secret(cmd.Flags().Changed, "provider-token", t.token, t.tokenFile); err != nil {
		return err
	}
	switch {
	case t.address == "":
		return errors.New("setpoint provider test needs --address or SETPOINT_ADDRESS")
	case t.token == "":
		return errors.New("setpoint provider test needs --provider-token or SETPOINT_PROVIDER_TOKEN")
	case len(t.paths) == 0:
		return errors.New("setpoint provider test needs manifests to try; pass -f FILE")
	case t.timeout <= 0:
		return errors.New("--timeout must be more than 0, such as 30s")
	default:
		return nil
	}
}

func (t *testCommand) run(cmd *cobra.Command) error {
	if err := t.complete(cmd); err != nil {
		return err
	}
	security, err := t.security.Load(nil)
	if err != nil {
		return err
	}
	documents, err := t.read(cmd.Context(), cmd.InOrStdin())
	if err != nil {
		return err
	}
	suite, secrets, err := suiteOf(documents, t.keepNames)
	if err != nil {
		return err
	}
	suite.Patience = t.timeout
	// Otherwise a pipe into head would kill the process between a create and its delete.
	signal.Ignore(syscall.SIGPIPE)
	passed, skipped := 0, 0
	err = providertest.Run(cmd.Context(), t.address, t.token, suite, func(result providertest.Result) {
		verdict, detail := "ok", ""
		switch {
		case result.Failure != "":
			// The kit knows only the secrets that a schema marks.
			verdict = "FAIL"
			detail = ": " + mask.Text(result.Failure, secrets)
		case result.Skipped != "":
			verdict, detail = "skip", ": "+result.Skipped
			skipped++
		default:
			passed++
		}
		// Ignore errors, so that a closed pipe does not prevent the cleanup.
		_, _ = fmt.Fprintln(cmd.OutOrStdout(),
			output.Clean(fmt.Sprintf("%-4s  %s %s%s", verdict, result.Case, result.Check, detail)))
	}, grpc.WithTransportCredentials(security.ToProviders().Credentials(t.address)))
	if err != nil {
		return errors.New(mask.Text(err.Error(), secrets))
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%d checks passed, %d did not apply\n", passed, skipped)
	return err
}

// read reads the manifests, and stops waiting for standard input when ctx ends.
func (t *testCommand) read(ctx context.Context, stdin io.Reader) ([]input.Document, error) {
	var documents []input.Document
	read := make(chan error, 1)
	go func() {
		var err error
		documents, err = input.Read(t.paths, input.Options{Stdin: stdin, Repeats: true})
		read <- err
	}()
	select {
	case err := <-read:
		return documents, err
	case <-ctx.Done():
		return nil, errors.New("interrupted")
	}
}
