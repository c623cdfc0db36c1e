package kubernetes

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

// declaration is the spec of either kind.
type declaration struct {
	// uid is the resource's.
	uid        string
	address    address
	secretType string
	// confidential says that the object's data must not be shown.
	confidential bool
	// unapplied says that the spec may come from a plan, whose author may be guessing at the object's values.
	unapplied bool
	// fields are the maps of the spec. Of two with the same key in the same section, the later one counts.
	fields []field
}

type field struct {
	name    string
	section section
	// values are as the cluster stores them. They are nil if the field is not declared, or not resolved yet.
	values map[string]string
}

// entry names one key, label or annotation of an object.
type entry struct {
	Section section `json:"section"`
	Key     string  `json:"key"`
}

type declaredValue struct{ field, value string }

func (d declaration) entries() map[entry]declaredValue {
	all := map[entry]declaredValue{}
	for _, f := range d.fields {
		for key, value := range f.values {
			all[entry{f.section, key}] = declaredValue{f.name, value}
		}
	}
	return all
}

func (d declaration) has(name string) bool {
	return slices.ContainsFunc(d.fields, func(f field) bool { return f.name == name && f.values != nil })
}

// refusal says why the spec cannot be carried out, or is "".
func (d declaration) refusal() string {
	for _, at := range sortedEntries(d.entries()) {
		if at.Section == annotations && reserved(at.Key) {
			return fmt.Sprintf("the annotation %q is Setpoint's or kubectl's; remove it from the spec", at.Key)
		}
		if at.Section == data && !keyPattern().MatchString(at.Key) {
			return fmt.Sprintf("%q is not a valid key in Kubernetes; use letters, digits, '-', '_' and '.'", at.Key)
		}
	}
	return ""
}

func reserved(annotation string) bool {
	return annotation == stampAnnotation || annotation == lastAppliedAnnotation
}

func sortedEntries[V any](all map[entry]V) []entry {
	return slices.SortedFunc(maps.Keys(all), func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.Section, b.Section), cmp.Compare(a.Key, b.Key))
	})
}

// privateState records which entries of an object Setpoint manages. The spec's removed fields cannot tell that,
// because a key may leave a Secret that the spec refers to as a whole.
type privateState struct {
	// UID is the object's. The state says nothing about another object with its name.
	UID     string         `json:"uid"`
	Managed []managedEntry `json:"managed"`
	// HasOthersData says that the object had values that a create would not bring back.
	HasOthersData bool `json:"hasOthersData"`
}

// managedEntry is an entry that has had its declared value.
type managedEntry struct {
	entry
	Field string `json:"field"`
	// Digest is of that value.
	Digest string `json:"digest"`
	// Inherited says that an adopted object already had the value. The entry then stays once it is no longer declared.
	Inherited bool `json:"inherited"`
}

func parsePrivateState(text []byte) (state privateState) {
	_ = json.Unmarshal(text, &state) // Without a state, every value counts as someone else's.
	return state
}

func digest(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:])
}

// policies is what a comparison needs from a provider.Resource.
type policies interface {
	Ignored(keys ...string) bool
	Removed(keys ...string) bool
}

// comparison compares an object with its declaration, entry by entry. It does no I/O.
type comparison struct {
	declaration
	policies policies
	found    *object
	declared map[entry]declaredValue
	managed  map[entry]managedEntry
}

func compare(d declaration, p policies, state []byte, found *object) comparison {
	c := comparison{declaration: d, policies: p, found: found, declared: d.entries(), managed: map[entry]managedEntry{}}
	maps.DeleteFunc(c.declared, func(at entry, _ declaredValue) bool {
		return at.Section == annotations && reserved(at.Key)
	})
	if earlier := parsePrivateState(state); earlier.UID == found.Metadata.UID {
		for _, m := range earlier.Managed {
			c.managed[m.entry] = m
		}
	}
	maps.DeleteFunc(c.managed, func(at entry, m managedEntry) bool {
		_, declared := c.declared[at]
		return !declared && (m.Inherited || c.current(at) == nil)
	})
	created := found.Metadata.Annotations[stampAnnotation] == d.uid
	for at, want := range c.declared {
		if c.matches(at, want) {
			earlier, known := c.managed[at]
			sum := digest(want.value)
			inherited := !created && (!known || earlier.Inherited && earlier.Digest == sum)
			c.managed[at] = managedEntry{at, want.field, sum, inherited}
		}
	}
	return c
}

// after returns the comparison with the object that has resulted from some changes.
func (c comparison) after(changes []change, patched *object) comparison {
	next := compare(c.declaration, c.policies, c.privateState(), patched)
	for _, ch := range changes {
		if m, managed := next.managed[ch.entry]; managed {
			m.Inherited = false
			next.managed[ch.entry] = m
		}
	}
	return next
}

// current returns the value that an entry has in the object, or nil.
func (c comparison) current(at entry) *string {
	if value, exists := c.found.section(at.Section)[at.Key]; exists {
		return &value
	}
	return nil
}

// matches reports whether an entry has its declared value. A plan must not confirm a guess at a value that is hidden,
// so there a value that is written in the spec matches only if an applied spec has already shown it to be the object's.
func (c comparison) matches(at entry, want declaredValue) bool {
	if c.unapplied && c.confidential && (at.Section == annotations || want.field == plainData) {
		if m := c.managed[at]; m.Field != want.field || m.Digest != digest(want.value) {
			return false
		}
	}
	got := c.current(at)
	return got != nil && *got == want.value
}

// shows reports whether the value that an entry has in the object may be shown. Tools keep copies and digests of a
// Secret's values in annotations, so it is not enough to declare one.
func (c comparison) shows(at entry) bool {
	_, managed := c.managed[at]
	return !c.confidential || at.Section == labels || at.Section == annotations && managed
}

// othersWrote reports whether a key has a value that is not known to have been declared. Once Setpoint manages a key of
// a ConfigMap, an edit by hand is ordinary drift, and its event shows the value.
func (c comparison) othersWrote(key string) bool {
	value := c.found.Data[key]
	m, managed := c.managed[entry{data, key}]
	return value != "" && (!managed || c.confidential && m.Digest != digest(value))
}

func (c comparison) privateState() []byte {
	state := privateState{UID: c.found.Metadata.UID}
	for _, at := range sortedEntries(c.managed) {
		state.Managed = append(state.Managed, c.managed[at])
	}
	state.HasOthersData = len(c.found.BinaryData) > 0 ||
		slices.ContainsFunc(slices.Collect(maps.Keys(c.found.Data)), c.othersWrote)
	text, _ := json.Marshal(state) // It has only strings and booleans.
	return text
}

// change sets an entry to a value, or removes it if the value is nil.
type change struct {
	entry
	field string
	value *string
}

// changes returns the writes that would make the object match.
func (c comparison) changes() (all []change) {
	for _, at := range sortedEntries(c.declared) {
		if want := c.declared[at]; !c.matches(at, want) {
			all = append(all, change{at, want.field, &want.value})
		}
	}
	for _, at := range sortedEntries(c.managed) {
		field := c.managed[at].Field
		// A field is also missing while its references cannot be resolved, and its entries must then stay.
		if _, declared := c.declared[at]; !declared && (c.has(field) || c.policies.Removed(field, at.Key)) {
			all = append(all, change{at, field, nil})
		}
	}
	return slices.DeleteFunc(all, func(ch change) bool { return c.policies.Ignored(ch.field, ch.Key) })
}

func (c comparison) differences() (all []provider.Difference) {
	for _, ch := range c.changes() {
		all = append(all, c.describe(ch))
	}
	return all
}

func (c comparison) describe(ch change) provider.Difference {
	d := provider.Difference{Path: provider.Path(ch.field, ch.Key)}
	if ch.Section != data || !c.confidential {
		d.Desired = jsonText(ch.value)
	}
	if c.shows(ch.entry) {
		d.Observed = jsonText(c.current(ch.entry))
	}
	if ch.Section == data && c.othersWrote(ch.Key) {
		d.Destructive = true
		d.Loss = fmt.Sprintf("the value of the key %q in the cluster, which Setpoint did not write", ch.Key)
		// This ties an approval to the value without saying anything about it.
		d.LossID = c.found.Metadata.ResourceVersion
	}
	return d
}

func jsonText(value *string) string {
	if value == nil {
		return ""
	}
	text, _ := json.Marshal(*value) // A string always encodes.
	return string(text)
}

// shownAnnotations returns the annotations that are declared or managed, and may be shown.
func (c comparison) shownAnnotations() map[string]string {
	shown := maps.Clone(c.found.Metadata.Annotations)
	maps.DeleteFunc(shown, func(key, _ string) bool {
		_, declared := c.declared[entry{annotations, key}]
		_, managed := c.managed[entry{annotations, key}]
		return !declared && !managed || !c.shows(entry{annotations, key})
	})
	return shown
}
