package change

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

const nestedSchema = `
blocks {name: "net" nesting: NESTING_LIST max_items: 1 block {
	attributes {name: "mode" type: '"string"' optional: true}
	attributes {name: "ids" type: '["set","string"]' optional: true}
	attributes {name: "vars" type: '["map","string"]' optional: true}}}
blocks {name: "rule" nesting: NESTING_SET block {
	attributes {name: "port" type: '"number"' required: true}
	attributes {name: "ids" type: '["set","string"]' optional: true}}}`

func TestARemovedNestedCollectionKeepsTheElementsOfOthers(t *testing.T) {
	var block pluginv1.Block
	if err := prototext.Unmarshal([]byte(nestedSchema), &block); err != nil {
		t.Fatal(err)
	}
	root, err := tfschema.FromBlock(&block)
	if err != nil {
		t.Fatal(err)
	}
	intent := func(text string) *Desired {
		spec, _ := jsondoc.ParseObject(text)
		config, err := root.FromManifest("", spec)
		if err != nil {
			t.Fatal(err)
		}
		declared := map[string]bool{"net": spec["net"] != nil, "rule": spec["rule"] != nil}
		return &Desired{Root: root, Config: config, Declared: declared, Emptied: EmptyIn(root, "", spec)}
	}
	value := func(text string) cty.Value { return intent(text).Config }
	const (
		before   = `{"net":[{"mode":"a","ids":["ours"],"vars":{"ours":"1"}}]}`
		observed = `{"net":[{"mode":"a","ids":["ours","theirs"],"vars":{"ours":"1","theirs":"2"}}]}`
	)
	for _, c := range []struct {
		name, before, observed, after, want string
		removed, reverted                   []string
	}{
		{
			name: "the block is still declared", before: before, observed: observed, after: `{"net":[{"mode":"b"}]}`,
			want: `{"net":[{"mode":"b","ids":["theirs"],"vars":{"theirs":"2"}}]}`,
		},
		{
			name: "the block is removed too", before: before, observed: observed, after: `{}`, removed: []string{"net"},
			want: `{"net":[{"ids":["theirs"],"vars":{"theirs":"2"}}]}`,
		},
		{name: "no one has added any", before: before, observed: before, after: `{}`, removed: []string{"net"}, want: `{}`},
		{
			name: "they are declared empty", before: before, observed: observed, after: `{"net":{"ids":[],"vars":{}}}`,
			want: `{"net":{"ids":[],"vars":{}}}`,
		},
		{name: "the block is declared empty", before: before, observed: observed, after: `{"net":[]}`, want: `{}`},
		{name: "they are still declared", before: before, observed: observed, after: before, want: before},
		{
			name: "a list goes back to what it was before an adoption", reverted: []string{"net.ids"},
			before: `{"net":{"ids":["ours"]}}`, observed: `{"net":{"ids":["ours","theirs"]}}`,
			after: `{"net":{"ids":["old"]}}`, want: `{"net":{"ids":["old","theirs"]}}`,
		},
		{
			name:     "only the block of a list that had declared it keeps any",
			before:   `{"rule":[{"port":1,"ids":["ours"]},{"port":2},{"port":3,"ids":["ours"]}]}`,
			observed: `{"rule":[{"port":1,"ids":["ours","a"]},{"port":2,"ids":["b"]},{"port":3,"ids":["ours","c"]}]}`,
			after:    `{"rule":[{"port":1},{"port":2},{"port":4}]}`,
			want:     `{"rule":[{"port":1,"ids":["a"]},{"port":2},{"port":4}]}`,
		},
	} {
		matches := func(*tfschema.Member) bool { return true }
		want := intent(c.after)
		want.Owned = intent(c.before).OwnedElements(value(c.before), matches)
		want.Removed = c.removed
		want.Reverted = c.reverted
		want.Adopted = c.reverted != nil
		// The second round is the drift check after the update.
		for _, state := range []string{c.observed, c.want} {
			if got := want.UpdateConfig(value(state)); !got.RawEquals(value(c.want)) {
				t.Errorf("%s: from %s got %s, want %s", c.name, state, root.Text(got), c.want)
			}
			want.Owned = want.OwnedElements(value(c.want), matches)
		}
	}
}
