// Command setpoint is Setpoint's one binary: the command line, each service, and
// `setpoint dev`, which runs them all on one machine.
//
// The first SIGINT or SIGTERM stops the command gracefully. The second ends the process at once, which every
// service is designed to survive.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/cli"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/dev"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/providercmd"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/serve"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/setup"
	"github.com/setpoint/setpoint/internal/platform/conceal"
	"github.com/setpoint/setpoint/services/node"
)

func main() {
	conceal.SecretFlags()
	node.ShimMain()
	os.Exit(cli.Execute(untilSignal(), newRoot()))
}

// newRoot returns the setpoint command with all its subcommands.
func newRoot() *cobra.Command {
	root := cli.NewRoot()
	cli.AddToGroup(root, cli.ServerGroup,
		dev.NewCommand(), serve.NewCommand(), setup.NewCommand(),
		serve.NewMigrateCommand(), serve.NewRestoreCommand(), serve.NewRotateKeyCommand())
	cli.AddToGroup(root, cli.OtherGroup, providercmd.NewCommand())
	return root
}

// untilSignal returns a context that ends at the first signal. It handles the second signal itself. Restoring the
// default handler would not work, because a shell starts a background job with SIGINT ignored.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		fmt.Fprintln(os.Stderr, "error: stopped at once by a second signal")
		os.Exit(1)
	}()
	return ctx
}
