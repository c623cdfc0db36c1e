package main

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
)

// external is the system that Crossplane manages: a map, with a journal of its changes.
// It accepts a needless write, so that the journal shows it.
type external struct {
	journal      journal
	restore      func() error
	observations atomic.Int64

	mu     sync.Mutex
	things map[string]WidgetData
}

func newExternal(path string) (*external, error) {
	j, err := openJournal(path)
	if err != nil {
		return nil, err
	}
	e := &external{journal: j, things: map[string]WidgetData{}}
	e.restore = sync.OnceValue(func() error {
		writes, err := readJournal(path)
		for _, w := range writes {
			e.apply(w)
		}
		return err
	})
	return e, nil
}

// Connect reads the journal the first time. A standby first connects when it has become
// the leader, and so finds all that its predecessor made.
func (e *external) Connect(context.Context, *Widget) (managed.TypedExternalClient[*Widget], error) {
	return e, e.restore()
}

func (e *external) Disconnect(context.Context) error { return nil }

func (e *external) Observe(_ context.Context, w *Widget) (managed.ExternalObservation, error) {
	e.observations.Add(1)
	e.mu.Lock()
	thing, exists := e.things[w.externalName()]
	e.mu.Unlock()
	if !exists {
		return managed.ExternalObservation{}, nil
	}
	w.SetConditions(xpv2.Available())
	return managed.ExternalObservation{ResourceExists: true, ResourceUpToDate: thing.equal(w.Spec.ForProvider.Data)}, nil
}

func (e *external) Create(_ context.Context, w *Widget) (managed.ExternalCreation, error) {
	meta.SetExternalName(w, w.externalName())
	return managed.ExternalCreation{}, e.change(opCreate, w)
}

func (e *external) Update(_ context.Context, w *Widget) (managed.ExternalUpdate, error) {
	return managed.ExternalUpdate{}, e.change(opUpdate, w)
}

func (e *external) Delete(_ context.Context, w *Widget) (managed.ExternalDelete, error) {
	return managed.ExternalDelete{}, e.change(opDelete, w)
}

func (e *external) change(o op, w *Widget) error {
	change := write{Op: o, Name: w.externalName(), Data: w.Spec.ForProvider.Data.clone()}
	if err := e.journal.append(change); err != nil {
		return err
	}
	e.apply(change)
	return nil
}

func (e *external) apply(w write) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if w.Op == opDelete {
		delete(e.things, w.Name)
	} else {
		e.things[w.Name] = w.Data
	}
}
