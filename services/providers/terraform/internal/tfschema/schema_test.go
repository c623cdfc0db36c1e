package tfschema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

const everything = `
	attributes {name: "big_number" type: '"number"' optional: true}
	attributes {name: "a_1" type: '"bool"' optional: true}
	attributes {name: "a1" type: '"bool"' optional: true}
	attributes {name: "any_thing" type: '"dynamic"' optional: true}
	attributes {name: "output" type: '"string"' computed: true}
	attributes {name: "labels" type: '["map","string"]' optional: true}
	attributes {name: "tokens" type: '["map","string"]' optional: true sensitive: true}
	attributes {name: "rules" optional: true
		type: '["set",["object",{"from_port":"number","cidr_blocks":["list","string"]}]]'}
	attributes {name: "by_name" optional: true nested {nesting: NESTING_MAP
		attributes {name: "user_name" type: '"string"' required: true}
		attributes {name: "pass_word" type: '"string"' optional: true write_only: true}}}
	blocks {name: "only_one" nesting: NESTING_LIST max_items: 1
		block {attributes {name: "is_on" type: '"bool"' required: true}}}
	blocks {name: "many" nesting: NESTING_SET block {attributes {name: "is_on" type: '"bool"' required: true}}}`

func read(t *testing.T, text string) *tfschema.Node {
	t.Helper()
	var block pluginv1.Block
	if err := prototext.Unmarshal([]byte(text), &block); err != nil {
		t.Fatal(err)
	}
	root, err := tfschema.FromBlock(&block)
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestValuesRoundTripThroughThePluginEncoding(t *testing.T) {
	root := read(t, everything)
	const given = `{"a1":true,"a_1":false,"anyThing":{"snake_key":[1,"x"]},"bigNumber":9007199254740993,` +
		`"byName":{"some_key":{"passWord":"p","userName":"u"}},"labels":{"snake_key":"v"},` +
		`"many":[],"onlyOne":[{"isOn":true}],` +
		`"rules":[{"fromPort":0.1}],"tokens":{"k":"t"}}`
	doc, _ := jsondoc.Parse(strings.Replace(given, `[{"isOn":true}]`, `{"isOn":true}`, 1))
	value, err := root.FromManifest("", doc)
	if err != nil {
		t.Fatal(err)
	}
	packed, err := msgpack.Marshal(value, root.Type)
	if err != nil {
		t.Fatal(err)
	}
	if value, err = msgpack.Unmarshal(packed, root.Type); err != nil {
		t.Fatal(err)
	}
	if got := jsondoc.Encode(root.Reveal(value)); got != given {
		t.Errorf("got  %s\nwant %s", got, given)
	}
	if shown := jsondoc.Encode(root.Show(value)); strings.Contains(shown, "passWord") ||
		strings.Contains(shown, "tokens") {
		t.Errorf("a secret is shown: %s", shown)
	}
	if secrets, _ := root.Secrets(value); strings.Join(secrets, " ") != "p t" {
		t.Errorf("the secrets are %q", secrets)
	}
}

func TestSchemaAcceptsWhatCanBeRead(t *testing.T) {
	root := read(t, everything)
	text := root.InputSchema(false).String()
	doc, _ := jsonschema.UnmarshalJSON(strings.NewReader(text))
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("test:///", doc); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("test:///")
	for given, valid := range map[string]bool{
		`{"onlyOne":{"isOn":true}}`: true, `{"onlyOne":[{"isOn":true}]}`: true,
		`{"many":[{"isOn":true}],"anyThing":[1]}`:    true,
		`{"onlyOne":[{"isOn":true},{"isOn":false}]}`: false, `{"onlyOne":{}}`: false,
		`{"many":{}}`: false, `{"many":{"isOn":true}}`: true,
		`{"output":"x"}`: false, `{"big_number":1}`: false,
		`{"rules":[{"from_port":1}]}`: false, `{"byName":{"k":{}}}`: false,
	} {
		spec, _ := jsondoc.Parse(given)
		if err := schema.Validate(spec); (err == nil) != valid {
			t.Errorf("%s: %v", given, err)
		}
		if _, err := root.FromManifest("", spec); valid && err != nil {
			t.Errorf("%s cannot be read: %v", given, err)
		}
	}
	if strings.Count(text, "isOn") != 2 || strings.Count(text, `"x-setpoint-sensitive":true`) != 2 ||
		strings.Count(text, `"x-setpoint-unordered":true`) != 2 {
		t.Errorf("want one definition of the two blocks, two sensitive strings and two sets: %s", text)
	}
	huge := map[string]any{"bigNumber": json.Number("1e999999")}
	if _, err := root.FromManifest("", huge); err == nil ||
		!strings.Contains(err.Error(), "bigNumber: the number is out of range") {
		t.Errorf("a huge number gives %v", err)
	}
}

func TestProtocol5HasAnotherFieldNumberForWriteOnly(t *testing.T) {
	wire, _ := proto.Marshal(&pluginv1.Attribute5{WriteOnly: true})
	attribute := &pluginv1.Attribute{Name: "password", Type: []byte(`"string"`)}
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(wire, attribute); err != nil {
		t.Fatal(err)
	}
	root, err := tfschema.FromBlock(&pluginv1.Block{Attributes: []*pluginv1.Attribute{attribute}})
	if err != nil || !root.Member("password").WriteOnly {
		t.Errorf("it is not write-only (%v)", err)
	}
}
