// Package access holds the rules that go by what a resource says: the rights that some
// kinds and some edits take, and the ways by which one resource could reach another.
//
// Each rule assumes that the caller may touch the resource's key, which is for package auth.
package access

import (
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Rules judges what one caller does in one write or view. Its methods return nil for what is allowed.
type Rules struct {
	identity.Caller
	Tx *store.Tx
}

// Need refuses to do something without a right.
func Need(c identity.Caller, right apiv1.Right, what string) *fault.Violation {
	if c.Has(right) {
		return nil
	}
	return deny(c, "%s, which takes the right %q", what, identity.RightName(right))
}

func deny(c identity.Caller, format string, args ...any) *fault.Violation {
	return &fault.Violation{Reason: fault.PermissionDenied, Problem: c.Refuse(format, args...).Message}
}

// Error returns a violation by the resource with a key, which may be nil, as an error.
func Error(k string, v *fault.Violation) error {
	if v == nil {
		return nil
	}
	return fault.New(v.Reason, "%s: %s", key.Short(k), v.Problem)
}

// Touch judges any write to a resource, a delete included, by its kind. Either record may be nil.
func (g Rules) Touch(records ...*store.Record) *fault.Violation {
	for _, r := range records {
		if r == nil || g.Admin() {
			continue
		}
		var v *fault.Violation
		switch kind := g.Tx.KindOf(r); {
		case kind.Name == catalog.Provider:
			v = Need(g.Caller, apiv1.Right_RIGHT_PROVIDERS, "change a Provider")
		case kind.Name == catalog.Definition:
			v = Need(g.Caller, apiv1.Right_RIGHT_DEFINITIONS, "change a KindDefinition")
		case !kind.Namespaced():
			v = deny(g.Caller, "change a %s; only an admin may", kind.Title())
		case r.GetSharing() != nil:
			v = deny(g.Caller, "share a ProviderConfig or change a shared one; only an admin may")
		case kind.IsConfig():
			v = Need(g.Caller, apiv1.Right_RIGHT_CONFIGS, "change a ProviderConfig")
		}
		if v != nil {
			return v
		}
	}
	return nil
}

// MayConsent reports whether the caller could pass --delete-data for r: on a request that
// names it, or one of its ancestors.
func (g Rules) MayConsent(verb identity.Verb, r *store.Record) bool {
	return slices.ContainsFunc(graph.Lineage(g.Tx, r), func(named *store.Record) bool {
		return g.May(verb, named.Key()) && g.Touch(named) == nil
	})
}

// Edit judges a change from live, which is nil for a new resource, to next.
func (g Rules) Edit(live, next *store.Record) *fault.Violation {
	if g.Admin() {
		return nil
	}
	if v := g.Touch(live, next); v != nil {
		return v
	}
	rules := []func(live, next *store.Record) *fault.Violation{g.membership, g.feeding}
	// Labels, finalizers and a pause ask nothing new of the outside world.
	if live.Generation() != next.Generation() || !slices.Equal(live.ReferenceKeys(), next.ReferenceKeys()) {
		rules = append(rules, g.composition, g.adoption, g.references)
	}
	for _, rule := range rules {
		if v := rule(live, next); v != nil {
			return v
		}
	}
	return nil
}

// membership keeps a resource out of the sets and families that are not the caller's.
func (g Rules) membership(live, next *store.Record) *fault.Violation {
	label := func(r *store.Record) string { return r.Meta().GetLabels()[manifest.SetLabel] }
	if set := label(next); set != "" && set != label(live) {
		namespace, _, qualified := strings.Cut(set, ".")
		if !qualified {
			namespace = manifest.DefaultNamespace
		}
		if !g.In(namespace) {
			return deny(g.Caller, "add to a set of the namespace %s", namespace)
		}
	}
	if owner := graph.Parent(g.Tx, next); owner != nil && next.GetParent() != live.GetParent() && !g.Sees(owner.GetResource()) {
		return deny(g.Caller, "name %s as an owner", owner.ShortName())
	}
	return nil
}

// feeding guards what a ProviderConfig takes its values from. Whoever can aim a config at
// another address, if only in a plan, can have its Secrets sent there.
func (g Rules) feeding(_, next *store.Record) *fault.Violation {
	k := next.Key()
	if g.Has(apiv1.Right_RIGHT_CONFIGS) || g.May(identity.Reveal, graph.SecretKey(next, "")) {
		return nil
	}
	for _, user := range g.Tx.Users([]string{k}, store.Filter{})[k] {
		if g.Tx.KindOf(user).IsConfig() {
			return Need(g.Caller, apiv1.Right_RIGHT_CONFIGS, "change what "+user.ShortName()+" takes a value from")
		}
	}
	return nil
}

// composition asks for the rights that a resource's children would take. It also leaves a
// child to its parent, whose definition may be all that limits what a shared config does.
func (g Rules) composition(live, next *store.Record) *fault.Violation {
	if graph.Composed(g.Tx, live) {
		return deny(g.Caller, "change the spec of a child; change %s instead", graph.Parent(g.Tx, live).ShortName())
	}
	for _, kind := range g.Tx.Kinds().Expansion(g.Tx.KindOf(next)) {
		var v *fault.Violation
		if kind.Name == catalog.Pod {
			v = Need(g.Caller, apiv1.Right_RIGHT_PROCESSES, "run processes")
		} else if kind.IsConfig() {
			v = Need(g.Caller, apiv1.Right_RIGHT_CONFIGS, "have a ProviderConfig made")
		}
		if v != nil {
			return v
		}
	}
	return nil
}

// adoption covers every edit that is made while an adoption is still to happen, since any
// of them could aim it at another thing.
func (g Rules) adoption(_, next *store.Record) *fault.Violation {
	need := func(what string) *fault.Violation { return Need(g.Caller, apiv1.Right_RIGHT_ADOPT, what) }
	envelope, _ := catalog.ParseEnvelope(next.Declared()) // It has passed its schema.
	switch watches := g.Tx.KindOf(next).Managed() && envelope.ObserveOnly(); {
	case watches && graph.Foreign(next):
		return need("observe a thing through a shared ProviderConfig")
	case watches:
		return nil
	case next.GetAdopt():
		return need("adopt what exists")
	case graph.NamedToAdopt(g.Tx, next):
		return need(fmt.Sprintf("set %s and so adopt what has that name", manifest.ExternalName))
	default:
		return nil
	}
}

// references keeps a resource from passing on what the caller cannot get at directly.
func (g Rules) references(_, next *store.Record) *fault.Violation {
	for _, ref := range next.GetReferences() {
		if ref.GetSpelling() != "" && !g.May(identity.Read, ref.GetKey()) && g.Tx.KindOf(next).Namespaced() {
			return deny(g.Caller, "refer to %s", key.Short(ref.GetKey()))
		}
	}
	return g.Ambient(g.Tx.KindOf(next), next.ConfigKey())
}

// Ambient judges the use of a kind through the ProviderConfig with a key, which may be absent.
func (g Rules) Ambient(kind *catalog.Kind, config string) *fault.Violation {
	if kind.Record.GetConfigAmbient() && kind.Record.GetConfigOptional() && g.Tx.Get(config) == nil {
		return Need(g.Caller, apiv1.Right_RIGHT_CONFIGS, "use this provider without a ProviderConfig")
	}
	return nil
}

// Reveal judges the reading of a Secret's values.
func (g Rules) Reveal(secret string) error {
	if g.GetRole() != identity.Node {
		return nil
	}
	for _, user := range g.Tx.Users([]string{secret}, store.Filter{})[secret] {
		if g.Sees(user.GetResource()) {
			return nil
		}
	}
	return g.Refuse("reveal %s, which none of its Pods uses", key.Located(secret))
}
