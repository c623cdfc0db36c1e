package write

import (
	"time"

	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Registration assigns a strategy to a built-in kind, or to a class of registered kinds.
type Registration struct {
	// Builtin describes the kind if it is compiled in. Otherwise Serves picks the kinds.
	Builtin *catalog.Builtin
	Serves  func(*catalog.Kind) bool
	// New returns a strategy for one transaction, so the strategy may cache what it reads.
	New func() Strategy
}

func (r Registration) serves(kind *catalog.Kind) bool {
	if r.Builtin != nil {
		return kind.Builtin.Kind == r.Builtin.Kind
	}
	return kind.Builtin.Kind == nil && r.Serves(kind)
}

// Builtins returns a catalog of the built-in kinds among the registrations.
func Builtins(registrations []Registration) *catalog.Catalog {
	var builtins []catalog.Builtin
	for _, r := range registrations {
		if r.Builtin != nil {
			builtins = append(builtins, *r.Builtin)
		}
	}
	return catalog.New(builtins...)
}

// Strategy is the behaviour that is specific to a kind. An implementation embeds Defaults, and overrides the steps
// that it needs. It may also implement BatchStrategy, FanOutStrategy and Reconciler.
type Strategy interface {
	EditStrategy
	UpdateStrategy
	DeleteStrategy
}

// EditStrategy has the steps by which a manifest becomes an update, in the order in which they run.
type EditStrategy interface {
	// Check runs the validation that a schema cannot express, before the store is locked.
	Check(c *admission.Checker)
	// Merge adds to merged the parts of live, other than its metadata and spec, that an apply of given must keep.
	Merge(w *Writer, live *store.Record, given, merged *admission.Manifest) error
	// Amend completes a manifest with the stored values that it is allowed to leave out.
	Amend(live *store.Record, m *admission.Manifest) (*admission.Manifest, []fault.Violation, error)
	// Validate checks an edit against what is stored.
	Validate(w *Writer, edit Edit) ([]fault.Violation, error)
	// Declare copies the kind's own parts of an edit into next. It reports whether they need a new generation.
	Declare(w *Writer, edit Edit, next *store.Record) (needsGeneration bool, err error)
	// Complete adds to next the fields that Setpoint sets by itself. If next gets a new generation, it has it by then.
	Complete(w *Writer, edit Edit, next *store.Record) error
}

// UpdateStrategy has the steps of every update. Old is nil for a new resource.
type UpdateStrategy interface {
	// Prepare fills in the derived fields of next, which has passed admission.
	Prepare(w *Writer, old, next *store.Record) error
	// AfterUpdate wakes the resources that depend on next, which has been stored.
	AfterUpdate(w *Writer, old, next *store.Record)
}

// DeleteStrategy has the steps of a delete.
type DeleteStrategy interface {
	// Protection says why r cannot be deleted without --delete-data, or returns "".
	Protection(r *store.Record) string
	// DeleteBlocker says what the accepted delete of r is waiting for, or returns "".
	DeleteBlocker(w *Writer, r *store.Record) string
	// AfterRemove cleans up after r's record has been removed. LeftBehind says that its external resource still
	// exists.
	AfterRemove(w *Writer, r *store.Record, leftBehind bool) error
}

// BatchStrategy is for a kind whose edits depend on the other edits of the same request.
type BatchStrategy interface {
	// CheckEdits runs once all edits have been saved. It reports violations with Editor.Refuse.
	CheckEdits(e *Editor, edits []Saved)
	// FinishEdits runs if no edit was refused.
	FinishEdits(e *Editor, edits []Saved) error
}

// FanOutStrategy is for a kind whose changes affect its users or its instances in a way of its own, as a Secret's do.
// A kind must implement it if it gives PassToUsers or PassToInstances a FanOut with no type.
type FanOutStrategy interface {
	// Reach passes a change of source on to one resource, which is not being deleted.
	Reach(w *Writer, invalidation *Invalidation, change *storev1.FanOut, source, r *store.Record) error
}

// Reconciler is for a kind whose passes the state service runs itself, because they need no provider.
type Reconciler interface {
	// Reconcile runs a pass over a resource that is neither paused nor being deleted.
	Reconcile(w *Writer, r *store.Record) (Requeue, error)
}

// Requeue says when the next pass is due. The zero value means only when the resource is woken.
type Requeue struct {
	After time.Duration
	// Frozen says that a freeze has stopped the pass, which is due again when the freeze is lifted.
	Frozen bool
	// NeedsWorker says that this pass does need a provider after all.
	NeedsWorker bool
}

// Defaults is a Strategy whose steps do nothing.
type Defaults struct{}

func (Defaults) Check(*admission.Checker) {}

func (Defaults) Merge(*Writer, *store.Record, *admission.Manifest, *admission.Manifest) error {
	return nil
}

func (Defaults) Amend(_ *store.Record, m *admission.Manifest) (*admission.Manifest, []fault.Violation, error) {
	return m, nil, nil
}

func (Defaults) Validate(*Writer, Edit) ([]fault.Violation, error) { return nil, nil }

func (Defaults) Declare(*Writer, Edit, *store.Record) (bool, error) { return false, nil }

func (Defaults) Complete(*Writer, Edit, *store.Record) error { return nil }

func (Defaults) Prepare(*Writer, *store.Record, *store.Record) error { return nil }

func (Defaults) AfterUpdate(*Writer, *store.Record, *store.Record) {}

func (Defaults) Protection(*store.Record) string { return "" }

func (Defaults) DeleteBlocker(*Writer, *store.Record) string { return "" }

func (Defaults) AfterRemove(*Writer, *store.Record, bool) error { return nil }
