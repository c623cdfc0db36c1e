package write

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Move renames the resource Live to the key To, which must be free. The caller updates references, either with
// RewriteUsers or in the copy that Renamed returns, and then calls Finish.
type Move struct {
	*Writer
	Live *store.Record
	To   string
	// Origin is Requested or Rendered.
	Origin admission.Origin
}

// MoveError says why a resource cannot be moved.
func MoveError(r *store.Record, reason apiv1.ErrorReason, format string, args ...any) error {
	return fault.New(reason, "move %s: %s", r.ShortName(), fmt.Sprintf(format, args...))
}

func (m Move) reason() string { return "move of " + key.ShortWithNamespace(m.Live.Key()) }

// Renamed returns a copy of the resource under its new name. Its default external name stays the old one.
func (m Move) Renamed() *store.Record {
	next := m.Live.Clone()
	next.OriginalName = cmp.Or(next.GetOriginalName(), next.Name())
	meta := next.Meta()
	_, meta.Namespace, meta.Name = key.Split(m.To)
	// Until a file declares the new name, an apply of the old file would prune it.
	delete(meta.GetLabels(), manifest.SetLabel)
	return next
}

// Finish stores next, which is the resource under its new name.
func (m Move) Finish(next *store.Record) error {
	otherNamespace := next.Namespace() != m.Live.Namespace()
	cause := Cause{Reason: m.reason(), Origin: m.Origin, NewGeneration: otherNamespace}
	if err := m.Update(m.Live, next, cause); err != nil {
		return err
	}
	if otherNamespace {
		if violation := m.checkQuotas(next, map[quotaUse]bool{}); violation != nil {
			return MoveError(m.Live, violation.Reason, "%s", violation.Problem)
		}
	}
	if path := references.NewCycleFinder(m).From(m.To); path != "" {
		return MoveError(m.Live, fault.Invalid, "its references would form a cycle: %s", path)
	}
	m.Event(next, "Moved", fmt.Sprintf("%s moved it from %s", m.Tx.Actor(), key.ShortWithNamespace(m.Live.Key())))
	if otherNamespace || !m.KindOf(next).Data() {
		m.Tx.Wake(next.UID(), workerv1.Lane_LANE_EDIT)
	}
	m.Tx.WakeUsers(m.To, workerv1.Lane_LANE_BULK)
	if len(next.GetFanOuts()) > 0 {
		m.Tx.StartFanOut(m.To)
	}
	// A fan-out visits a kind's resources in the order of their keys, and may be past the new one.
	_, err := m.CatchUp(next)
	return err
}

// RewriteUsers makes the references to the resource use its new name, and returns the resources that have changed.
func (m Move) RewriteUsers() (rewritten []*apiv1.Resource, err error) {
	from := m.Live.Key()
	cause := Cause{Reason: m.reason(), Origin: admission.Rewritten, NewGeneration: true, Lane: workerv1.Lane_LANE_BULK}
	if m.Origin == admission.Rendered {
		cause.Origin = admission.Rendered
	}
	for _, user := range m.Users([]string{from}, store.Filter{})[from] {
		user = m.ByUID(user.UID())
		// A parent would put its child's reference back, unless that parent is the one making the move.
		ofOtherParent := ownership.Composed(m, user) && user.GetParent() != m.Live.GetParent()
		// Sharing a value or owning a Secret gives no right to change the resources of those who read it.
		readsSharedValue := !m.KindOf(m.Live).IsConfig() && user.Namespace() != m.Live.Namespace()
		unnamed := user.Reference("").GetPreferredKey() == from
		if ofOtherParent || readsSharedValue || unnamed || m.KindOf(user).Builtin.PlainReferences {
			return nil, MoveError(m.Live, fault.InUse, "it is in use by %s, whose reference to it cannot be rewritten",
				references.NameUsers(m, m.Live, []*store.Record{user}))
		}
		next, err := withNewReferent(user, from, m.To)
		if err != nil {
			return nil, err
		}
		violation, err := m.update(user, next, cause)
		if violation != nil {
			return nil, MoveError(m.Live, violation.Reason,
				"a reference to it would have to be rewritten: %v", admission.Error(user.Key(), violation))
		}
		if err != nil {
			return nil, err
		}
		rewritten = append(rewritten, next.GetResource())
	}
	return rewritten, nil
}

// withNewReferent returns a copy of user in which every reference to the key from points at the key to.
func withNewReferent(user *store.Record, from, to string) (*store.Record, error) {
	_, _, name := key.Split(to)
	next := user.Clone()
	spellings := map[string]string{}
	if i := slices.Index(next.GetNeeds(), from); i >= 0 {
		next.Needs[i] = to
	}
	for _, ref := range next.GetReferences() {
		if ref.GetKey() != from {
			continue
		}
		ref.Key = to
		if ref.GetSelector() != nil {
			continue // The spec does not name what it has selected.
		}
		renamed := reference.FromSpelling(ref.GetSpelling())
		kind, _, _ := strings.Cut(renamed.From, "/")
		renamed.From = kind + "/" + name
		spellings[ref.GetSpelling()] = renamed.Spelling()
		if ref.GetSpelling() != "" {
			ref.Spelling = renamed.Spelling()
		}
	}
	spec, err := references.RenameInSpec(user.Declared(), spellings, name)
	if err != nil {
		return nil, err
	}
	late, err := fields.LateValues(user)
	if err != nil {
		return nil, err
	}
	next.Applied = LastApplied(user)
	SetSpec(next, spec)
	return next, ShowLateValues(next, late)
}
