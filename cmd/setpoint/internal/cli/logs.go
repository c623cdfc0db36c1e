package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type logsCommand struct {
	container string
	follow    bool
	tail      int32
}

func newLogs() *cobra.Command {
	var l logsCommand
	cmd := withServer(&cobra.Command{
		Use:   "logs pod/NAME",
		Short: "Print the log of a Pod's container, across its restarts",
		Example: `  setpoint logs pod/web-0
  setpoint logs web-0 -c sidecar --tail 20 -f`,
		ValidArgsFunction: completeWith(func(ctx context.Context, in *invocation, args []string, _ string) []string {
			if len(args) > 0 {
				return nil
			}
			return namesOf(ctx, in, "pod.core", "pod/")
		}),
	}, l.run)
	cmd.Flags().StringVarP(&l.container, "container", "c", "", "the `NAME` of the container, if the Pod has several")
	cmd.Flags().BoolVarP(&l.follow, "follow", "f", false,
		"keep printing the log until the container has ended and will not restart")
	cmd.Flags().Int32Var(&l.tail, "tail", -1, "print only this many `LINES` from the end; -1 prints the whole log")
	return cmd
}

func (l *logsCommand) run(ctx context.Context, in *invocation, args []string) error {
	switch {
	case l.tail < -1:
		return fmt.Errorf("--tail is %d; use 0 or more, or -1 for all", l.tail)
	case len(args) == 0:
		return errors.New("name a Pod, as pod/NAME or NAME")
	case len(args) == 1 && !strings.Contains(args[0], "/"):
		args = []string{"pod.core", args[0]}
	}
	ref, err := openOne(in, args)
	if err != nil {
		return err
	}
	got, err := in.client.Get(ctx, &apiv1.GetRequest{Ref: ref})
	if err != nil {
		return err
	}
	if r := got.GetResource(); r.GetKind() != pod.Kind || r.GetApiVersion() != pod.APIVersion {
		return fmt.Errorf("only a Pod has a log; to find those of %s, run `setpoint tree %[1]s`", subjectOf(ref))
	}
	request := &apiv1.ReadLogRequest{Ref: client.RefOf(got.GetResource()), Container: l.container}
	if l.tail >= 0 {
		request.TailLines = &l.tail
	}
	err = l.print(ctx, in, request)
	if l.follow {
		return untilInterrupted(ctx, err)
	}
	return err
}

// print prints the log. While it follows, it retries through an outage of the server or the agent.
func (l *logsCommand) print(ctx context.Context, in *invocation, request *apiv1.ReadLogRequest) error {
	const interval = 250 * time.Millisecond
	// This is more than a node keeps. Without a limit, a container that writes constantly would keep the command
	// running even without -f.
	budget := 16 << 20
	for failing := false; ; {
		piece, err := in.client.ReadLog(ctx, request)
		switch following := l.follow && request.GetCursor() != ""; {
		case following && errors.Is(err, client.ErrNotFound):
			return nil
		case following && (errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOverloaded) ||
			errors.Is(err, client.ErrProviderFailed)):
			if !failing {
				in.printNote("warning: %s; trying again", output.Clean(err.Error()))
			}
		case err != nil:
			return err
		default:
			if _, err := in.stdout.Write(piece.GetText()); err != nil {
				return err
			}
			request.Cursor = piece.GetCursor()
			budget -= len(piece.GetText())
			if piece.GetEnded() || !l.follow && (!piece.GetMore() || budget <= 0) {
				return nil
			}
		}
		failing = err != nil
		if !piece.GetMore() && !loop.Sleep(ctx, interval) {
			return ctx.Err()
		}
	}
}
