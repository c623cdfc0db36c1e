// Package simworld is the target of the sim provider: external resources in memory, and a journal of what
// was done to them.
//
// It is as unhelpful as a real target may be. It does not deduplicate creates or check fencing tokens, and
// on request it shows old states or writes late. It does refuse a write whose deadline has passed.
package simworld

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"
)

// Op is the type of a call, or of an entry in the journal.
type Op string

// The operations. Peek and List read the true current state, and are not recorded.
const (
	Observe Op = "observe"
	Create  Op = "create"
	Update  Op = "update"
	Delete  Op = "delete"
	Peek    Op = "peek"
	List    Op = "list"
	// Fill stores more items, as far as the limit allows.
	Fill Op = "fill"

	// Refused is the entry for a create of a name that exists, and Ignored that for
	// any other write that changed nothing.
	Refused Op = "refused"
	Ignored Op = "ignored"
)

// Call is one request to a target.
type Call struct {
	Op           Op
	Target, Kind string
	// Name is empty in a create whose id the target is to choose, and in a read by Key.
	Name, Key string
	// UID and Token identify the resource and the pass that make the call. A manual change has neither.
	UID, Token string
	// Incarnation, if given, is the only one that may be written.
	Incarnation string
	Data        map[string]any
	// Storage is for a kind that holds data. An update leaves its zero fields as they are, a
	// fill adds its Items, and in an observation it says what the spec asks for.
	Storage Storage
	// Overwrite lets a create take a name that exists.
	Overwrite bool
	// Stamp, in a manual create, is the UID that a restored copy carries.
	Stamp    string
	Deadline time.Time
	// ReadyAfter is how long a new resource is being provisioned, and StaleFor how long
	// observations show what was there before a write.
	ReadyAfter, StaleFor time.Duration
	// LateBy delays a write by that long. The call is answered at once, with an empty reply.
	LateBy time.Duration
}

// Reply answers a Call.
type Reply struct {
	// Resources has what was read or created.
	Resources []Resource
	// Refusal says why nothing was written.
	Refusal string
}

// Resource is a simulated external resource.
type Resource struct {
	Kind, Name, Key, Incarnation string
	// Owner is the UID that it was created for.
	Owner string
	// Data is replaced and never changed, so it may be shared.
	Data    map[string]any
	Storage Storage
	ReadyAt time.Time
}

// Doer is a World, here or in another process.
type Doer interface {
	// Do answers each call. After an error, any of the writes may have happened.
	Do(ctx context.Context, calls ...Call) ([]Reply, error)
}

// World holds the external resources of every target.
type World struct {
	// audit also records observations and writes that did nothing, and every call's time and token.
	audit   bool
	journal journal

	mu        sync.Mutex
	resources map[address]Resource
	byKey     map[string]address
	stale     map[address]view
	// created numbers the incarnations. A replay arrives at the same numbers.
	created int
}

type address struct{ target, kind, name string }

// view is what observations show until a given time: one resource, or none.
type view struct {
	resources []Resource
	until     time.Time
}

// Open returns the world that a journal records. With no path, nothing is recorded.
func Open(path string, audit bool) (*World, error) {
	w := &World{audit: audit, resources: map[address]Resource{}, byKey: map[string]address{}, stale: map[address]view{}}
	var err error
	if w.journal, err = openJournal(path, w.apply); err != nil {
		return nil, fmt.Errorf("read the journal %s: %w", path, err)
	}
	return w, nil
}

// Do implements Doer.
func (w *World) Do(_ context.Context, calls ...Call) ([]Reply, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	replies := make([]Reply, len(calls))
	for i, c := range calls {
		switch {
		case c.Op == Observe || c.Op == Peek || c.Op == List:
			replies[i] = w.read(c)
		case c.LateBy > 0:
			pause := c.LateBy
			c.LateBy = 0
			time.AfterFunc(pause, func() { _, _ = w.Do(context.Background(), c) })
		default:
			replies[i] = w.write(c)
		}
	}
	return replies, nil
}

func (w *World) at(a address) []Resource {
	if t, exists := w.resources[a]; exists {
		return []Resource{t}
	}
	return nil
}

func (w *World) read(c Call) (reply Reply) {
	a := address{c.Target, c.Kind, c.Name}
	if c.Op == List {
		for a, t := range w.resources {
			if a.target == c.Target && a.kind == c.Kind {
				reply.Resources = append(reply.Resources, t)
			}
		}
		return reply
	}
	if found := w.byKey[c.Key]; c.Name == "" && found.target == c.Target {
		a = found
	}
	reply.Resources = w.at(a)
	if c.Op == Peek {
		return reply
	}
	if old, hidden := w.stale[a]; hidden && time.Now().Before(old.until) {
		reply.Resources = old.resources
	} else if hidden {
		delete(w.stale, a)
	}
	if w.audit {
		reply.Refusal = w.commit(w.entry(Observe, c))
	}
	return reply
}

func (w *World) write(c Call) (reply Reply) {
	if c.Op == Create && c.Name == "" {
		c.Name = "id-" + strconv.Itoa(w.created+1)
	}
	a := address{c.Target, c.Kind, c.Name}
	op := Ignored
	before := w.at(a)
	switch {
	case !c.Deadline.IsZero() && time.Now().After(c.Deadline):
		reply.Refusal = "its deadline has passed"
	case c.Op == Create && before != nil && !c.Overwrite:
		op = Refused
		reply.Refusal = "it already exists"
	case (c.Op == Update || c.Op == Fill) && before == nil:
		reply.Refusal = "it does not exist"
	case c.Op == Delete && before == nil:
	case c.Op != Create && c.Incarnation != "" && c.Incarnation != before[0].Incarnation:
		reply.Refusal = "it is not the one that was observed; another has taken its name"
	default:
		op = c.Op
	}
	if op == Ignored && !w.audit {
		return reply
	}
	if op == Delete {
		c.Data = before[0].Data
	}
	e := w.entry(op, c)
	if op == c.Op && before != nil {
		e.Storage, e.Lost = before[0].Storage.after(op, c.Storage)
	}
	if failure := w.commit(e); failure != "" {
		return Reply{Refusal: failure}
	}
	if op != c.Op {
		return reply
	}
	delete(w.stale, a)
	if c.StaleFor > 0 {
		w.stale[a] = view{before, time.Now().Add(c.StaleFor)}
	}
	return Reply{Resources: w.at(a)}
}

func (w *World) entry(op Op, c Call) Entry {
	e := Entry{Op: op, Target: c.Target, Name: c.Name, UID: c.UID, Data: c.Data, Kind: c.Kind, Storage: c.Storage}
	if e.Data == nil {
		e.Data = map[string]any{}
	}
	if op == Create {
		e.Key = c.Key
		e.Stamp = c.Stamp
	}
	if op == Create && c.ReadyAfter > 0 {
		e.ReadyAt = time.Now().Add(c.ReadyAfter)
	}
	if w.audit {
		e.Tried = c.Op
		e.Time = time.Now()
		e.Token = c.Token
		e.Deadline = c.Deadline
	}
	return e
}

// commit journals an entry and then makes its change, so the file has the writes in
// the order in which they happened. It returns why it could not.
func (w *World) commit(e Entry) string {
	if err := w.journal.append(e); err != nil {
		return err.Error()
	}
	w.apply(e)
	return ""
}

func (w *World) apply(e Entry) {
	a := address{e.Target, e.Kind, e.Name}
	switch t, exists := w.resources[a]; {
	case e.Op == Create:
		w.created++
		if exists {
			delete(w.byKey, t.Key)
		}
		w.resources[a] = Resource{
			Kind: e.Kind, Name: e.Name, Key: e.Key, Incarnation: strconv.Itoa(w.created), Owner: e.Owner(),
			Data: e.Data, Storage: e.Storage, ReadyAt: e.ReadyAt,
		}
		if e.Key != "" {
			w.byKey[e.Key] = a
		}
	case (e.Op == Update || e.Op == Fill) && exists:
		t.Data = e.Data
		t.Storage = e.Storage
		w.resources[a] = t
	case e.Op == Delete:
		delete(w.byKey, t.Key)
		delete(w.resources, a)
	}
}
