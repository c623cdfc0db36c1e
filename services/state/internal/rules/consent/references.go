package consent

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const digestBytes = 12

// source is one reference in a spec.
type source struct{ key, path string }

// sources returns the references of a managed resource, grouped by top-level field of forProvider. A reference to a
// Secret has no path.
func sources(r *store.Record) map[string][]source {
	if !reference.MayOccurIn(r.Declared()) {
		return nil
	}
	_, forProvider, _ := catalog.ParseSpec(r.Declared()) // An unreadable spec has no references.
	byField := map[string][]source{}
	reference.Replace(forProvider, func(path string, ref reference.Reference) (any, bool) {
		for _, k := range r.Referents(ref.Spelling()) {
			byField[fieldOf(path)] = append(byField[fieldOf(path)], source{k, catalog.ValuePath(k, ref)})
		}
		return nil, false
	})
	return byField
}

// digestOf returns a digest of the values that references resolve to. It leaves out Secrets, since a new value in a
// Secret is always recorded on its users.
func digestOf(get Lookup, references []source) []byte {
	sum := sha256.New()
	for _, s := range references {
		if r := get(s.key); r != nil && s.path != "" {
			value, _ := spelling.ValueAt(r.GetResource(), s.path) // An unreadable resource has no values.
			sum.Write([]byte(jsondoc.Encode(value)))
		}
		sum.Write([]byte{'\n'})
	}
	return sum.Sum(nil)[:digestBytes]
}

// FieldsFrom returns the fields of user that take a value from the resource with the key k. It ignores references
// to Secrets.
func FieldsFrom(user *store.Record, k string) (fields []string) {
	for field, references := range sources(user) {
		if slices.ContainsFunc(references, func(s source) bool { return s.key == k && s.path != "" }) {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}

// ValueSources returns the keys of the resources, other than Secrets, from which user takes values.
func ValueSources(user *store.Record) (keys []string) {
	for _, references := range sources(user) {
		for _, s := range references {
			if s.path != "" {
				keys = append(keys, s.key)
			}
		}
	}
	return merge.Set(keys, nil, nil)
}

// Affected returns the fields of user whose values have changed because of a change to another resource. Old is
// that resource before the change.
func Affected(get Lookup, user, old *store.Record) (fields []string) {
	k := old.Key()
	before := func(other string) *store.Record {
		if other == k {
			return old
		}
		return get(other)
	}
	for field, references := range sources(user) {
		references = slices.DeleteFunc(references, func(s source) bool { return s.key != k })
		if !bytes.Equal(digestOf(before, references), digestOf(get, references)) {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}

// Pin ties the consent of r's newest change to the values that its references resolve to now, so that it does not
// cover later values. A value that another change of the same request is about to replace is not pinned, and neither is
// one that a later request may have replaced before the change reached r. Pin reports whether it has changed r.
func Pin(get Lookup, r *store.Record) bool {
	if len(r.GetPending()) == 0 {
		return false
	}
	change := r.GetPending()[len(r.GetPending())-1]
	if !HasDeleteData(change.GetCause()) && !change.GetPolicyConsents() {
		return false
	}
	cause := change.GetCause()
	sameRequest := func(other *storev1.PendingChange) bool {
		return proto.Equal(other.GetCause().GetTime(), cause.GetTime()) && other.GetCause().GetActor() == cause.GetActor()
	}
	uncertain := func(s source) bool {
		return s.key != cause.GetVia() &&
			(slices.ContainsFunc(get(s.key).GetPending(), sameRequest) || s.editedAfter(get, cause))
	}
	pinned := map[string][]byte{}
	for field, references := range sources(r) {
		if slices.Contains(change.GetFields(), field) && !slices.ContainsFunc(references, uncertain) {
			pinned[field] = digestOf(get, references)
		}
	}
	if len(pinned) == 0 || change.GetReferenced() != nil {
		return false
	}
	change.Referenced = pinned
	return true
}

// editedAfter reports whether a request after the one of a cause has changed the resource that gives a value.
func (s source) editedAfter(get Lookup, cause *Cause) bool {
	r := get(s.key)
	if r == nil || s.path == "" {
		return false
	}
	// An edit that needed no write is only in the authorship. That of a child has the time of a Sync, not of a request.
	direct := r.GetParent() == "" && r.GetAuthorship().GetActor() != store.SystemActor
	since := cause.GetTime().AsTime()
	return Latest(r).GetTime().AsTime().After(since) || direct && r.GetAuthorship().GetTime().AsTime().After(since)
}

// hasOtherValues reports whether the references of a field may give other values than a change was consented for.
func hasOtherValues(get Lookup, change *storev1.PendingChange, field string, references []source) bool {
	if pinned := change.GetReferenced()[field]; pinned != nil {
		return !bytes.Equal(pinned, digestOf(get, references))
	}
	return (HasDeleteData(change.GetCause()) || change.GetPolicyConsents()) &&
		slices.ContainsFunc(references, func(s source) bool { return s.editedAfter(get, change.GetCause()) })
}

// Expire permanently ends the consent for the fields of r whose references no longer resolve to the pinned values.
// The consent does not return if the values do.
func Expire(get Lookup, r *store.Record) {
	var byField map[string][]source
	for _, change := range r.GetPending() {
		for field, pinned := range change.GetReferenced() {
			if byField == nil {
				byField = sources(r)
			}
			if !bytes.Equal(pinned, digestOf(get, byField[field])) {
				change.Referenced[field] = []byte("expired") // No digest has this length.
			}
		}
	}
}

// referenceCause returns the cause of a new value in one of the given references of r. A change without consent is
// not recorded on a user that is still converging, so this picks the referenced resource that changed last.
func referenceCause(get Lookup, r *store.Record, references []source) *Cause {
	cause := &Cause{Action: "a changed value", Key: references[0].key}
	since := r.GetAuthorship().GetTime().AsTime()
	if written := r.GetWriteCause().GetTime().AsTime(); written.After(since) {
		since = written
	}
	for _, s := range references {
		if used := get(s.key); used != nil && !Latest(used).GetTime().AsTime().Before(since) {
			cause = ToChild(Latest(used), s.key)
			since = cause.GetTime().AsTime()
		}
	}
	return cause
}
