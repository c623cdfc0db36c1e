// Command setpoint is Setpoint's one binary: the command line, each service, and
// `setpoint dev`, which runs them all on one machine.
//
// The first SIGINT or SIGTERM asks the command to stop in order. The second ends
// the process at once, which every service is built to survive.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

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
	root := cli.NewRoot()
	root.AddCommand(dev.NewCommand(), serve.NewCommand(), serve.NewMigrateCommand())
	root.AddCommand(serve.NewRestoreCommand(), serve.NewRotateKeyCommand())
	root.AddCommand(providercmd.NewCommand(), setup.NewCommand())
	os.Exit(cli.Execute(untilSignal(), root))
}

// untilSignal handles the second signal itself. Restoring the default would not
// do: a shell starts a background job with SIGINT ignored.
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
