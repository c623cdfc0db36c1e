package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type eventsCommand struct {
	subject                         string
	format                          dataFormat
	watch, allNamespaces, noHeaders bool
}

func newEvents() *cobra.Command {
	var e eventsCommand
	cmd := withServer(&cobra.Command{
		Use:   "events [KIND | KIND/NAME]",
		Short: "Show the events of resources, oldest first",
		Example: `  setpoint events database/orders
  setpoint events -A -w`,
	}, e.run)
	cmd.Flags().StringVar(&e.subject, "for", "", "the same as the argument `KIND/NAME`")
	e.format.register(cmd)
	cmd.Flags().BoolVarP(&e.watch, "watch", "w", false, "keep printing new events until interrupted")
	cmd.Flags().BoolVarP(&e.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	cmd.Flags().BoolVar(&e.noHeaders, "no-headers", false, "omit the table's header")
	return cmd
}

func (e *eventsCommand) run(ctx context.Context, in *invocation, args []string) error {
	ref, err := e.ref(in, args)
	if err != nil {
		return err
	}
	show, err := e.newPrinter(in)
	if err != nil {
		return err
	}
	if err := in.connect(); err != nil {
		return err
	}
	events, cursor, err := listEvents(ctx, in.client, ref, "")
	if err != nil {
		return err
	}
	if len(events) == 0 && !e.watch && e.format == "" {
		in.printNote("No events found.")
	}
	if err := show(events); err != nil || !e.watch {
		return err
	}
	return untilInterrupted(ctx, pollEvents(ctx, in.client, ref, cursor, show))
}

func (e *eventsCommand) ref(in *invocation, args []string) (*apiv1.ResourceRef, error) {
	if e.subject != "" {
		args = append(args, e.subject)
	}
	return logSubject(in, args, e.allNamespaces)
}

// logSubject returns the resource, or the kind and namespace, whose events or audit entries are asked for.
func logSubject(in *invocation, args []string, allNamespaces bool) (*apiv1.ResourceRef, error) {
	if len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "/") {
		if allNamespaces {
			return nil, errors.New("a name is looked up in one namespace; use -n instead of -A")
		}
		return parseRef(args, in.namespaceOrDefault())
	}
	ref := &apiv1.ResourceRef{Kind: strings.Join(args, "")}
	if !allNamespaces {
		ref.Namespace = in.namespaceOrDefault()
	}
	return ref, nil
}

func (e *eventsCommand) newPrinter(in *invocation) (func([]*apiv1.Event) error, error) {
	encode, err := e.format.encoder()
	switch {
	case err != nil:
		return nil, err
	case encode == nil:
		table := output.EventTable{Namespaces: e.allNamespaces, NoHeaders: e.noHeaders}
		return func(events []*apiv1.Event) error { return table.Print(in.stdout, events) }, nil
	}
	return func(events []*apiv1.Event) error {
		var items []any
		for _, event := range events {
			items = append(items, output.EventValue(event))
		}
		if !e.watch {
			items = []any{output.List(items)}
		}
		for _, item := range items {
			if err := encode(in.stdout, item); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// pollEvents prints new events until ctx ends. Like a watch, it retries through an outage.
func pollEvents(
	ctx context.Context, c *client.Client, ref *apiv1.ResourceRef, cursor string, show func([]*apiv1.Event) error,
) error {
	const interval = 500 * time.Millisecond
	for loop.Sleep(ctx, interval) {
		events, next, err := listEvents(ctx, c, ref, cursor)
		if errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOverloaded) {
			continue
		} else if err != nil {
			return err
		}
		if err := show(events); err != nil {
			return err
		}
		cursor = next
	}
	return ctx.Err()
}

// listEvents returns every event after cursor, and the cursor after those.
func listEvents(
	ctx context.Context, c *client.Client, ref *apiv1.ResourceRef, cursor string,
) ([]*apiv1.Event, string, error) {
	var events []*apiv1.Event
	for {
		page, err := c.ListEvents(ctx, &apiv1.ListEventsRequest{Ref: ref, PageSize: limits.PageSize, Cursor: cursor})
		if err != nil {
			return nil, "", err
		}
		events = append(events, page.GetEvents()...)
		cursor = page.GetCursor()
		if !page.GetMore() {
			return events, cursor, nil
		}
	}
}
