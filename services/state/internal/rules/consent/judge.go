package consent

import (
	"maps"
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// The sources of consent, as the audit log shows them.
const (
	ByFlag   = "--delete-data"
	ByPolicy = "deletionPolicy: Delete"
	ByAdopt  = "--adopt"
)

// Verdict is the decision about one external write.
type Verdict struct {
	Cause *Cause
	// Needed says that the write needs consent. Source says what gives that consent, or is "" if nothing does.
	Needed bool
	Source string
}

// Refused reports whether the write needs a consent that it does not have.
func (v Verdict) Refused() bool { return v.Needed && v.Source == "" }

// Subject is the resource that a write is for, as it is before the write.
type Subject struct {
	*store.Record
	Traits *providerv1.Traits
	// Adopts says that a user has asked to adopt the external resource that has its name.
	Adopts bool
}

// Judge returns the cause of a write, and the consent that came with it. It does not consider approvals.
func Judge(get Lookup, s Subject, intent *workerv1.Intent) Verdict {
	v := Verdict{Cause: Latest(s.Record), Needed: effect.Destructive(intent, s.Traits, s.GetLedger())}
	switch intent.GetEffect() {
	case effect.Delete:
		v.Cause = Deletion(s.Record)
		v.Source = JudgeDelete(s, v.Cause).Source
	case effect.Overwrite:
		if s.Adopts {
			v.Source = ByAdopt
		}
	case effect.Trim, effect.Replace:
		v.Cause, v.Source = trace(get, s.Record, intent)
		// After a restore, the spec may be older than the external resource, so even an unprotected one is not replaced
		// without consent.
		if s.GetLedger().GetRestored() && intent.GetEffect() == effect.Replace {
			v.Needed = true
		}
		if intent.GetOverwrites() {
			v.Source = ""
		}
	case effect.Recreate:
		v.Cause = driftRepair()
	case effect.Update:
		if len(s.GetPending()) == 0 {
			references := slices.Concat(slices.Collect(maps.Values(sources(s.Record)))...)
			v.Cause = unlistedCause(get, s.Record, references, intent)
		}
	}
	return v
}

// JudgeDelete decides whether a cause consents to the delete of a resource's external resource.
func JudgeDelete(s Subject, cause *Cause) Verdict {
	return judgeRequest(s, s.Declared(), cause, cause.GetType() == Delete)
}

// JudgeReplace decides whether a cause consents to the replacement that a new spec requires.
func JudgeReplace(s Subject, spec string, cause *Cause) Verdict {
	return judgeRequest(s, spec, cause, ownEdit(cause))
}

func judgeRequest(s Subject, spec string, cause *Cause, policyCounts bool) Verdict {
	envelope, _ := catalog.ParseEnvelope(spec) // An unreadable spec gives no consent.
	return Verdict{
		Cause:  cause,
		Needed: !envelope.Orphan() && effect.Protection(s.Traits, s.GetLedger()) != "",
		Source: sourceOf(cause, policyCounts && envelope.Consents()),
	}
}

func sourceOf(cause *Cause, byPolicy bool) string {
	switch {
	case HasDeleteData(cause):
		return ByFlag
	case byPolicy:
		return ByPolicy
	default:
		return ""
	}
}

// trace returns the cause of a trim or a replacement, and the source of its consent. Every field that differs needs
// consent. If one has none, trace returns the cause of that field's change.
func trace(get Lookup, r *store.Record, intent *workerv1.Intent) (cause *Cause, source string) {
	declared, _ := readSpec(r.Declared()) // An unreadable spec declares no fields.
	references := sources(r)
	cause = Latest(r)
	for _, path := range intent.GetPaths() {
		field := fieldOf(path)
		changes := changesAffecting(r, field, declared.fields[field] != "", intent.GetEffect())
		if len(changes) == 0 {
			return unlistedCause(get, r, references[field], intent), ""
		}
		for _, change := range changes {
			if hasOtherValues(get, change, field, references[field]) {
				return referenceCause(get, r, references[field]), ""
			}
			cause = change.GetCause()
			source = sourceOf(cause, change.GetPolicyConsents())
			if source == "" || change.GetUsed() {
				return cause, ""
			}
		}
	}
	return cause, source
}

// changesAffecting returns the pending changes that may have caused a difference in a field.
func changesAffecting(r *store.Record, field string, declared bool, e apiv1.Effect) []*storev1.PendingChange {
	var general, all []*storev1.PendingChange
	for _, change := range r.GetPending() {
		switch {
		case slices.Contains(change.GetFields(), field):
			return []*storev1.PendingChange{change}
		case change.GetReplaceOnly() && e != effect.Replace:
			continue
		case len(change.GetFields()) == 0:
			general = append(general, change)
		}
		all = append(all, change)
	}
	// A field that is not declared cannot drift. The provider has derived it from another.
	if !declared {
		return all
	}
	return general
}

// unlistedCause returns the cause of a difference that no pending change accounts for.
func unlistedCause(get Lookup, r *store.Record, references []source, intent *workerv1.Intent) *Cause {
	switch {
	case r.GetLedger().GetRestored():
		return Unrequested("restore of the store")
	case intent.GetReferencesChanged() && len(references) > 0:
		return referenceCause(get, r, references)
	default:
		return driftRepair()
	}
}

func driftRepair() *Cause { return Unrequested("drift repair") }
