package provider

import (
	"slices"
	"sync/atomic"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
)

// Resource is what a provider is told about one resource. It must not be changed.
type Resource[Spec any] struct {
	// UID is the value to stamp on the thing.
	UID             string
	Namespace, Name string
	// ExternalName is the thing's name or id. It is empty until the target has
	// chosen one.
	ExternalName string
	// Spec has what is declared, and the default of each removed field that has
	// one. During a delete or a plan any field but those of the identity may be
	// missing, even a required one.
	Spec Spec
	// IdempotencyKey is the same in every attempt to create one thing.
	IdempotencyKey string
	// GeneratedSecrets has the values that Traits names. An adopted external resource has none
	// until they are rotated.
	GeneratedSecrets map[string]Secret
	// PrivateState is what the provider last handed back.
	PrivateState []byte
	// Owned says that the resource has created or adopted a thing, and that no delete
	// of it has worked since. A thing that may leave no trace exists while it is set.
	Owned bool
	// Claim names the pass that makes the call, for logs. It is empty in a drift check or a plan.
	Claim string
	// Recheck says that someone has asked for this pass, as with setpoint reconcile. Observe
	// should then check also what is too costly to check at every poll.
	Recheck bool
	// Restored says that Setpoint's store has come out of a backup since the resource last converged.
	// Its secrets may then be older than the target's, so one that differs must not be put back.
	Restored bool

	removed []string // Sorted.
	// handled says, for each of removed, that the provider has asked about it, and so resets it itself.
	handled []atomic.Bool
	ignored []string
}

// Ignored reports whether a field is left to others by spec.ignoreFields. The keys are as in Removed.
func (r *Resource[Spec]) Ignored(keys ...string) bool {
	return ignore.Paths(r.ignored).Covers(pathOf(keys))
}

// Removed reports whether a field, or one that it is part of, was declared and no
// longer is. The keys lead to it from the top of the spec: Removed("tags", "a.b").
// A removed field without a default is reported as not reset, unless Observe or Diff asks about it here.
func (r *Resource[Spec]) Removed(keys ...string) bool {
	for n := len(keys); n > 0; n-- {
		if i, found := slices.BinarySearch(r.removed, pathOf(keys[:n])); found {
			r.handled[i].Store(true)
			return true
		}
	}
	return false
}

// Mutation is one write to one thing. Its deadline is that of its context.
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
	field := pathOf(keys)
	overlaps := func(path string) bool { return fieldpath.Within(path, field) || fieldpath.Within(field, path) }
	return slices.ContainsFunc(m.rotated, overlaps) ||
		slices.ContainsFunc(m.Differences, func(d Difference) bool { return overlaps(d.Path) })
}

func pathOf(keys []string) string {
	path := ""
	for _, key := range keys {
		path = fieldpath.Key(path, key)
	}
	return path
}

// Observation is what is there. Its zero value says that the thing is absent. An
// unchanged thing must give an equal observation, or every poll causes a pass.
type Observation[Observed any] struct {
	Exists bool
	// Identity tells the thing from others of its kind in the target, where the
	// external name alone does not. Set it also when the thing is absent.
	Identity string
	// Parts lets resources share a thing: each names the parts that it manages, or
	// "*" for all, and no two may overlap. A kind sets it always, or never.
	Parts []string
	// ExternalName is the id of a thing that was found by its idempotency key, or by List.
	ExternalName string
	// Stamp is the UID that is stamped on the thing, if any.
	Stamp string
	// Incarnation tells the thing from an earlier or later one of the same name.
	Incarnation  string
	Availability Availability
	// Message says why the thing is not available, or what cannot be observed.
	Message    string
	AtProvider Observed
	// ConnectionDetails go into the connection secret.
	ConnectionDetails map[string][]byte
	// PrivateState, unless nil, replaces the stored one.
	PrivateState []byte
	// Refusal says why the spec cannot be carried out, and what to do about it. No
	// create, update or replacement is then tried. A delete is.
	Refusal string
	// NameIsFree is for a kind with Traits.CreateMayOverwrite. It says that the next create
	// can overwrite nothing: Observe looked and found nothing, or the spec names nothing.
	// If the external resource exists, it is about a replacement, for which the resource's
	// own name counts as free.
	NameIsFree bool
	// MayRecreate is for a kind with Traits.HoldsData. It says that an absent external
	// resource is not known to have held data that a restore could bring back.
	MayRecreate bool
	// Unverified has the paths of secrets that cannot be checked, and may have changed since
	// they were written. An Update follows in which they count as Changed, but not as drift.
	Unverified []string
}

// Availability says whether a thing that exists can be used.
type Availability int32

// A thing is Available unless its observation says otherwise.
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
	// RequiresReplace says that only a new thing could have the desired value.
	RequiresReplace bool
	// Destructive says that the update would remove data that is stored now, and so needs
	// consent. It is set by Kind.Loss or Kind.Diff. An approval is tied to Path, Desired
	// and Observed, so those must not change as data comes and goes.
	Destructive bool
	// Loss tells people what a destructive difference would remove.
	Loss string
}

// Done is the result of a mutation that worked.
type Done struct {
	// ExternalName is, after a create, the id that the target chose.
	ExternalName string
	// Incarnation is as in Observation, after a create or an update that has changed it.
	Incarnation string
	// PrivateState, unless nil, replaces the stored one.
	PrivateState []byte
}
