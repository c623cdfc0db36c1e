package write

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// A change to one resource, the source, can affect others. For example, a new value in a Secret gives its users a new
// generation. Doing that to an affected resource is called passing the change on to it, or reaching it.
//
// If few resources are affected, the commit that makes the change reaches them all. Otherwise the change is stored in
// the source's record, and a work item, the fan-out, reaches them in later commits, one slice in each. Meanwhile a
// claim, a mark or the report of a Sync first calls CatchUp for its resource. So no external write relies on a consent
// or a spec that a stored change has made out of date.
const (
	// Slice is about how many resources one transaction passes changes on to.
	Slice = 256
	// WakeSlice is the size of a slice when the fan-out has no change to pass on, and only wakes resources.
	WakeSlice = 2000
)

// Full reports whether this Writer has reached a slice's worth of resources, and should leave any others to a later
// transaction.
func (w *Writer) Full() bool { return !w.hasRoomFor(1) }

func (w *Writer) hasRoomFor(resources int) bool { return w.reached+resources <= Slice || w.Tx.IsView() }

// PassToUsers passes changes on to the managed resources that refer to their sources. The map's keys are those of the
// sources.
func (w *Writer) PassToUsers(changes map[string]*storev1.FanOut) error {
	if len(changes) == 0 {
		return nil
	}
	sources := slices.Sorted(maps.Keys(changes))
	counts := w.Tx.CountUsers(sources, Slice)
	var now []string
	for _, k := range sources {
		switch {
		case counts[k] == 0:
		case w.hasRoomFor(counts[k]):
			w.reached += counts[k]
			now = append(now, k)
		default:
			w.storeFanOut(w.Get(k), changes[k], k)
		}
	}
	users := w.Users(now, store.Filter{Live: true})
	inputs.LoadRelated(w, slices.Concat(slices.Collect(maps.Values(users))...))
	for _, k := range now {
		managed := slices.DeleteFunc(users[k], func(user *store.Record) bool { return !w.KindOf(user).Managed() })
		if err := w.reach(w.Get(k), changes[k], managed...); err != nil {
			return err
		}
	}
	return nil
}

// PassToInstances passes a change on to the resources of a kind. Its source is the resource that registered the kind.
func (w *Writer) PassToInstances(kind *catalog.Kind, change *storev1.FanOut) error {
	filter := store.Filter{Live: true, Limit: Slice + 1}
	if w.Tx.IsView() {
		filter.Limit = 0
	}
	instances := w.OfKind(kind.Name, filter)
	if len(instances) > 0 && !w.hasRoomFor(len(instances)) {
		w.storeFanOut(w.Get(kind.Source()), change, key.Prefix(kind.Name, ""))
		return nil
	}
	w.reached += len(instances)
	ownership.LoadAncestors(w, instances)
	return w.reach(w.Get(kind.Source()), change, instances...)
}

// storeFanOut stores a change in its source's record, and starts the fan-out that will pass it on. The subject selects
// the resources to reach; see work.FanOut.
func (w *Writer) storeFanOut(source *store.Record, change *storev1.FanOut, subject string) {
	change = change.CloneVT()
	change.Serial, change.Time = w.Tx.NextSerial(), timestamppb.New(w.Now())
	next := source.Clone()
	// A newValues change compares each user with the source's current values, so only the latest one needs keeping.
	next.FanOuts = slices.DeleteFunc(next.GetFanOuts(), func(earlier *storev1.FanOut) bool {
		return earlier.GetType() == newValues && change.GetType() == newValues
	})
	next.FanOuts = append(next.FanOuts, change)
	w.UpdateStatus(next)
	w.Tx.StartFanOut(subject)
	w.storedFanOut = true
}

// catchUpEdited passes the changes that a request has stored on to the resources that it has itself edited. Their new
// generations, and the request's flags, are meant for those changes too, which a later commit could not tell.
func (e *Editor) catchUpEdited(edits []*Saved) error {
	for _, s := range edits {
		if r := e.Get(s.Key); e.storedFanOut && e.EditedNow(r) {
			if _, err := e.CatchUp(r); err != nil {
				return err
			}
		}
	}
	return nil
}

const (
	newValues  = storev1.FanOutType_FAN_OUT_TYPE_VALUES
	newConsent = storev1.FanOutType_FAN_OUT_TYPE_CONSENT
)

// reach passes one change on to some resources.
func (w *Writer) reach(source *store.Record, change *storev1.FanOut, records ...*store.Record) (err error) {
	invalidation := w.newInvalidation(source)
	invalidation.changed = change.GetTime()
	for _, r := range records {
		switch r = w.ByUID(r.UID()); change.GetType() {
		case newValues:
			err = w.propagate(invalidation, source.Key(), r, change.GetSerial() != 0)
		case newConsent:
			err = w.passConsent(invalidation, change, r)
		default:
			strategy, ok := w.Strategy(w.KindOf(source)).(FanOutStrategy)
			if !ok {
				return fmt.Errorf("the kind of %s has no way to pass on its change", source.ShortName())
			}
			err = strategy.Reach(w, invalidation, change, source, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CatchUp applies to r the stored changes that their fan-outs have not brought to it yet, and any pause or resume that
// is pending at r or at an ancestor. It returns the updated resource.
func (w *Writer) CatchUp(r *store.Record) (*store.Record, error) { return w.catchUp(r, false) }

// catchUp implements CatchUp. It records in r the serial of the latest change, so that later calls skip those changes.
// The fan-out itself passes inSlice, which saves that write if the changes have not affected r.
func (w *Writer) catchUp(r *store.Record, inSlice bool) (*store.Record, error) {
	if err := w.catchUpWithPauses(r); err != nil {
		return nil, err
	}
	r = w.ByUID(r.UID())
	due := w.changesDue(r)
	for _, d := range due {
		change := d.change
		// The change's --delete-data does not cover what a later change has done to r.
		if consent.HasDeleteData(change.GetCause()) && madeAfter(r, change.GetTime()) {
			change = change.CloneVT()
			change.Cause = consent.WithoutConsent(change.GetCause())
		}
		if err := w.reach(d.source, change, r); err != nil {
			return nil, err
		}
	}
	if len(due) == 0 || inSlice && w.ByUID(r.UID()) == r {
		return r, nil
	}
	next := w.ByUID(r.UID()).Clone()
	next.FanOutSerial = due[len(due)-1].change.GetSerial()
	w.UpdateStatus(next)
	return next, nil
}

type dueChange struct {
	source *store.Record
	change *storev1.FanOut
}

// changesDue returns the stored changes that have not reached r, oldest first.
func (w *Writer) changesDue(r *store.Record) (due []dueChange) {
	if r.Deleting() {
		return nil
	}
	for _, k := range w.FanOutSources(r) {
		source := w.Get(k)
		for _, change := range source.GetFanOuts() {
			if change.GetSerial() > r.GetFanOutSerial() {
				due = append(due, dueChange{source, change})
			}
		}
	}
	slices.SortFunc(due, func(a, b dueChange) int { return cmp.Compare(a.change.GetSerial(), b.change.GetSerial()) })
	return slices.Compact(due)
}

// FanOutSources returns the keys of the resources whose stored changes are passed on to r. For a composite resource
// that is what registered its kind. For a managed resource it is what it refers to, apart from its ProviderConfig,
// whose reference has no spelling.
func (w *Writer) FanOutSources(r *store.Record) (keys []string) {
	switch kind := w.KindOf(r); {
	case kind.Composite():
		keys = append(keys, kind.Source())
	case kind.Managed():
		for _, ref := range r.GetReferences() {
			if ref.GetSpelling() != "" {
				keys = append(keys, ref.GetKey())
			}
		}
	}
	return keys
}

// ContinueFanOut passes the changes of a fan-out on to its next slice of resources, and wakes them. It then stores the
// work item with its new cursor, or drops it if the fan-out is complete.
//
// A round is one visit to all the resources, from an empty cursor to the end. A change that arrives during a round does
// not restart it, since the last resources might then never be reached. Another round follows instead.
func (w *Writer) ContinueFanOut(item store.Work) error {
	w.Tx.SetLane(workerv1.Lane_LANE_BULK)
	if item.Cursor == "" {
		// A round begins, and covers the wake-ups so far.
		item.Token = item.Woken
	}
	source := w.sourceOf(item.ID)
	var uids []string
	if len(source.GetFanOuts()) == 0 {
		uids, item.Cursor = w.Tx.NextSlice(item, WakeSlice)
		w.reached += len(uids) * Slice / WakeSlice
	} else {
		uids, item.Cursor = w.Tx.NextSlice(item, Slice)
		if err := w.catchUpAll(uids); err != nil {
			return err
		}
	}
	for _, uid := range uids {
		w.Tx.Wake(uid, workerv1.Lane_LANE_BULK)
	}
	if item.Cursor == "" {
		item.Served = item.Token
		w.forgetFanOuts(w.current(source), item.Served)
	}
	if item.Served < item.Woken {
		w.Tx.Free(item)
	} else {
		w.Tx.DropWork(item.ID)
	}
	return nil
}

// sourceOf returns the resource whose changes a fan-out passes on, or nil if it only wakes resources.
func (w *Writer) sourceOf(fanOut work.ID) *store.Record {
	name, _, _ := key.Split(fanOut.Subject)
	if kind := w.Kinds().Get(name); kind != nil && key.IsKindPrefix(fanOut.Subject) {
		return w.Get(kind.Source())
	}
	return w.Get(fanOut.Subject)
}

func (w *Writer) catchUpAll(uids []string) error {
	w.reached += len(uids)
	w.Load(store.Needs{UIDs: uids})
	var records []*store.Record
	for _, uid := range uids {
		if r := w.ByUID(uid); r != nil {
			records = append(records, r)
		}
	}
	inputs.LoadRelated(w, records)
	for _, r := range records {
		if _, err := w.catchUp(r, true); err != nil {
			return err
		}
	}
	return nil
}

// forgetFanOuts removes from source the changes up to a serial, once a round has passed them on to every resource. The
// source may be nil.
func (w *Writer) forgetFanOuts(source *store.Record, serial int64) {
	if len(source.GetFanOuts()) == 0 {
		return
	}
	next := source.Clone()
	next.FanOuts = slices.DeleteFunc(next.GetFanOuts(), func(f *storev1.FanOut) bool { return f.GetSerial() <= serial })
	w.UpdateStatus(next)
	// A definition is not Ready until its edit has reached its instances.
	if next.KindName() == catalog.Definition {
		w.Tx.Wake(next.UID(), w.Tx.Lane())
	}
}
