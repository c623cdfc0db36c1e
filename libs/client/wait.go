package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Check decides whether the wait for one resource is over. given is the resource
// as it was passed to Wait, and now is its latest state, or nil if it is gone.
// An error ends the whole wait.
type Check func(given, now *apiv1.Resource) (done bool, err error)

// UntilCondition waits for a condition, such as ("Ready", "True"), at the given resource's generation or a later
// one. If the given resource has no generation, the current one is used. Ready=False counts at any generation. If
// the resource is gone, the wait fails with ErrNotFound.
func UntilCondition(conditionType, status string) Check {
	return func(given, now *apiv1.Resource) (bool, error) {
		switch {
		case now == nil && given.GetMetadata().GetUid() != "":
			return false, fmt.Errorf("wait for %s: %w: it has been deleted", manifest.ShortName(given), ErrNotFound)
		case now == nil:
			return false, fmt.Errorf("wait for %s: %w", manifest.ShortName(given), ErrNotFound)
		}
		generation := cmp.Or(given.GetMetadata().GetGeneration(), now.GetMetadata().GetGeneration())
		return hasCondition(now, conditionType, status, generation), nil
	}
}

// UntilDeleted waits for a resource to be gone.
func UntilDeleted() Check {
	return func(_, now *apiv1.Resource) (bool, error) { return now == nil, nil }
}

// Wait calls check, never concurrently, with the current state of each resource
// and then with each change to it, until all are done, check fails or ctx ends.
//
// A resource needs only its apiVersion, kind and name. Wait follows its UID, or else the first UID that it sees,
// so a resource that was deleted and created again counts as gone. Wait makes one list and one watch for each
// kind, and continues across server restarts.
func (c *Client) Wait(ctx context.Context, resources []*apiv1.Resource, check Check) error {
	var turn sync.Mutex
	var failed error
	serial := func(given, now *apiv1.Resource) (done bool, err error) {
		turn.Lock()
		defer turn.Unlock()
		if failed == nil {
			done, failed = check(given, now)
		}
		return done, failed
	}
	kinds := map[string][]*apiv1.Resource{}
	for _, r := range resources {
		kind := manifest.Ref(r).GetKind()
		kinds[kind] = append(kinds[kind], r)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, members := range kinds {
		group.Go(func() error { return newKindWait(c, members, serial).run(ctx) })
	}
	return group.Wait()
}

// kindWait follows the awaited resources of one kind.
type kindWait struct {
	client    *Client
	selector  *apiv1.Selector
	check     Check
	all       []*awaited
	byName    map[name][]*awaited
	remaining int
}

type name struct{ namespace, name string }

type awaited struct {
	given *apiv1.Resource
	uid   string
	done  bool
}

func newKindWait(c *Client, resources []*apiv1.Resource, check Check) *kindWait {
	w := &kindWait{client: c, check: check, byName: map[name][]*awaited{}, remaining: len(resources)}
	for _, r := range resources {
		a := &awaited{given: r, uid: r.GetMetadata().GetUid()}
		w.all = append(w.all, a)
		ref := manifest.Ref(r)
		namespace := cmp.Or(ref.GetNamespace(), manifest.DefaultNamespace)
		// Only the server knows whether the kind is namespaced, so index the resource both ways.
		for _, key := range []name{{namespace, ref.GetName()}, {"", ref.GetName()}} {
			w.byName[key] = append(w.byName[key], a)
		}
		if w.selector == nil {
			w.selector = &apiv1.Selector{Kind: ref.GetKind(), Namespace: namespace}
		} else if w.selector.GetNamespace() != namespace {
			w.selector.Namespace = ""
		}
	}
	if len(resources) == 1 {
		w.selector.Fields = "metadata.name=" + resources[0].GetMetadata().GetName()
	}
	return w
}

func (w *kindWait) run(ctx context.Context) error {
	var pauses backoff
	for started := false; ; {
		cursor, err := w.list(ctx)
		if err == nil && w.remaining > 0 {
			started = true
			err = w.watch(ctx, cursor)
		}
		if refusal, ok := errors.AsType[checkError](err); ok {
			return refusal.error
		}
		again := errors.Is(err, ErrCursorExpired) || started && transient(err)
		if !again {
			return err
		}
		if !pauses.wait(ctx) {
			return interrupted(ctx, err)
		}
	}
}

func (w *kindWait) list(ctx context.Context) (cursor string, err error) {
	listed, names := map[*awaited]bool{}, map[string]bool{}
	for page, err := range w.client.Pages(ctx, w.selector) {
		if err != nil {
			return "", err
		}
		cursor = page.GetCursor()
		for _, r := range page.GetResources() {
			names[r.GetMetadata().GetName()] = true
			for _, a := range w.named(r) {
				listed[a] = true
				if err := w.evaluate(a, r); err != nil {
					return "", err
				}
			}
		}
	}
	for _, a := range w.all {
		if listed[a] || a.done {
			continue
		}
		var now *apiv1.Resource
		if a.uid == "" && names[a.given.GetMetadata().GetName()] {
			if now, err = w.locate(ctx, a); err != nil {
				return "", err
			}
		}
		if err := w.evaluate(a, now); err != nil {
			return "", err
		}
	}
	return cursor, nil
}

// locate asks the server for a resource whose name was listed only in another namespace, and returns nil if there is
// none. Under a cluster-scoped name such as ClusterProviderConfig, the server chooses the namespace.
func (w *kindWait) locate(ctx context.Context, a *awaited) (*apiv1.Resource, error) {
	response, err := w.client.Get(ctx, &apiv1.GetRequest{Ref: manifest.Ref(a.given)})
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r := response.GetResource()
	key := name{r.GetMetadata().GetNamespace(), r.GetMetadata().GetName()}
	if !slices.Contains(w.byName[key], a) {
		w.byName[key] = append(w.byName[key], a)
	}
	return r, nil
}

func (w *kindWait) watch(ctx context.Context, cursor string) error {
	for response, err := range w.client.Watch(ctx, &apiv1.WatchRequest{Selector: w.selector, Cursor: cursor}) {
		if err != nil {
			return err
		}
		for _, change := range response.GetChanges() {
			if err := w.change(change); err != nil {
				return err
			}
		}
		if w.remaining == 0 {
			break
		}
	}
	return nil
}

func (w *kindWait) change(change *apiv1.Change) error {
	r := change.GetResource()
	for _, a := range w.named(r) {
		// A later page of the list can be ahead of the watch, so this change may belong to an earlier resource with the
		// same name. The awaited resource's deletion always has its own UID.
		if a.uid != "" && a.uid != r.GetMetadata().GetUid() {
			continue
		}
		now := r
		if change.GetType() == apiv1.ChangeType_CHANGE_TYPE_DELETED {
			now = nil
		}
		if err := w.evaluate(a, now); err != nil {
			return err
		}
	}
	return nil
}

func (w *kindWait) named(r *apiv1.Resource) []*awaited {
	return w.byName[name{r.GetMetadata().GetNamespace(), r.GetMetadata().GetName()}]
}

// checkError wraps an error from a Check, so that it is never retried.
type checkError struct{ error }

func (w *kindWait) evaluate(a *awaited, now *apiv1.Resource) error {
	if a.done {
		return nil
	}
	a.uid = cmp.Or(a.uid, now.GetMetadata().GetUid())
	if a.uid != now.GetMetadata().GetUid() {
		now = nil
	}
	done, err := w.check(a.given, now)
	if err != nil {
		return checkError{err}
	}
	if done {
		a.done = true
		w.remaining--
	}
	return nil
}
