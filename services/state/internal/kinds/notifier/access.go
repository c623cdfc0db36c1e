package notifier

import (
	"cmp"
	"slices"

	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Access is the admission controller that keeps a Notifier from showing a principal what it may not read.
type Access struct{}

// Admit checks each change that could direct a Notifier's messages: that of the Notifier, of a Secret that it uses, or
// of a composite resource that may have one as a child.
func (Access) Admit(tx rules.Reader, change admission.Change) *fault.Violation {
	p, old, next := change.Principal, change.Old, change.Next
	if change.Origin != admission.Requested || p.Admin() {
		return nil
	}
	if !write.GenerationChanged(old, next) && !write.Moved(old, next) {
		return nil
	}
	isNotifier := func(kind *catalog.Kind) bool { return kind.Name == kindName }
	switch kind := tx.KindOf(next); {
	case isNotifier(kind):
		// Messages about what it selected before may still be waiting for delivery.
		return cmp.Or(checkSelection(p, old), checkSelection(p, next), checkSecrets(p, next, change.DryRun))
	case readsAllKinds(p, next):
	case kind.Name == catalog.Secret:
		for _, user := range tx.Users([]string{next.Key()}, store.Filter{})[next.Key()] {
			if user.KindName() == kindName && checkSelection(p, user) != nil {
				return deny(p, "change the Secret of a Notifier that reports resources which it may not read")
			}
		}
	case kind.Composite() && slices.ContainsFunc(tx.Kinds().WithDescendants(kind), isNotifier):
		return deny(p, "create a Notifier as a child, since it may not read every kind in the namespace")
	}
	return nil
}

// readsAllKinds reports whether the principal may read everything in r's namespace.
func readsAllKinds(p identity.Principal, r *store.Record) bool {
	const anyKind = "*" // No grant lists it, so only one without a list of kinds covers it.
	return p.May(identity.Read, key.New(anyKind, r.Namespace(), ""))
}

// checkSelection requires that the principal may read all that a Notifier, which may be nil, selects.
func checkSelection(p identity.Principal, notifier *store.Record) *fault.Violation {
	if notifier == nil || readsAllKinds(p, notifier) {
		return nil
	}
	kinds := settingsOf(notifier.Declared()).Kinds
	if kinds == nil {
		return deny(p, "write a Notifier that reports every kind; it needs spec.kinds, with only kinds that it may read")
	}
	for _, kind := range kinds {
		if !p.May(identity.Read, key.New(kind, notifier.Namespace(), "")) {
			return deny(p, "write a Notifier that reports the kind "+kind+", which it may not read")
		}
	}
	return nil
}

// checkSecrets requires the right to reveal a Notifier's Secrets. A dry run uses no values.
func checkSecrets(p identity.Principal, notifier *store.Record, dryRun bool) *fault.Violation {
	for _, secret := range notifier.ReferenceKeys() {
		if !dryRun && !access.MayReveal(p, secret) {
			return deny(p, "use "+key.Short(secret)+" in a Notifier, since it may not reveal that Secret")
		}
	}
	return nil
}

func deny(p identity.Principal, action string) *fault.Violation {
	return &fault.Violation{Reason: fault.PermissionDenied, Problem: p.Refuse("%s", action).Message}
}
