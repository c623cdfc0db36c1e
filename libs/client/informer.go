package client

import (
	"context"
	"errors"
	"slices"
	"sync"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Informer keeps a local cache of the resources that a selector matches, and calls handlers when it changes. The
// cache lags behind the server, and never returns to an earlier state of a resource unless the store is restored.
//
// The resources that it returns are shared, and must not be modified.
type Informer struct {
	client   *Client
	selector *apiv1.Selector
	cache    *cache

	// delivering is held while the cache changes and the handlers are called.
	delivering sync.Mutex
	handlers   []func(before, after *apiv1.Resource)

	synced, ended chan struct{}
	markSynced    func()
	err           error
}

// NewInformer returns an informer, which does nothing until it is Run.
func NewInformer(c *Client, selector *apiv1.Selector) *Informer {
	synced := make(chan struct{})
	return &Informer{
		client: c, selector: selector, cache: newCache(),
		synced: synced, ended: make(chan struct{}), markSynced: sync.OnceFunc(func() { close(synced) }),
	}
}

// OnChange adds a handler, and calls it for each resource that is already cached. before is nil for an added
// resource, and after is nil for a deleted one. A resource that is replaced by another with the same name is
// reported as a delete and then an add.
//
// Handlers are called one at a time, after the cache has changed. They may read the cache, and should leave all
// other work to a Queue.
func (i *Informer) OnChange(handler func(before, after *apiv1.Resource)) {
	i.delivering.Lock()
	defer i.delivering.Unlock()
	i.handlers = append(i.handlers, handler)
	for _, r := range i.List() {
		handler(nil, r)
	}
}

// Index indexes each resource by the values that valuesOf returns, which must depend only on the resource. It
// returns the function that looks up a value.
func (i *Informer) Index(valuesOf func(*apiv1.Resource) []string) func(value string) []*apiv1.Resource {
	return i.cache.addIndex(valuesOf)
}

// Get returns the resource with the given key, or nil.
func (i *Informer) Get(key Key) *apiv1.Resource { return i.cache.get(key) }

// List returns all the resources, ordered by key.
func (i *Informer) List() []*apiv1.Resource { return i.cache.list() }

// WaitForSync returns nil once the cache is complete and the handlers have been called forevery resource in it.
// Until then, a resource that is not in the cache may still exist.
func (i *Informer) WaitForSync(ctx context.Context) error {
	select {
	case <-i.synced:
	case <-i.ended:
	case <-ctx.Done():
	}
	switch {
	case isClosed(i.synced):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case i.err != nil:
		return i.err
	default:
		return errors.New("the informer was stopped before its first list")
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Run keeps the cache up to date until ctx ends, and then returns nil. It retries through any outage. If the
// server no longer has the changes that it missed, it lists again and calls the handlers with the differences. It
// fails if the server rejects the token or the selector. Call it only once.
func (i *Informer) Run(ctx context.Context) error {
	defer close(i.ended)
	var pauses backoff
	for cursor := ""; ; {
		var err error
		if cursor == "" {
			cursor, err = i.list(ctx)
		}
		if err == nil {
			cursor, err = i.follow(ctx, cursor)
		}
		permanent := []error{ErrInvalid, ErrLimitExceeded, ErrNotFound, ErrUnauthenticated, ErrPermissionDenied}
		if slices.ContainsFunc(permanent, func(target error) bool { return errors.Is(err, target) }) {
			i.err = err
			return err
		}
		if errors.Is(err, ErrCursorExpired) {
			cursor = ""
		}
		if !pauses.wait(ctx) {
			return nil
		}
	}
}

func (i *Informer) list(ctx context.Context) (cursor string, err error) {
	var all []*apiv1.Resource
	for page, err := range i.client.Pages(ctx, i.selector) {
		if err != nil {
			return "", err
		}
		all = append(all, page.GetResources()...)
		cursor = page.GetCursor()
	}
	i.deliver(func() []transition { return i.cache.replace(all) })
	i.markSynced()
	return cursor, nil
}

// follow watches from cursor. It returns the last cursor that it reached, and the error that ended the watch.
func (i *Informer) follow(ctx context.Context, cursor string) (string, error) {
	for response, err := range i.client.Watch(ctx, &apiv1.WatchRequest{Selector: i.selector, Cursor: cursor}) {
		if err != nil {
			return cursor, err
		}
		i.deliver(func() []transition { return i.cache.apply(response.GetChanges()) })
		cursor = response.GetCursor()
	}
	return cursor, nil
}

func (i *Informer) deliver(change func() []transition) {
	i.delivering.Lock()
	defer i.delivering.Unlock()
	for _, t := range change() {
		for _, handler := range i.handlers {
			handler(t.before, t.after)
		}
	}
}
