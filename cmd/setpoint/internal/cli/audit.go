package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type auditCommand struct {
	actor, since  string
	format        dataFormat
	allNamespaces bool
}

func newAudit() *cobra.Command {
	var a auditCommand
	cmd := withServer(&cobra.Command{
		Use:   "audit [KIND | KIND/NAME]",
		Short: "Show who changed resources or revealed Secrets, oldest first",
		Example: `  setpoint audit secret/orders
  setpoint audit -A --actor alice --since 7d`,
	}, a.run)
	cmd.Flags().StringVar(&a.actor, "actor", "", "show only the entries of the token or the identity with this `NAME`")
	cmd.Flags().StringVar(&a.since, "since", "", "show only the last `DURATION`, such as 2h or 7d")
	cmd.Flags().BoolVarP(&a.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	a.format.register(cmd)
	return cmd
}

func (a *auditCommand) run(ctx context.Context, in *invocation, args []string) error {
	request, err := a.request(in, args)
	if err != nil {
		return err
	}
	encode, err := a.format.encoder()
	if err != nil {
		return err
	}
	if err := in.connect(); err != nil {
		return err
	}
	var entries []output.AuditEntry
	for more := true; more; {
		page, err := in.client.ListAudit(ctx, request)
		if err != nil {
			return err
		}
		for _, e := range page.GetEntries() {
			entries = append(entries, output.AuditEntryOf(e))
		}
		request.Cursor = page.GetCursor()
		more = page.GetMore()
	}
	switch {
	case encode != nil:
		return encode.Typed(in.stdout, output.List(entries))
	case len(entries) == 0:
		in.printNote("No entries found.")
		return nil
	default:
		return output.AuditTable(in.stdout, entries)
	}
}

func (a *auditCommand) request(in *invocation, args []string) (*apiv1.ListAuditRequest, error) {
	ref, err := logSubject(in, args, a.allNamespaces)
	request := &apiv1.ListAuditRequest{Ref: ref, Actor: a.actor, PageSize: limits.PageSize}
	if err != nil || a.since == "" {
		return request, err
	}
	span, err := parseDuration("--since", a.since)
	request.StartTime = timestamppb.New(time.Now().Add(-span))
	return request, err
}
