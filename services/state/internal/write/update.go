package write

import (
	"cmp"
	"maps"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Cause says why a resource is updated, for its history and for admission. It is not the consent.Cause, which is
// stored with the resource and decides whether a destructive step may go ahead.
type Cause struct {
	// Reason is what the history says of a new generation, such as "apply" or "sync of shop/a".
	Reason string
	Origin admission.Origin
	// NewGeneration asks for a new generation even if the spec is unchanged. That makes waits block until the next
	// pass, and stops a pass that is under way from writing.
	NewGeneration bool
	// Time is when the change was made, if that was in an earlier commit.
	Time *timestamppb.Timestamp
	// Lane is the lane of the next pass. The default is the transaction's lane.
	Lane workerv1.Lane

	// authors has those whose changes to other resources have led to the update.
	authors []*consent.Cause
}

// Update replaces old, which is nil for a new resource, with next, and takes ownership of next. A new resource or a
// changed spec gets a new generation. If admission refuses the change, nothing is stored.
func (w *Writer) Update(old, next *store.Record, cause Cause) error {
	violation, err := w.update(old, next, cause)
	if violation != nil {
		return admission.Error(cmp.Or(old, next).Key(), violation)
	}
	return err
}

// update is Update with a refusal returned as a violation, so that an Editor can report all violations together.
func (w *Writer) update(old, next *store.Record, cause Cause) (*fault.Violation, error) {
	if old == nil || cause.NewGeneration || old.Declared() != next.Declared() {
		w.startGeneration(old, next, cause)
	}
	if violation := w.admit(old, next, cause.Origin); violation != nil {
		return violation, nil
	}
	if cause.Origin != admission.Internal {
		if violation, err := w.enforcePolicies(old, next); violation != nil || err != nil {
			return violation, err
		}
	}
	w.noteAuthors(old, next, cause)
	kind := w.KindOf(next)
	strategy := w.Strategy(kind)
	if err := strategy.Prepare(w, old, next); err != nil {
		return nil, err
	}
	if err := w.applyPause(old, next); err != nil {
		return nil, err
	}
	w.put(old, next)
	if old.Deleting() && !next.Deleting() {
		w.wakeNamespace(next)
	}
	// ProgressDeletes decides whether a delete needs a pass.
	if GenerationChanged(old, next) && kind.HasPasses() && !next.Deleting() {
		w.Tx.Wake(next.UID(), cmp.Or(cause.Lane, w.Tx.Lane()))
	}
	strategy.AfterUpdate(w, old, next)
	return nil, nil
}

// GenerationChanged reports whether next has a different generation from old, which may be nil.
func GenerationChanged(old, next *store.Record) bool { return next.Generation() != old.Generation() }

// startGeneration gives next the generation after old's, unless it has that already.
func (w *Writer) startGeneration(old, next *store.Record, cause Cause) {
	if GenerationChanged(old, next) {
		return
	}
	next.Resource.Metadata.Generation++
	made := cmp.Or(cause.Time, timestamppb.New(w.Now()))
	if cause.Time != nil && madeAfter(old, made) {
		made = old.GetAuthorship().GetTime()
	}
	next.Authorship = &storev1.Authorship{
		Actor: w.Tx.Actor(), People: w.Principal.People, Cause: cause.Reason, Time: made,
		Traceparent: w.Tx.Traceparent(),
	}
	next.WriteCause = nil
	if !next.GetUpstream().GetPending() {
		next.Upstream = nil
	}
}

// madeAfter reports whether r's generation comes from a change that was made after a time.
func madeAfter(r *store.Record, t *timestamppb.Timestamp) bool {
	return r.GetAuthorship().GetTime().AsTime().After(t.AsTime())
}

func (w *Writer) admit(old, next *store.Record, origin admission.Origin) *fault.Violation {
	change := admission.Change{Old: old, Next: next, Origin: origin, Principal: w.Principal, DryRun: w.Tx.DryRun()}
	for _, controller := range w.Admission {
		if violation := controller.Admit(w.Tx, change); violation != nil {
			return violation
		}
	}
	return nil
}

// UpdateStatus stores a copy of a record in which only the status and Setpoint's own bookkeeping have changed, and
// takes ownership of it. It panics, which fails the transaction, if the copy differs from the stored record in what
// it declares. The caller has then either skipped Update or is about to undo one.
func (w *Writer) UpdateStatus(next *store.Record) {
	old := w.ByUID(next.UID())
	same := old != nil && !GenerationChanged(old, next) && old.Declared() == next.Declared() &&
		old.Name() == next.Name() && old.Namespace() == next.Namespace() && old.Deleting() == next.Deleting() &&
		maps.Equal(old.Meta().GetLabels(), next.Meta().GetLabels())
	if !same {
		panic("a status update would change what " + next.ShortName() + " declares")
	}
	w.put(old, next)
}

// Reissue is like UpdateStatus, but makes a revision even if nothing has changed. A restore uses it.
func (w *Writer) Reissue(next *store.Record) {
	version := next.Meta().GetResourceVersion()
	w.UpdateStatus(next)
	if next.Meta().GetResourceVersion() == version {
		w.Tx.Reissue(next)
	}
}

// put stores next. If clients can see a difference, it wakes the resources that follow this one.
func (w *Writer) put(old, next *store.Record) {
	if revised := w.Tx.Put(next); !revised {
		return
	}
	if Moved(old, next) || old != nil && !maps.Equal(old.Meta().GetLabels(), next.Meta().GetLabels()) {
		w.wakeFollowers(old)
	}
	w.wakeFollowers(next)
	w.wakeDefinitions(old)
}

// Moved reports whether next has a different name or namespace from old, which may be nil.
func Moved(old, next *store.Record) bool {
	return old != nil && (old.Name() != next.Name() || old.Namespace() != next.Namespace())
}

// wakeFollowers wakes r's parent, and the resources that subscribe to r, to one of its labels or to its kind.
func (w *Writer) wakeFollowers(r *store.Record) {
	lane := w.Tx.Lane()
	// An owner that is not a composite only needs to know when its children are deleted.
	if ownership.Composed(w, r) || r.GetParent() != "" && r.Deleting() {
		w.Tx.Wake(r.GetParent(), lane)
	}
	if w.Kinds().Followed(r.KindName()) {
		for _, topic := range topicsOf(r) {
			w.Tx.WakeUsers(topic, lane)
		}
	}
}

// topicsOf returns the topics through which other resources may subscribe to r.
func topicsOf(r *store.Record) []string {
	kind, namespace := r.KindName(), r.Namespace()
	topics := []string{key.Topic(kind, namespace, ""), key.Topic(kind, namespace, r.Name())}
	for label, value := range r.Meta().GetLabels() {
		topics = append(topics, key.LabelTopic(kind, namespace, label), key.LabelTopic(kind, namespace, label+"="+value))
	}
	return topics
}

// wakeDefinitions wakes the KindDefinitions that are waiting for their edits to take effect on r.
func (w *Writer) wakeDefinitions(r *store.Record) {
	for _, uid := range r.GetUpstream().GetDefinitions() {
		w.Tx.Wake(uid, w.Tx.Lane())
	}
}

// NewRecord returns an empty resource with a new UID, to be filled in and given to Update.
func (w *Writer) NewRecord(kind *catalog.Kind, namespace, name string) *store.Record {
	// Time-ordered UIDs keep new rows together in their indexes.
	uid := uuid.Must(uuid.NewV7()).String()
	return &store.Record{Resource: &apiv1.Resource{
		ApiVersion: kind.APIVersion(),
		Kind:       kind.Title(),
		Metadata:   &apiv1.Metadata{Namespace: namespace, Name: name, Uid: uid, CreationTimestamp: timestamppb.New(w.Now())},
	}}
}
