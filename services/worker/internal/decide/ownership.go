package decide

import (
	"cmp"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const (
	none    = workerv1.Origin_ORIGIN_UNSPECIFIED
	created = workerv1.Origin_ORIGIN_CREATED
	adopted = workerv1.Origin_ORIGIN_ADOPTED
	watched = workerv1.Origin_ORIGIN_WATCHED
)

func hasExternal(l *workerv1.Ledger) bool { return l.GetOrigin() != none || l.GetCreateUnresolved() }

// Ownership says how the resource owns an existing external resource, or that it only observes it, or neither. Names
// are reused, so a matching name alone proves nothing.
func Ownership(m *workerv1.Managed, got *providerv1.Observation) workerv1.Origin {
	if origin := recognise(m, got); origin != none {
		return origin
	}
	switch {
	case m.GetDeleting():
		return none
	case m.GetPolicy().GetObserveOnly():
		return watched
	case m.GetAdopt():
		return adopted
	default:
		return none
	}
}

// namesake reports whether an external resource was found by a name in the spec rather than by the resource's id.
func namesake(m *workerv1.Managed, got *providerv1.Observation) bool {
	generatedID := m.GetRoute().GetTraits().GetFoundBy() == providerv1.FoundBy_FOUND_BY_NOTHING
	return generatedID && got.GetExternalName() != "" && got.GetExternalName() != m.GetExternalName()
}

// recognise returns the origin of an external resource that the evidence shows to be the resource's own, or none.
func recognise(m *workerv1.Managed, got *providerv1.Observation) workerv1.Origin {
	l := m.GetLedger()
	traits := m.GetRoute().GetTraits()
	byName := traits.GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME
	// An external resource that we created can lack the stamp only if stamping is a separate step.
	couldBeOurs := got.GetStamp() == "" && !traits.GetStampsAtomically()
	switch {
	case got.GetStamp() == m.GetUid():
		return cmp.Or(l.GetOrigin(), created)
	case CarriedOver(m, got):
		return l.GetOrigin()
	case l.GetTarget() == "":
		// Nothing has been done on this target, or a rebind has moved the resource here. Anything that has its name
		// or id without its stamp belongs to someone else.
		return none
	case namesake(m, got) && l.GetCreateUnresolved() &&
		l.GetIdentity() == cmp.Or(got.GetIdentityWhenAbsent(), got.GetIdentity()):
		// It has the name that our create reserved, which does not prove that the create made it.
		return adopted
	case namesake(m, got):
		return none
	case l.GetIncarnation() != "" && got.GetIncarnation() != "":
		if l.GetIncarnation() == got.GetIncarnation() {
			return l.GetOrigin()
		}
		return none
	case l.GetOrigin() == adopted:
		return adopted
	case !byName && hasExternal(l) && got.GetStamp() == "":
		// It was found by the id that our create returned, or by that create's key.
		return created
	case l.GetOrigin() == created && couldBeOurs:
		return created
	case l.GetCreateUnresolved() && couldBeOurs:
		// An unresolved create proves intent, not ownership. Counting the external resource as adopted protects it
		// from deletion.
		return adopted
	default:
		return none
	}
}

// lastTarget returns the target that a resource is bound to, or was until a rebind.
func lastTarget(l *workerv1.Ledger) string { return cmp.Or(l.GetTarget(), l.GetFormerTarget()) }

// onCopy reports whether an observation is from a known copy of the resource's last target.
func onCopy(m *workerv1.Managed, got *providerv1.Observation) bool {
	known := m.GetRoute().GetCopy()
	return known != nil && known.GetOriginal() == lastTarget(m.GetLedger()) && known.GetCopy() == got.GetTarget()
}

// NewCopy returns the copy of a target that an observation reveals for the first time, or nil.
func NewCopy(m *workerv1.Managed, got *providerv1.Observation) *workerv1.TargetCopy {
	last := lastTarget(m.GetLedger())
	if got.GetStamp() != m.GetUid() || last == "" || last == got.GetTarget() || onCopy(m, got) {
		return nil
	}
	return &workerv1.TargetCopy{Original: last, Copy: got.GetTarget()}
}

// CarriedOver reports whether an external resource that never had the resource's stamp still belongs to it after a
// rebind. The stamps of other resources must have shown that the target is a copy of the former one.
func CarriedOver(m *workerv1.Managed, got *providerv1.Observation) bool {
	l := m.GetLedger()
	traits := m.GetRoute().GetTraits()
	switch {
	case l.GetTarget() != "" || l.GetOrigin() == none || namesake(m, got):
		return false
	case !onCopy(m, got) && got.GetTarget() != l.GetFormerTarget():
		return false
	case !l.GetUnstamped() && l.GetOrigin() != adopted:
		return false
	case l.GetOrigin() == created && got.GetStamp() != "":
		return false
	case l.GetOrigin() == created && !traits.GetStampsAtomically() && !traits.GetHoldsData():
		// It has no place for a stamp and no data to lose. A privilege is an example.
		return true
	default:
		// The copy may be partial, and someone else may have taken the name. So the observed state must also be
		// unchanged.
		current, err := jsondoc.CanonicalObject(got.GetAtProvider())
		previous, _ := jsondoc.CanonicalObject(status.AtProviderOf(m.GetStatus())) // An invalid status matches nothing.
		return err == nil && current == previous
	}
}
