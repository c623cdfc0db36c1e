package write

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// checkImmutable refuses an edit that only a new thing could satisfy, unless the spec
// asks for that. It judges plain values; the worker judges what references bring in.
func checkImmutable(tx *store.Tx, ed Edit) ([]fault.Violation, error) {
	live, m := ed.Live, ed.Wanted
	if !live.HasExternal() || live.Deleting() || m.Spec == live.Declared() {
		return nil, nil
	}
	envelope, err := catalog.ParseEnvelope(m.Spec)
	if err != nil || !envelope.May(catalog.Update) {
		return nil, err
	}
	_, before, err := catalog.ParseSpec(live.Declared())
	if err != nil {
		return nil, err
	}
	_, after, err := catalog.ParseSpec(m.Spec)
	if err != nil {
		return nil, err
	}
	// What has not been observed, or cannot be read, has no values to compare with.
	s, _ := status.Parse(live.Status())
	observed, _ := jsondoc.Parse(string(s.AtProvider))
	location, _ := jsondoc.ParseObject(live.GetLedger().GetLocation())

	var violations []fault.Violation
	ignored, replaces := ignore.Paths(envelope.Ignored(m.Kind)), false
	eachImmutable("", m.Kind.ForProvider(), before, after, func(path string, shape *schema.Shape, was, wanted any) {
		is, known := jsondoc.Lookup(observed, path)
		// To spell out where a thing already is moves nothing.
		if placed, given := jsondoc.Lookup(location, path); shape.Identity() && (given || wanted == nil || !sameValue(shape, is, wanted)) {
			is, known = placed, given
		}
		if !known {
			is = was
		}
		// A field that is removed from an adopted thing returns to what it was, which it still is.
		if wanted == nil && (shape.Identity() || live.GetLedger().GetOrigin() != workerv1.Origin_ORIGIN_ADOPTED) {
			wanted = shape.Default()
		}
		unjudged := reference.MayOccurIn(jsondoc.Text([]any{is, wanted})) || !shape.Identity() && (is == nil || wanted == nil)
		if unjudged || ignored.Covers(path) || sameValue(shape, is, ignored.Keep(path, wanted, is)) {
			return
		}
		change := fmt.Sprintf("is immutable, and cannot change from %s to %s", cmp.Or(jsondoc.Text(is), "no value"), cmp.Or(jsondoc.Text(wanted), "no value"))
		violation := fault.Field(fieldpath.Join("spec.forProvider", path), change+"; to delete the thing and create it anew, set spec.replacePolicy to Replace")
		if envelope.Replace() {
			// A parent's request did not show this step, so it is held at its Mark instead.
			if ed.composed || !consent.JudgeReplace(graph.Subject(tx, live), m.Spec, ed.cause).Refused() {
				replaces = true
				return
			}
			violation.Reason = fault.Protected
			violation.Problem = change + " without replacing the thing, which is protected, because it " +
				effect.Protection(m.Kind.Traits(), live.GetLedger()) + "; pass --delete-data to destroy it"
		}
		violations = append(violations, violation)
	})
	if !replaces || envelope.Orphan() {
		return violations, nil
	}
	kept, err := keptInside(tx, graph.NewContents(tx), live)
	return append(violations, kept...), err
}

// eachImmutable visits the immutable fields that differ between two documents.
func eachImmutable(path string, shape *schema.Shape, before, after any, visit func(path string, shape *schema.Shape, before, after any)) {
	if shape == nil || jsondoc.Text(before) == jsondoc.Text(after) {
		return
	}
	if shape.Immutable() {
		visit(path, shape, before, after)
		return
	}
	was, _ := before.(map[string]any)
	is, _ := after.(map[string]any)
	if reference.Is(was) || reference.Is(is) {
		return
	}
	for _, name := range merge.Set(slices.Collect(maps.Keys(was)), nil, slices.Collect(maps.Keys(is))) {
		eachImmutable(fieldpath.Key(path, name), shape.Member(name), was[name], is[name], visit)
	}
}

// sameValue gives two spellings the benefit of the doubt, since only the provider
// knows what they mean. A name that says where the thing is gets none.
func sameValue(shape *schema.Shape, is, wanted any) bool {
	if jsondoc.Text(is) == jsondoc.Text(wanted) {
		return true
	}
	switch wanted := wanted.(type) {
	case string:
		is, _ := is.(string)
		a, errA := time.ParseDuration(is)
		b, errB := time.ParseDuration(wanted)
		return !shape.Identity() && (bare(is) == bare(wanted) || errA == nil && errB == nil && a == b)
	case []any:
		is, _ := is.([]any)
		return shape.Unordered() && slices.Equal(asSet(is), asSet(wanted))
	case map[string]any:
		is, _ := is.(map[string]any)
		for name, member := range wanted {
			if !sameValue(shape.Member(name), is[name], member) {
				return false
			}
		}
		return !shape.Identity()
	default:
		return false
	}
}

// bare makes "UTF-8" and "utf8" one.
func bare(s string) string { return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(s)) }

func asSet(list []any) []string {
	var texts []string
	for _, element := range list {
		texts = append(texts, jsondoc.Text(element))
	}
	return merge.Set(texts, nil, nil)
}

// checkFixed refuses an edit of a Pod's node, or of a field that a defined kind marks as immutable.
func checkFixed(live *store.Record, m *admission.Manifest) (violations []fault.Violation, err error) {
	s, err := m.Kind.Schema()
	if err != nil || live.Declared() == m.Spec {
		return nil, err
	}
	before, err := jsondoc.ParseObject(live.Declared())
	if err != nil {
		return nil, err
	}
	after, err := jsondoc.ParseObject(m.Spec)
	refuse := func(path string, _ *schema.Shape, was, wanted any) {
		violations = append(violations, fault.Field(fieldpath.Join("spec", path), fmt.Sprintf(
			"is immutable, and cannot change from %s to %s; delete %s to have it made anew",
			cmp.Or(jsondoc.Text(was), "no value"), cmp.Or(jsondoc.Text(wanted), "no value"), key.Short(m.Key))))
	}
	if node := before["nodeName"]; m.Kind.Name == catalog.Pod && node != nil && node != after["nodeName"] {
		refuse("nodeName", nil, node, after["nodeName"])
	}
	eachImmutable("", s.Shape, before, after, refuse)
	return violations, err
}

// keepNode returns m with the node that live is bound to, if it is a Pod that names none.
func keepNode(live *store.Record, m *admission.Manifest) (*admission.Manifest, error) {
	node := live.Meta().GetLabels()[pod.NodeLabel]
	if m.Kind.Name != catalog.Pod || node == "" {
		return m, nil
	}
	spec, err := jsondoc.ParseObject(m.Spec)
	if err != nil || spec["nodeName"] != nil {
		return m, err
	}
	bound := *m
	spec["nodeName"] = node
	bound.Spec = jsondoc.Encode(spec)
	return &bound, nil
}
