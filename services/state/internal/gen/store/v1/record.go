package storev1

import (
	"cmp"
	"slices"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

// This file is written by hand. Like the generated getters, its methods accept a nil record.

// Clone returns a copy that may be changed.
func (r *Record) Clone() *Record { return r.CloneVT() }

// Meta returns the resource's metadata.
func (r *Record) Meta() *apiv1.Metadata { return r.GetResource().GetMetadata() }

// UID returns the resource's UID.
func (r *Record) UID() string { return r.Meta().GetUid() }

// Key returns the key under which the resource is stored.
func (r *Record) Key() string { return key.Of(r.GetResource()) }

// KindName returns the full name of the resource's kind, such as "role.postgres.setpoint.dev".
func (r *Record) KindName() string { return key.KindOf(r.GetResource()) }

// Namespace returns the resource's namespace, or "" if it is cluster-scoped.
func (r *Record) Namespace() string { return r.Meta().GetNamespace() }

// Name returns the resource's name.
func (r *Record) Name() string { return r.Meta().GetName() }

// ShortName returns the name that messages use, such as "role/app".
func (r *Record) ShortName() string { return manifest.ShortName(r.GetResource()) }

// Generation returns the resource's generation.
func (r *Record) Generation() int64 { return r.Meta().GetGeneration() }

// Deleting reports whether a delete of the resource has been accepted.
func (r *Record) Deleting() bool { return r.Meta().GetDeletionTimestamp() != nil }

// Declared returns the spec as JSON text, without the values that late initialisation has added.
func (r *Record) Declared() string { return cmp.Or(r.GetDeclaredSpec(), r.GetResource().GetSpec()) }

// Status returns the status as JSON text.
func (r *Record) Status() string { return r.GetResource().GetStatus() }

// Condition returns one condition of the status. It is the zero value if it is absent or the status cannot be read.
func (r *Record) Condition(conditionType string) status.Condition {
	s, _ := status.ParseOpen(r.Status())
	return s.Get(conditionType)
}

// Ready reports whether the resource is Ready at its current generation.
func (r *Record) Ready() bool {
	ready := r.Condition(status.Ready)
	return ready.Status == status.True && ready.ObservedGeneration >= r.Generation()
}

// ParkedAs returns the reason why the resource waits for a person to resolve it, or "".
func (r *Record) ParkedAs() string {
	if reason := r.Condition(status.Synced).Reason; status.Parked(reason) {
		return reason
	}
	return ""
}

// UserFinalizers returns the finalizers other than Setpoint's own.
func (r *Record) UserFinalizers() []string {
	return slices.DeleteFunc(slices.Clone(r.Meta().GetFinalizers()), func(f string) bool { return f == Finalizer })
}

// Finalizer is on every managed resource, whose record stays until its external resource is gone.
const Finalizer = "setpoint.dev/external-resource"

// ReferenceKeys returns the keys of the resources that this one refers to, sorted and without duplicates.
func (r *Record) ReferenceKeys() []string {
	keys := make([]string, len(r.GetReferences()))
	for i, ref := range r.GetReferences() {
		keys[i] = ref.GetKey()
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Referent returns the key that a reference in the spec, such as "role/app", was resolved to.
func (r *Record) Referent(spelling string) string { return r.Reference(spelling).GetKey() }

// Referents is like Referent, for a reference that may have selected several resources.
func (r *Record) Referents(spelling string) (keys []string) {
	for _, ref := range r.GetReferences() {
		if ref.GetSpelling() == spelling {
			keys = append(keys, ref.GetKey())
		}
	}
	return keys
}

// Reference returns the first entry for a reference in the spec, or nil.
func (r *Record) Reference(spelling string) *Reference {
	for _, ref := range r.GetReferences() {
		if ref.GetSpelling() == spelling {
			return ref
		}
	}
	return nil
}

// Unchosen reports whether the reference is a selector that has yet to choose.
func (ref *Reference) Unchosen() bool {
	return ref.GetSelector() != nil && strings.HasSuffix(ref.GetKey(), "/")
}

// ConfigKey returns the key of a managed resource's ProviderConfig.
func (r *Record) ConfigKey() string { return r.Referent("") }

// Bound reports whether a managed resource's external name and ProviderConfig have been fixed by a binding.
func (r *Record) Bound() bool {
	return r.GetLedger().GetEstablished() || r.GetLedger().GetTarget() != ""
}

// HasExternal reports whether a managed resource has an external resource, or may have one.
func (r *Record) HasExternal() bool {
	return r.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_UNSPECIFIED || r.GetLedger().GetCreateUnresolved()
}
