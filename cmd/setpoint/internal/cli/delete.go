package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type deleteCommand struct {
	selection                        selection
	dryRun                           dryRun
	wait, deleteData, ignoreNotFound bool
	abandon, cancel                  bool
	cascade                          string
	timeout                          time.Duration
}

func newDelete() *cobra.Command {
	var d deleteCommand
	cmd := withServer(&cobra.Command{
		Use:   "delete (KIND/NAME... | KIND --all | KIND -l SELECTOR | -f FILE)",
		Short: "Delete resources and the things that they manage",
		Long: `Delete resources and the things that they manage. The server accepts or refuses
the request as a whole, and removes users before what they use, and children before
their parent.`,
		Example: `  setpoint delete role/app
  setpoint delete -f app.yaml --delete-data
  setpoint delete database/orders --cancel`,
	}, d.run)
	d.selection.register(cmd)
	d.dryRun.register(cmd)
	cmd.Flags().BoolVar(&d.wait, "wait", true, "wait until the resources are gone")
	cmd.Flags().DurationVar(&d.timeout, "timeout", defaultTimeout, "how long to wait; 0 is for ever")
	cmd.Flags().BoolVar(&d.deleteData, "delete-data", false, "consent to destroying things that hold data or were adopted")
	cmd.Flags().BoolVar(&d.ignoreNotFound, "ignore-not-found", false, "pass over resources that do not exist")
	cmd.Flags().BoolVar(&d.abandon, "abandon", false, "drop the records at once, whatever state they are in, and leave their things")
	cmd.Flags().StringVar(&d.cascade, "cascade", "foreground", "what becomes of their children: `orphan` keeps them, and foreground deletes them first")
	cmd.Flags().BoolVar(&d.cancel, "cancel", false, "withdraw deletes that have not been carried out")
	return cmd
}

func (d *deleteCommand) run(ctx context.Context, in *invocation, args []string) error {
	if err := d.check(in); err != nil {
		return err
	}
	q, err := d.selection.open(in, args)
	if err != nil {
		return err
	}
	if d.cancel {
		return d.withdraw(ctx, in, q)
	}
	targets, err := q.targets(ctx, in.client)
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		in.note("%s", q.nothing())
		return nil
	}
	var since *apiv1.WatchRequest
	if d.wait && !bool(d.dryRun) {
		if since, err = watchFromNow(ctx, in.client); err != nil {
			return err
		}
	}
	request := &apiv1.DeleteRequest{
		DeleteData: d.deleteData, Abandon: d.abandon, AllowMissing: d.ignoreNotFound || q.selectors != nil, ValidateOnly: bool(d.dryRun),
		OrphanChildren: d.cascade == "orphan",
	}
	for _, ref := range refsOf(targets) {
		request.Resources = append(request.Resources, &apiv1.Deletion{Ref: ref})
	}
	response, err := in.client.Delete(ctx, request)
	if err != nil {
		return blame(err, targets)
	}
	results := slices.DeleteFunc(response.GetResults(), func(r *apiv1.Result) bool { return r.GetResource() == nil })
	if since == nil {
		d.report(in, results)
		return nil
	}
	return d.await(ctx, in, results, since)
}

func (d *deleteCommand) check(in *invocation) error {
	switch flag := in.firstGiven("abandon", "delete-data", "cascade", "dry-run"); {
	case !slices.Contains([]string{"orphan", "foreground", "background"}, d.cascade):
		return fmt.Errorf("--cascade %s is not a choice; use orphan to keep the children, or foreground to delete them", d.cascade)
	case d.cancel && flag != "":
		return fmt.Errorf("--cancel withdraws a delete, so it cannot go with %s; leave out one of them", flag)
	case d.abandon && d.deleteData:
		return errors.New("--abandon leaves the thing and --delete-data consents to destroying it; leave out one of them")
	default:
		return nil
	}
}

// verb is what happens to each resource.
func (d *deleteCommand) verb() string {
	if d.abandon {
		return "abandoned"
	}
	return "deleted"
}

func (d *deleteCommand) report(in *invocation, results []*apiv1.Result) {
	underWay := 0
	for _, result := range results {
		in.report(result, d.verb()+d.dryRun.suffix())
		if result.GetOutcome() == apiv1.Outcome_OUTCOME_DELETING && !d.dryRun {
			underWay++
		}
	}
	if underWay > 0 {
		in.note(`%d of %d still going; "setpoint wait --for=delete" waits for that`, underWay, len(results))
	}
}

// watchFromNow returns a watch that starts at this moment. One stream, opened
// before the delete, is the only witness of the order in which kinds go.
func watchFromNow(ctx context.Context, c *client.Client) (*apiv1.WatchRequest, error) {
	for bookmark, err := range c.Watch(ctx, &apiv1.WatchRequest{}) {
		return &apiv1.WatchRequest{Cursor: bookmark.GetCursor()}, err
	}
	return nil, errors.New("the watch ended before its first bookmark")
}

func (d *deleteCommand) await(ctx context.Context, in *invocation, results []*apiv1.Result, since *apiv1.WatchRequest) error {
	var resources []*apiv1.Resource
	left := map[string]*apiv1.Resource{}
	for _, result := range results {
		in.warn(result)
		if r := result.GetResource(); left[r.GetMetadata().GetUid()] == nil {
			resources, left[r.GetMetadata().GetUid()] = append(resources, r), r
		}
	}
	if len(resources) == 0 {
		return nil
	}
	since.Selector = covering(resources)

	ctx, cancel := withTimeout(ctx, d.timeout)
	defer cancel()
	g := goal{verb: d.verb(), check: unlessHeld(client.UntilDeleted())}
	g.announce = func(r *apiv1.Resource) string { return manifest.FullName(r) + " " + d.verb() }
	progress := output.StartProgress(in.stderr, g.verb, displayNames(resources))
	for i, r := range resources {
		progress.Waiting(i, output.Explain(r))
	}
	check := g.tracked(in, resources, progress)
	err := followDeletions(ctx, in.client, since, left, check)
	if errors.Is(err, client.ErrCursorExpired) {
		err = in.client.Wait(ctx, resources, check) // The order is lost, but not the outcome.
	}
	return conclude(err, d.timeout, g.verb, len(resources), progress.Stop())
}

// followDeletions shows check each change to the resources in left, which are
// keyed by UID, until all have gone.
func followDeletions(ctx context.Context, c *client.Client, since *apiv1.WatchRequest, left map[string]*apiv1.Resource, check client.Check) error {
	for response, err := range c.Watch(ctx, since) {
		if err != nil {
			return err
		}
		for _, change := range response.GetChanges() {
			now := change.GetResource()
			given := left[now.GetMetadata().GetUid()]
			if given == nil {
				continue
			}
			if change.GetType() == apiv1.ChangeType_CHANGE_TYPE_DELETED {
				delete(left, now.GetMetadata().GetUid())
				now = nil
			}
			if _, err := check(given, now); err != nil {
				return err
			}
		}
		if len(left) == 0 {
			break
		}
	}
	return nil
}

// covering returns a selector that matches all of resources and little else.
func covering(resources []*apiv1.Resource) *apiv1.Selector {
	first := manifest.Ref(resources[0])
	selector := &apiv1.Selector{Kind: first.GetKind(), Namespace: first.GetNamespace()}
	for _, r := range resources {
		ref := manifest.Ref(r)
		if ref.GetKind() != first.GetKind() {
			selector.Kind = ""
		}
		if ref.GetNamespace() != first.GetNamespace() {
			selector.Namespace = ""
		}
	}
	return selector
}
