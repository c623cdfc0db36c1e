package provider

import (
	"slices"
	"sync/atomic"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
)

// Resource is a resource as the provider receives it. It must not be modified.
type Resource[Spec any] struct {
	// UID is the value to stamp on the external resource.
	UID             string
	Namespace, Name string
	// ExternalName is the external resource's name or id. It is empty until the target has
	// chosen one.
	ExternalName string
	// Spec has what is declared, and the default of each removed field that has
	// one. During a delete or a plan any field but those of the identity may be
	// missing, even a required one.
	Spec Spec
	// IdempotencyKey is the same in every attempt to create one external resource.
	IdempotencyKey string
	// GeneratedSecrets has the values that Traits names. An adopted external resource has none
	// until they are rotated.
	GeneratedSecrets map[string]Secret
	// PrivateState is what the provider last handed back.
	PrivateState []byte
	// Owned says that the resource has created or adopted an external resource, and has not deleted it since. An
	// external resource that may leave no trace in the target exists while Owned is set.
	Owned bool
	// Claim names the pass that makes the call. It is empty in a drift check or a plan, and only then.
	Claim string
	// Recheck says that someone has asked for this pass, as with setpoint reconcile. Observe
	// should then check also what is too costly to check at every poll.
	Recheck bool
	// Restored says that Setpoint's store was restored from a backup after the resource last converged. Its secrets
	// may then be older than the target's, so a secret that differs must not be overwritten.
	Restored bool

	removed []string // Sorted.
	// handled says, for each of removed, that the provider has asked about it, and so resets it itself.
	handled []atomic.Bool
	ignored []string
}

// Ignored reports whether spec.ignoreFields covers a field. The keys are as in Removed.
func (r *Resource[Spec]) Ignored(keys ...string) bool {
	return ignore.Paths(r.ignored).Covers(Path(keys...))
}

// Removed reports whether a field, or a field that contains it, was declared and no longer is. The keys are its
// path in the spec: Removed("tags", "a.b"). A removed field without a default is reported as not reset, unless
// Observe or Diff calls Removed for it.
func (r *Resource[Spec]) Removed(keys ...string) bool {
	for n := len(keys); n > 0; n-- {
		if i, found := slices.BinarySearch(r.removed, Path(keys[:n]...)); found {
			r.handled[i].Store(true)
			return true
		}
	}
	return false
}

// Mutation is one write to one external resource. Its deadline is that of its context.
type Mutation[Spec any] struct {
	Resource[Spec]
	// Incarnation is the one that was observed, if any. Refuse any other.
	Incarnation string
	// Differences are, in an update, what was observed to differ.
	Differences []Difference

	rotated []string
}

// Changed reports whether an update must write a field or a part of it: because
// it differs, because it is a Secret that has a new value or is unverified, or because it is
// the name of a generated secret that has been rotated. The keys are as in Removed.
func (m *Mutation[Spec]) Changed(keys ...string) bool {
	field := Path(keys...)
	overlaps := func(path string) bool { return fieldpath.Within(path, field) || fieldpath.Within(field, path) }
	return slices.ContainsFunc(m.rotated, overlaps) ||
		slices.ContainsFunc(m.Differences, func(d Difference) bool { return overlaps(d.Path) })
}

// Path returns the path of a field or of a map's entry, for a Difference: Path("tags", "a.b") is tags["a.b"].
func Path(keys ...string) string {
	path := ""
	for _, key := range keys {
		path = fieldpath.Key(path, key)
	}
	return path
}

// Observation is the observed state of an external resource. The zero value means that it is absent. An unchanged
// external resource must give an equal observation, or every poll causes a pass.
type Observation[Observed any] struct {
	Exists bool
	// Identity distinguishes the external resource from others of its kind in the target, if the external name alone
	// does not. Set it even when the external resource is absent.
	Identity string
	// Parts lets resources share an external resource: each names the parts that it manages, or
	// "*" for all, and no two may overlap. A kind sets it always, or never.
	Parts []string
	// ExternalName is the id of an external resource that was found by its idempotency key, or by List.
	ExternalName string
	// Stamp is the UID that is stamped on the external resource, if any.
	Stamp string
	// Incarnation distinguishes the external resource from an earlier or later one with the same name.
	Incarnation  string
	Availability Availability
	// Message says why the external resource is not available, or what cannot be observed.
	Message    string
	AtProvider Observed
	// ConnectionDetails go into the connection secret.
	ConnectionDetails map[string][]byte
	// PrivateState, unless nil, replaces the stored one.
	PrivateState []byte
	// Refusal says why the spec cannot be carried out, and what to do about it. Setpoint then tries no create, update
	// or replacement, but it can still delete.
	Refusal string
	// NameIsFree is for a kind with Traits.CreateMayOverwrite. It says that the next create cannot overwrite
	// anything: Observe checked and found nothing, or the spec names nothing. If the external resource exists,
	// NameIsFree applies to its replacement, and its own name counts as free.
	NameIsFree bool
	// MayRecreate is for a kind with Traits.HoldsData. It says that an absent external
	// resource is not known to have held data that a restore could bring back.
	MayRecreate bool
	// Unverified has the paths of secrets that cannot be checked, and may have changed since
	// they were written. An Update follows in which they count as Changed, but not as drift.
	Unverified []string
}

// Availability says whether an external resource that exists can be used.
type Availability int32

// An external resource is Available unless its observation says otherwise.
const (
	Available Availability = iota
	Creating
	Deleting
	Unavailable
)

// Difference is one field that does not match.
type Difference struct {
	// Path is relative to the spec: limit, rules[0].port, tags["a.b"].
	Path string
	// Desired and Observed are JSON text, or empty for no value.
	Desired, Observed string
	// RequiresReplace says that only a new external resource could have the desired value.
	RequiresReplace bool
	// Destructive says that the update would remove data that is stored now, and so needs
	// consent. It is set by Kind.Loss or Kind.Diff. An approval is tied to Path, Desired
	// and Observed, so those must not change as data comes and goes.
	Destructive bool
	// Loss describes the data that a destructive difference would remove.
	Loss string
	// LossID is for a destructive difference whose Observed is not shown. It changes whenever the update would lose
	// something else, and an approval is tied to it. It must not allow a secret to be guessed.
	LossID string
}

// Done is the result of a successful mutation.
type Done struct {
	// ExternalName is, after a create, the id that the target chose.
	ExternalName string
	// Incarnation is as in Observation, after a create or an update that has changed it.
	Incarnation string
	// PrivateState, unless nil, replaces the stored one.
	PrivateState []byte
}
