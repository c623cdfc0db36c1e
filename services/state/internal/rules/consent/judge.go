package consent

import (
	"bytes"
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

// The sources of consent, as the audit log words them.
const (
	ByFlag   = "--delete-data"
	ByPolicy = "deletionPolicy: Delete"
	ByAdopt  = "--adopt"
)

// Verdict is the judgement of one external write.
type Verdict struct {
	Cause *Cause
	// Needed says that the write needs consent, and Source what gives it, or is "".
	Needed bool
	Source string
}

// Refused reports whether the write needs a consent that it does not have.
func (v Verdict) Refused() bool { return v.Needed && v.Source == "" }

// Subject is a resource whose write is judged, as it is before the write.
type Subject struct {
	*store.Record
	Traits *providerv1.Traits
	// Adopts says that its user has asked to take over what has its name.
	Adopts bool
}

// Judge returns the cause of a write, and the consent that came with it. Approvals are not its concern.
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
		// After a restore, the spec may be older than any external resource, protected or not.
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
			v.Cause = unlistedCause(get, s.Record, slices.Concat(slices.Collect(maps.Values(sources(s.Record)))...), intent)
		}
	}
	return v
}

// JudgeDelete judges the delete of a resource's external resource, for a cause.
func JudgeDelete(s Subject, cause *Cause) Verdict {
	return judgeRequest(s, s.Record.Declared(), cause, cause.GetType() == Delete)
}

// JudgeReplace judges the replacement that an edit to a spec calls for.
func JudgeReplace(s Subject, spec string, cause *Cause) Verdict {
	return judgeRequest(s, spec, cause, ownEdit(cause))
}

func judgeRequest(s Subject, spec string, cause *Cause, policyCounts bool) Verdict {
	envelope, _ := catalog.ParseEnvelope(spec) // What cannot be read consents to nothing.
	return Verdict{
		Cause:  cause,
		Needed: !envelope.Orphan() && effect.Protection(s.Traits, s.GetLedger()) != "",
		Source: sourceOf(cause, policyCounts && envelope.Consents()),
	}
}

func sourceOf(cause *Cause, byPolicy bool) string {
	switch {
	case Flagged(cause):
		return ByFlag
	case byPolicy:
		return ByPolicy
	default:
		return ""
	}
}

// trace returns the cause of a trim or a replacement, and what consents to it. Each of its
// differences needs consent, and the first without is the one whose cause is returned.
func trace(get Lookup, r *store.Record, intent *workerv1.Intent) (cause *Cause, source string) {
	declared, _ := readSpec(r.Declared()) // What cannot be read declares nothing.
	references := sources(r)
	cause = Latest(r)
	for _, path := range intent.GetPaths() {
		field := fieldOf(path)
		changes := behind(r, field, declared.fields[field] != "", intent.GetEffect())
		if len(changes) == 0 {
			return unlistedCause(get, r, references[field], intent), ""
		}
		for _, change := range changes {
			if pinned := change.GetReferenced()[field]; pinned != nil && !bytes.Equal(pinned, digestOf(get, references[field])) {
				return referenceCause(get, r, references[field]), ""
			}
			cause, source = change.GetCause(), sourceOf(change.GetCause(), change.GetPolicyConsents())
			if source == "" || change.GetUsed() {
				return cause, ""
			}
		}
	}
	return cause, source
}

// behind returns the pending changes that may be behind a difference in a field.
func behind(r *store.Record, field string, declared bool, e apiv1.Effect) []*storev1.PendingChange {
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
