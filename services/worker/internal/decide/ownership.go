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

func hasThing(l *workerv1.Ledger) bool { return l.GetOrigin() != none || l.GetCreateUnresolved() }

// Whose says how a thing that exists is the resource's own, or that it is only
// watched, or neither. Names are reused, so a matching name alone proves nothing.
func Whose(m *workerv1.Managed, got *providerv1.Observation) workerv1.Origin {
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

// namesake reports whether an external resource was found by a name in the spec, and not by the resource's id.
func namesake(m *workerv1.Managed, got *providerv1.Observation) bool {
	generatedID := m.GetRoute().GetTraits().GetFoundBy() == providerv1.FoundBy_FOUND_BY_NOTHING
	return generatedID && got.GetExternalName() != "" && got.GetExternalName() != m.GetExternalName()
}

func recognise(m *workerv1.Managed, got *providerv1.Observation) workerv1.Origin {
	l, traits := m.GetLedger(), m.GetRoute().GetTraits()
	byName := traits.GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME
	// A thing of our own making could lack the stamp only if stamping is a second step.
	couldBeOurs := got.GetStamp() == "" && !traits.GetStampsAtomically()
	switch {
	case got.GetStamp() == m.GetUid():
		return cmp.Or(l.GetOrigin(), created)
	case CarriedOver(m, got):
		return l.GetOrigin()
	case l.GetTarget() == "":
		// Nothing has been done on this target, or a rebind has moved the resource
		// here. Whatever has its name or id without its stamp is a stranger's.
		return none
	case namesake(m, got) && l.GetCreateUnresolved() && l.GetIdentity() == cmp.Or(got.GetIdentityWhenAbsent(), got.GetIdentity()):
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
	case !byName && hasThing(l) && got.GetStamp() == "":
		// It was found by the id that our create returned, or by that create's key.
		return created
	case l.GetOrigin() == created && couldBeOurs:
		return created
	case l.GetCreateUnresolved() && couldBeOurs:
		// A pending mark proves intent, not ownership. As adopted, it is protected.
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

// NewCopy returns the copy of a target that an observation is the first to show, or nil.
func NewCopy(m *workerv1.Managed, got *providerv1.Observation) *workerv1.TargetCopy {
	last := lastTarget(m.GetLedger())
	if got.GetStamp() != m.GetUid() || last == "" || last == got.GetTarget() || onCopy(m, got) {
		return nil
	}
	return &workerv1.TargetCopy{Original: last, Copy: got.GetTarget()}
}

// CarriedOver reports whether an external resource that never had the resource's stamp is its own
// after a rebind. The stamps of others must have shown the target to be a copy of the former one.
func CarriedOver(m *workerv1.Managed, got *providerv1.Observation) bool {
	l, traits := m.GetLedger(), m.GetRoute().GetTraits()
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
		// It has no place for a stamp and nothing to lose, as a privilege has not.
		return true
	default:
		// The copy may be partial, and the name a stranger's. So it must also look as it did.
		looks, err := jsondoc.CanonicalObject(got.GetAtProvider())
		looked, _ := jsondoc.CanonicalObject(status.AtProviderOf(m.GetStatus())) // What cannot be read matches nothing.
		return err == nil && looks == looked
	}
}
