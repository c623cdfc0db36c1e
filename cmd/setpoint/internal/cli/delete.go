package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/limits"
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
		Short: "Delete resources and their external resources",
		Long: `Delete resources and the external resources that they manage. The server accepts or refuses
the request as a whole. It deletes a resource before those that it uses, and children
before their parent. More than 10,000 resources are all checked first, and then deleted in batches.`,
		Example: `  setpoint delete role/app
  setpoint delete -f app.yaml --delete-data
  setpoint delete database/orders --cancel`,
	}, d.run)
	d.selection.register(cmd)
	d.dryRun.register(cmd)
	cmd.Flags().BoolVar(&d.wait, "wait", true, "wait until the resources are gone")
	cmd.Flags().DurationVar(&d.timeout, "timeout", defaultTimeout, "how long to wait; 0 means no limit")
	cmd.Flags().BoolVar(&d.deleteData, "delete-data", false,
		"allow the deletion of external resources that hold data or were adopted")
	cmd.Flags().BoolVar(&d.ignoreNotFound, "ignore-not-found", false, "skip resources that do not exist")
	cmd.Flags().BoolVar(&d.abandon, "abandon", false,
		"remove the resources from Setpoint at once, in any state, and keep their external resources")
	cmd.Flags().StringVar(&d.cascade, "cascade", "foreground",
		"what to do with their children: `orphan` keeps them, and foreground deletes them first")
	cmd.Flags().BoolVar(&d.cancel, "cancel", false, "cancel deletes that have not been carried out yet")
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
		return d.cancelDelete(ctx, in, q)
	}
	targets, err := d.targets(ctx, in, q)
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		in.printNote("%s", q.emptyMessage())
		return nil
	}
	batches := [][]target{targets}
	if len(targets) > limits.RequestResources {
		if batches, err = d.checkedBatches(ctx, in, targets); err != nil {
			return err
		}
		if d.dryRun {
			for _, t := range slices.Concat(batches...) {
				in.report(&apiv1.Result{Resource: t.resource}, d.verb()+d.dryRun.suffix())
			}
			return nil
		}
	}
	var since *apiv1.WatchRequest
	if d.wait && !bool(d.dryRun) {
		if since, err = watchFromNow(ctx, in.client); err != nil {
			return err
		}
	}
	var results []*apiv1.Result
	sent := 0
	for _, batch := range batches {
		accepted, err := d.send(ctx, in, batch, bool(d.dryRun))
		if err != nil {
			d.report(in, results)
			noteStop(in, d.verb(), sent, len(batch), len(targets), err)
			return err
		}
		results = append(results, accepted...)
		sent += len(batch)
	}
	if since == nil {
		d.report(in, results)
		return nil
	}
	return d.await(ctx, in, results, since)
}

// targets returns what to delete. It looks names up if there are too many for one request, so that a name that is
// missing stops the command before the first batch.
func (d *deleteCommand) targets(ctx context.Context, in *invocation, q query) ([]target, error) {
	if len(q.refs) <= limits.RequestResources {
		return q.targets(ctx, in.client)
	}
	f, err := q.fetch(ctx, in.client, false)
	if err == nil && !d.ignoreNotFound {
		err = f.missing
	}
	return pinnedTargets(f.resources), err
}

// send makes one request, and returns the results of the resources that exist.
func (d *deleteCommand) send(
	ctx context.Context, in *invocation, batch []target, dryRun bool,
) ([]*apiv1.Result, error) {
	request := &apiv1.DeleteRequest{
		DeleteData: d.deleteData,
		Abandon:    d.abandon,
		// A resource that was looked up may have gone since, for example with its parent.
		AllowMissing:   d.ignoreNotFound || batch[0].resource != nil,
		ValidateOnly:   dryRun,
		OrphanChildren: d.cascade == "orphan",
	}
	for _, ref := range refsOf(batch) {
		request.Resources = append(request.Resources, &apiv1.Deletion{Ref: ref})
	}
	response, err := in.client.Delete(ctx, request)
	if err != nil {
		return nil, attributeError(err, batch)
	}
	return slices.DeleteFunc(response.GetResults(), func(r *apiv1.Result) bool { return r.GetResource() == nil }), nil
}

func (d *deleteCommand) check(in *invocation) error {
	switch flag := in.firstGiven("abandon", "delete-data", "cascade", "dry-run"); {
	case !slices.Contains([]string{"orphan", "foreground", "background"}, d.cascade):
		return fmt.Errorf(
			"--cascade %s is not valid; use orphan to keep the children, or foreground to delete them", d.cascade)
	case d.cancel && flag != "":
		return fmt.Errorf("--cancel cannot be combined with %s; leave out one of them", flag)
	case d.abandon && d.deleteData:
		return errors.New("--abandon keeps the external resource and --delete-data allows destroying it; " +
			"leave out one of them")
	default:
		return nil
	}
}

// verb returns the word that is printed for each resource.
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
		in.printNote(`%d of %d still being deleted; "setpoint wait --for=delete" waits for them`, underWay, len(results))
	}
}

// watchFromNow returns a request for a watch that starts now. Only a single watch that starts before the delete
// shows the order in which resources of different kinds are deleted.
func watchFromNow(ctx context.Context, c *client.Client) (*apiv1.WatchRequest, error) {
	for bookmark, err := range c.Watch(ctx, &apiv1.WatchRequest{}) {
		return &apiv1.WatchRequest{Cursor: bookmark.GetCursor()}, err
	}
	return nil, errors.New("the watch ended before its first bookmark")
}

func (d *deleteCommand) await(
	ctx context.Context, in *invocation, results []*apiv1.Result, since *apiv1.WatchRequest,
) error {
	var resources []*apiv1.Resource
	left := map[string]*apiv1.Resource{}
	for _, result := range results {
		in.warn(result)
		if r := result.GetResource(); left[r.GetMetadata().GetUid()] == nil {
			resources = append(resources, r)
			left[r.GetMetadata().GetUid()] = r
		}
	}
	if len(resources) == 0 {
		return nil
	}
	since.Selector = selectorFor(resources)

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
		err = in.client.Wait(ctx, resources, check) // This loses only the order of the deletes.
	}
	return waitError(err, d.timeout, g.verb, len(resources), progress.Stop())
}

// followDeletions calls check with each change to the resources in left, which are keyed by UID, until all are gone.
func followDeletions(
	ctx context.Context, c *client.Client, since *apiv1.WatchRequest, left map[string]*apiv1.Resource, check client.Check,
) error {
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

// selectorFor returns the narrowest selector by kind and namespace that matches all the resources.
func selectorFor(resources []*apiv1.Resource) *apiv1.Selector {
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
