// Package access holds the access rules that depend on what a resource contains: the rights that some kinds and
// edits need, and the ways in which one resource could give access to another.
//
// It promises that a principal cannot use a resource to reach something that it may not reach directly. Each rule
// assumes that package identity has already allowed the principal to name the resource.
package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Controller applies the access rules in the write pipeline.
type Controller struct{}

// Admit checks the changes that a principal asks for. A parent's changes to its children are always allowed,
// because the edit of the parent needed every right that its children could need. Package composite checks which
// Secrets those children use.
func (Controller) Admit(tx rules.Reader, change admission.Change) *fault.Violation {
	a := Rules{Principal: change.Principal, Tx: tx, Verb: identity.Write(change.DryRun)}
	switch change.Origin {
	case admission.Requested:
		return a.Edit(change.Old, change.Next)
	case admission.Rewritten:
		if err := a.Check(identity.Read, change.Old.Key()); err != nil {
			return &fault.Violation{Reason: fault.PermissionDenied, Problem: err.Error()}
		}
		return a.Modify(change.Old)
	default:
		return nil
	}
}

// Rules checks what one principal does in one transaction. Its methods return nil if the action is allowed.
type Rules struct {
	identity.Principal
	Tx rules.Reader
	// Verb is Change, or Plan if nothing will be stored.
	Verb identity.Verb
}

// Need refuses an action on the resource with the key k, unless the principal has the right for that resource.
func (a Rules) Need(right apiv1.Right, k, action string) *fault.Violation {
	if a.HasRight(right, a.Verb, k) {
		return nil
	}
	return a.deny("%s, which takes the right %q", action, identity.RightName(right))
}

func (a Rules) deny(format string, args ...any) *fault.Violation {
	return &fault.Violation{Reason: fault.PermissionDenied, Problem: a.Refuse(format, args...).Message}
}

// Modify checks the rights that any write to a resource of r's kind needs, including a delete. It allows a nil
// record.
func (a Rules) Modify(r *store.Record) *fault.Violation {
	if r == nil || a.Admin() {
		return nil
	}
	switch kind := a.Tx.KindOf(r); {
	case kind.Builtin.Right != apiv1.Right_RIGHT_UNSPECIFIED:
		return a.Need(kind.Builtin.Right, r.Key(), "change a "+kind.Title())
	case !kind.Namespaced():
		return a.deny("change a %s; only an admin may", kind.Title())
	case kind.IsConfig() && r.GetSharing() != nil:
		return a.deny("share a ProviderConfig or change a shared one; only an admin may")
	case kind.IsConfig():
		return a.Need(apiv1.Right_RIGHT_CONFIGS, r.Key(), "change a ProviderConfig")
	default:
		return nil
	}
}

// MayConsent reports whether the principal could pass --delete-data for r, on a request that names r or one of
// its ancestors.
func (a Rules) MayConsent(r *store.Record) bool {
	return slices.ContainsFunc(ownership.Lineage(a.Tx, r), func(named *store.Record) bool {
		return a.May(a.Verb, named.Key()) && a.Modify(named) == nil
	})
}

// Edit checks a change from live, which is nil for a new resource, to next.
func (a Rules) Edit(live, next *store.Record) *fault.Violation {
	if a.Admin() {
		return nil
	}
	if v := cmp.Or(a.Modify(live), a.Modify(next), a.membership(live, next), a.configInputs(next)); v != nil {
		return v
	}
	// Labels, finalizers and a pause change nothing in the external resource.
	if live.Generation() == next.Generation() && slices.Equal(live.ReferenceKeys(), next.ReferenceKeys()) {
		return nil
	}
	return a.spec(live, next)
}

// EditSpec checks an edit of r's spec that keeps its references.
func (a Rules) EditSpec(r *store.Record) *fault.Violation {
	if a.Admin() {
		return nil
	}
	return cmp.Or(a.Edit(r, r), a.spec(r, r))
}

func (a Rules) spec(live, next *store.Record) *fault.Violation {
	return cmp.Or(a.children(live, next), a.adoption(next), a.references(next), a.podTemplates(next),
		a.foreignSecrets(live), a.foreignSecrets(next))
}

// membership refuses to add a resource to an apply set, or give it an owner, that the principal has no access to.
func (a Rules) membership(live, next *store.Record) *fault.Violation {
	set := next.Meta().GetLabels()[manifest.SetLabel]
	if set != "" && set != live.Meta().GetLabels()[manifest.SetLabel] {
		namespace, _, qualified := strings.Cut(set, ".")
		if !qualified {
			namespace = manifest.DefaultNamespace
		}
		if !a.MayIn(a.Verb, namespace) {
			return a.deny("add to a set of the namespace %s", namespace)
		}
	}
	owner := ownership.Parent(a.Tx, next)
	if owner != nil && next.GetParent() != live.GetParent() && !a.Sees(owner.GetResource()) {
		return a.deny("name %s as an owner", owner.ShortName())
	}
	return nil
}

// configInputs protects the resources that a ProviderConfig takes values from. Whoever can point a config at
// another address, even in a plan, can have its Secrets sent there.
func (a Rules) configInputs(next *store.Record) *fault.Violation {
	k := next.Key()
	if a.HasRight(apiv1.Right_RIGHT_CONFIGS, a.Verb, k) || a.May(identity.Reveal, references.SecretKey(next, "")) {
		return nil
	}
	for _, user := range a.Tx.Users([]string{k}, store.Filter{})[k] {
		// A config of another namespace has chosen to trust whoever may edit what this one shares.
		if a.Tx.KindOf(user).IsConfig() && !references.IsForeign(user, k) {
			return a.Need(apiv1.Right_RIGHT_CONFIGS, k, "change what "+user.ShortName()+" takes a value from")
		}
	}
	return nil
}

// children requires the rights that a resource's children would need. It also refuses to edit a child directly,
// because the parent's definition may be the only limit on what a shared ProviderConfig is used for.
func (a Rules) children(live, next *store.Record) *fault.Violation {
	if ownership.Composed(a.Tx, live) {
		return a.deny("change the spec of a child; change %s instead", ownership.Parent(a.Tx, live).ShortName())
	}
	for _, kind := range a.Tx.Kinds().WithDescendants(a.Tx.KindOf(next)) {
		var v *fault.Violation
		if kind.Builtin.RunsProcesses {
			v = a.Need(apiv1.Right_RIGHT_PROCESSES, next.Key(), "run processes")
		} else if kind.IsConfig() {
			v = a.Need(apiv1.Right_RIGHT_CONFIGS, next.Key(), "create a ProviderConfig as a child")
		}
		if v != nil {
			return v
		}
	}
	return nil
}

// adoption requires the right to adopt for every edit that is made while an adoption is pending, since any such
// edit could point the resource at another external resource.
func (a Rules) adoption(next *store.Record) *fault.Violation {
	need := func(action string) *fault.Violation { return a.Need(apiv1.Right_RIGHT_ADOPT, next.Key(), action) }
	envelope, _ := catalog.ParseEnvelope(next.Declared()) // It has passed its schema.
	switch observes := a.Tx.KindOf(next).Managed() && envelope.ObserveOnly(); {
	case observes && references.IsForeign(next, next.ConfigKey()):
		return need("observe an external resource through a shared ProviderConfig")
	case observes:
		return nil
	case next.GetAdopt():
		return need("adopt what exists")
	case binding.NamedToAdopt(a.Tx, next):
		return need(fmt.Sprintf("set %s and so adopt what has that name", manifest.ExternalName))
	default:
		return nil
	}
}

// references keeps a resource from exposing values that the principal cannot read directly.
func (a Rules) references(next *store.Record) *fault.Violation {
	kind := a.Tx.KindOf(next)
	for _, ref := range next.GetReferences() {
		// The owner of a resource in another namespace decides who may refer to it.
		own := ref.GetSpelling() != "" && !references.IsForeign(next, ref.GetKey())
		if own && kind.Namespaced() && !a.May(identity.Read, ref.GetKey()) {
			return a.deny("refer to %s", key.Short(ref.GetKey()))
		}
	}
	// What a read-only kind reads belongs to no resource, so it may be a secret of the config's other users.
	if kind.ReadOnly() && references.IsForeign(next, next.ConfigKey()) {
		return a.Need(apiv1.Right_RIGHT_CONFIGS, next.Key(), "read a data source through a shared ProviderConfig")
	}
	return a.AmbientCredentials(kind, next.Key(), next.ConfigKey())
}

// foreignSecrets requires that the principal may itself read and write the Secrets of other namespaces that r, which
// may be nil, reads or writes. That also holds for an edit that removes such a use, since the provider's state may
// still have the value.
func (a Rules) foreignSecrets(r *store.Record) *fault.Violation {
	if r == nil {
		return nil
	}
	var connection catalog.NameRef
	if a.Tx.KindOf(r).Managed() {
		envelope, _ := catalog.ParseEnvelope(r.Declared()) // It has passed its schema.
		connection = envelope.WriteConnectionSecretToRef
	}
	for _, k := range references.ForeignSecrets(r.Namespace(), r.GetReferences(), connection.From(r.Namespace())) {
		if !a.May(a.Verb, k) {
			return a.deny("change a resource that uses %s, since it may not change that Secret", key.ShortWithNamespace(k))
		}
	}
	return nil
}

// podTemplates does the same for the Secrets and ConfigMaps that a composite resource names in a template for its Pods.
// Those are plain names until the Pods are created.
func (a Rules) podTemplates(next *store.Record) *fault.Violation {
	spec := podTemplates(a.Tx, next)
	var keys []string
	for _, name := range ContainerSecrets(spec) {
		keys = append(keys, references.SecretKey(next, name))
	}
	for _, name := range containerConfigMaps(spec) {
		keys = append(keys, key.New(catalog.ConfigMap, next.Namespace(), name))
	}
	if i := slices.IndexFunc(keys, func(k string) bool { return !a.May(identity.Read, k) }); i >= 0 {
		return a.deny("refer to %s", key.Short(keys[i]))
	}
	return nil
}

// AmbientCredentials requires the right "configs" if the resource with the key k has no ProviderConfig, and its
// provider would then use the credentials of its own host.
func (a Rules) AmbientCredentials(kind *catalog.Kind, k, config string) *fault.Violation {
	if kind.Record.GetConfigAmbient() && kind.Record.GetConfigOptional() && a.Tx.Get(config) == nil {
		return a.Need(apiv1.Right_RIGHT_CONFIGS, k, "use this provider without a ProviderConfig")
	}
	return nil
}

// Reveal checks that the principal may read a Secret's values. A node may read only the Secrets that its Pods use.
func (a Rules) Reveal(secret string) error {
	if MayReveal(a.Principal, secret) {
		return nil
	}
	return a.UsedByOwnPod(identity.Reveal, secret)
}

// UsedByOwnPod refuses a verb on the resource with the key k, unless the principal is a node and one of its Pods uses
// that resource.
func (a Rules) UsedByOwnPod(verb identity.Verb, k string) error {
	for _, user := range a.Tx.Users([]string{k}, store.Filter{})[k] {
		if a.As(identity.Node).Sees(user.GetResource()) {
			return nil
		}
	}
	return a.Refuse("%s %s, which none of its Pods uses", verb, key.ShortWithNamespace(k))
}
