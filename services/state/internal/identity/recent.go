package identity

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	lookupTimeout = 5 * time.Second
	// maxUnknownLookups limits how many database connections the lookups of unknown keys can use at once.
	maxUnknownLookups = 2
	maxCached         = 10_000
)

// recent caches what is read from the store, for a short time.
type recent[T any] struct {
	maxAge         time.Duration
	known          *lru.Cache[string, cached[T]]
	lookups        singleflight.Group
	unknownLookups chan struct{}
}

// cached is a value, with the time at which its lookup began.
type cached[T any] struct {
	value *T
	began time.Time
}

// lookup reads a value, or nil if there is none. Last is its earlier result, or nil.
type lookup[T any] func(ctx context.Context, last *T) (*T, error)

func newRecent[T any](maxAge time.Duration) *recent[T] {
	known, _ := lru.New[string, cached[T]](maxCached) // It fails only for a size that is not positive.
	return &recent[T]{maxAge: maxAge, known: known, unknownLookups: make(chan struct{}, maxUnknownLookups)}
}

// get returns the value of a key, or nil. The answer is at most maxAge old.
func (r *recent[T]) get(ctx context.Context, key string, read lookup[T]) (*T, error) {
	return r.getSince(ctx, key, time.Now().Add(-r.maxAge), read)
}

// getSince is get for an answer whose lookup began after a time.
func (r *recent[T]) getSince(ctx context.Context, key string, oldest time.Time, read lookup[T]) (*T, error) {
	for {
		last, _ := r.known.Get(key)
		if last.began.After(oldest) {
			return last.value, nil
		}
		if found, err := r.read(ctx, key, last.value, read); !found || err != nil {
			return nil, err
		}
	}
}

// read looks a value up and caches it. Concurrent calls for the same key share one lookup.
func (r *recent[T]) read(ctx context.Context, key string, last *T, read lookup[T]) (found bool, err error) {
	if last == nil {
		select {
		case r.unknownLookups <- struct{}{}:
			defer func() { <-r.unknownLookups }()
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	answer, err, _ := r.lookups.Do(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
		defer cancel()
		began := time.Now()
		value, err := read(ctx, last)
		if value != nil && err == nil {
			r.known.Add(key, cached[T]{value, began})
		} else if err == nil {
			r.known.Remove(key)
		}
		return value != nil, err
	})
	found, _ = answer.(bool)
	return found, err
}
