package consent

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const digestBytes = 12

// source is one reference in a spec.
type source struct{ key, path string }

// sources returns the references of a managed resource by top-level field of forProvider.
// That of a Secret has no path.
func sources(r *store.Record) map[string][]source {
	if !reference.MayOccurIn(r.Declared()) {
		return nil
	}
	_, forProvider, _ := catalog.ParseSpec(r.Declared()) // What cannot be read refers to nothing.
	byField := map[string][]source{}
	reference.Replace(forProvider, func(path string, ref reference.Reference) (any, bool) {
		byField[fieldOf(path)] = append(byField[fieldOf(path)], source{r.Referent(ref.From), ref.Path})
		return nil, false
	})
	return byField
}

// digestOf sums up the values that references give. It leaves out those of Secrets, since a
// new value in a Secret is always noted on its users.
func digestOf(get Lookup, references []source) []byte {
	sum := sha256.New()
	for _, s := range references {
		if r := get(s.key); r != nil && s.path != "" {
			document, _ := manifest.Encode(r.GetResource()) // What cannot be read has no values.
			value, _ := jsondoc.Follow(document, s.path)
			sum.Write([]byte(jsondoc.Encode(value)))
		}
		sum.Write([]byte{'\n'})
	}
	return sum.Sum(nil)[:digestBytes]
}

// FieldsFrom returns the fields of user that take a value from the resource with a key, unless that is a Secret.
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

// Affected returns the fields of user whose values differ now that a resource is no longer as it was.
func Affected(get Lookup, user, was *store.Record) (fields []string) {
	k := was.Key()
	before := func(other string) *store.Record {
		if other == k {
			return was
		}
		return get(other)
	}
	for field, references := range sources(user) {
		if !bytes.Equal(digestOf(before, references), digestOf(get, references)) {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}

// Pin ties the consent of r's newest change to the values that its references give now, so
// that it does not cover whatever they give later. It reports whether that has changed r.
// A value that one of the same request's changes is about to replace is left open.
func Pin(get Lookup, r *store.Record) bool {
	if len(r.GetPending()) == 0 {
		return false
	}
	change := r.GetPending()[len(r.GetPending())-1]
	if !Flagged(change.GetCause()) && !change.GetPolicyConsents() {
		return false
	}
	awaited := func(s source) bool {
		sameRequest := func(c *storev1.PendingChange) bool {
			return proto.Equal(c.GetCause().GetTime(), change.GetCause().GetTime()) && c.GetCause().GetActor() == change.GetCause().GetActor()
		}
		return s.key != change.GetCause().GetVia() && slices.ContainsFunc(get(s.key).GetPending(), sameRequest)
	}
	pinned := map[string][]byte{}
	for field, references := range sources(r) {
		if slices.Contains(change.GetFields(), field) && !slices.ContainsFunc(references, awaited) {
			pinned[field] = digestOf(get, references)
		}
	}
	if len(pinned) == 0 || change.GetReferenced() != nil {
		return false
	}
	change.Referenced = pinned
	return true
}

// Expire ends the consent for r's fields whose references no longer give the values that it was
// for, so that it does not come back with them.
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

// referenceCause returns the cause of a new value from one of some references of r. A change
// without consent is not noted on a user that is converging, so this goes by which of them changed last.
func referenceCause(get Lookup, r *store.Record, references []source) *Cause {
	cause, since := &Cause{Action: "a changed value", Key: references[0].key}, r.GetAuthorship().GetTime().AsTime()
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
