package kubernetes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/libs/provider"
)

type values = map[string]string

// paths lists a spec's ignored and removed paths.
type paths struct{ ignored, removed []string }

func (p paths) Ignored(keys ...string) bool { return covers(p.ignored, keys) }
func (p paths) Removed(keys ...string) bool { return covers(p.removed, keys) }

func covers(all, keys []string) bool {
	return slices.Contains(all, keys[0]) || slices.Contains(all, provider.Path(keys...))
}

func objectWith(uid, stamp string, content values) *object {
	o := &object{Data: content}
	o.Metadata.UID = uid
	o.Metadata.Annotations = values{stampAnnotation: stamp}
	return o
}

func TestChanges(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name                         string
		configMap, adopted, replaced bool
		// matched is what the object had, and the spec declared, at the previous observation.
		matched, declared, found values
		paths                    paths
		want                     string
	}{
		{name: "a new value replaces our own",
			matched: values{"a": "1"}, declared: values{"a": "2"}, found: values{"a": "1"}, want: "set a"},
		{name: "a key that was deleted comes back",
			matched: values{"a": "1"}, declared: values{"a": "1"}, want: "set a"},
		{name: "someone else's key is left alone",
			matched: values{"a": "1"}, declared: values{"a": "1"}, found: values{"a": "1", "b": "x"}},
		{name: "a key that has left the spec is removed",
			matched: values{"a": "1"}, declared: values{}, found: values{"a": "1"}, want: "remove a"},
		{name: "the keys of a removed field are removed",
			matched: values{"a": "1"}, found: values{"a": "1"}, paths: paths{removed: []string{"data"}}, want: "remove a"},
		{name: "the keys of an unresolved field stay", matched: values{"a": "1"}, found: values{"a": "1"}},
		{name: "an ignored key is neither set nor removed",
			matched: values{"a": "1", "b": "1"}, declared: values{"a": "2"}, found: values{"a": "1", "b": "1"},
			paths: paths{ignored: []string{"data.a", "data.b"}}},
		{name: "a value that someone else wrote needs consent to be replaced",
			matched: values{"a": "1"}, declared: values{"a": "1"}, found: values{"a": "x"}, want: "set a with consent"},
		{name: "a value that someone else wrote needs consent to be removed",
			matched: values{"a": "1"}, declared: values{}, found: values{"a": "x"}, want: "remove a with consent"},
		{name: "an empty value is no loss", declared: values{"a": "1"}, found: values{"a": ""}, want: "set a"},
		{name: "an adopted value that was declared can be rotated", adopted: true,
			matched: values{"a": "1"}, declared: values{"a": "2"}, found: values{"a": "1"}, want: "set a"},
		{name: "a value from before the adoption stays", adopted: true,
			matched: values{"a": "1"}, declared: values{}, found: values{"a": "1"}},
		{name: "a ConfigMap's drift is repaired", configMap: true,
			matched: values{"a": "1"}, declared: values{"a": "1"}, found: values{"a": "x"}, want: "set a"},
		{name: "taking over a ConfigMap's key needs consent", configMap: true, adopted: true,
			declared: values{"a": "1"}, found: values{"a": "x"}, want: "set a with consent"},
		{name: "what was managed in one object says nothing about its namesake", configMap: true, replaced: true,
			matched: values{"a": "1", "b": "1"}, declared: values{"a": "1"}, found: values{"a": "x", "b": "1"},
			want: "set a with consent"},
	} {
		t.Run(c.name, func(t *testing.T) {
			declare := func(content values) declaration {
				return declaration{uid: "ours", confidential: !c.configMap, fields: []field{{"data", data, content}}}
			}
			stamp, uid := "ours", "first"
			if c.adopted {
				stamp = ""
			}
			state := compare(declare(c.matched), paths{}, nil, objectWith(uid, stamp, c.matched)).privateState()
			if c.replaced {
				uid = "second"
			}
			compared := compare(declare(c.declared), c.paths, state, objectWith(uid, stamp, c.found))
			var got []string
			for _, ch := range compared.changes() {
				text := "set " + ch.Key
				if ch.value == nil {
					text = "remove " + ch.Key
				}
				d := compared.describe(ch)
				if d.Destructive {
					text += " with consent"
				}
				if shown := d.Desired+d.Observed != ""; shown != c.configMap {
					t.Errorf("the difference shows %q and %q", d.Desired, d.Observed)
				}
				got = append(got, text)
			}
			if text := strings.Join(got, ", "); text != c.want {
				t.Errorf("got %q, want %q", text, c.want)
			}
		})
	}
}

func TestOnlyValuesOfOthersKeepAConfigMapFromBeingCreatedAgain(t *testing.T) {
	t.Parallel()
	d := declaration{uid: "ours", fields: []field{{"data", data, values{"a": "1"}}}}
	state := compare(d, paths{}, nil, objectWith("first", "ours", values{"a": "1"})).privateState()
	for name, c := range map[string]struct {
		data, binaryData values
		want             bool
	}{
		"a key that has drifted": {data: values{"a": "x"}},
		"an added key":           {data: values{"a": "1", "b": "x"}, want: true},
		"an added binary key":    {data: values{"a": "1"}, binaryData: values{"b": "eA=="}, want: true},
	} {
		found := objectWith("first", "ours", c.data)
		found.BinaryData = c.binaryData
		if got := parsePrivateState(compare(d, paths{}, state, found).privateState()).HasOthersData; got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAPlanAnswersARightGuessAsItDoesAWrongOne(t *testing.T) {
	t.Parallel()
	found := objectWith("first", "ours", values{"ours": "right", "theirs": "right", "plain": "right"})
	found.Metadata.Annotations["copy"] = "right"
	applied := declaration{uid: "ours", confidential: true, fields: []field{
		{"data", data, values{"ours": "right"}}, {plainData, data, values{"plain": "right"}},
	}}
	state := compare(applied, paths{}, nil, found).privateState()
	answer := func(unapplied bool, added ...field) string {
		d := applied
		d.unapplied, d.fields = unapplied, slices.Concat(d.fields, added)
		c := compare(d, paths{}, state, found)
		differences := c.differences()
		for i := range differences {
			differences[i].Desired = ""
		}
		return fmt.Sprint(differences, c.shownAnnotations())
	}
	if got := answer(true); got != "[] map[]" {
		t.Errorf("the applied spec has the differences %s", got)
	}
	for _, at := range []entry{{data, "ours"}, {data, "theirs"}, {annotations, "copy"}} {
		name := map[section]string{data: plainData, annotations: "annotations"}[at.Section]
		guess := func(value string) field { return field{name, at.Section, values{at.Key: value}} }
		right, wrong := answer(true, guess("right")), answer(true, guess("wrong"))
		if right != wrong || strings.Contains(wrong, "right") {
			t.Errorf("%s: a right guess gives %s, and a wrong one %s", at.Key, right, wrong)
		}
		if got := answer(false, guess("right")); !strings.HasPrefix(got, "[]") {
			t.Errorf("%s: an apply of the present value has the differences %s", at.Key, got)
		}
	}
}
