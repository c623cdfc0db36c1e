package upjet_test

import (
	"encoding/json"
	"fmt"
	"testing"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/upjet"
)

func database(t *testing.T) *tfschema.Node {
	t.Helper()
	optional := func(name, typ string) *pluginv1.Attribute {
		return &pluginv1.Attribute{Name: name, Type: []byte(typ), Optional: true}
	}
	root, err := tfschema.FromBlock(&pluginv1.Block{
		Attributes: []*pluginv1.Attribute{
			optional("db_name", `"string"`), optional("crc32c", `"string"`), optional("vpc_id", `"string"`),
			optional("subnet_ids", `["set","string"]`), optional("tags", `["map","string"]`),
			{Name: "id", Type: []byte(`"string"`), Computed: true},
			{Name: "password", Type: []byte(`"string"`), Optional: true, Sensitive: true},
		},
		Blocks: []*pluginv1.NestedBlock{{
			Name: "index", Nesting: pluginv1.Nesting_NESTING_LIST,
			Block: &pluginv1.Block{
				Attributes: []*pluginv1.Attribute{optional("name", `"string"`), optional("units", `"number"`)},
			},
		}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestAtProviderBecomesTheState(t *testing.T) {
	t.Parallel()
	root := database(t)
	given, _ := jsondoc.Parse(`{"id": "db-1", "crc32C": true, "index": {"name": "a", "newer": 1}, "region": "eu",
		"tags": {"camelCase": "x"}, "subnetIds": "not a list"}`)
	state, err := ctyjson.Marshal(upjet.State(root, given), root.Type)
	const want = `{"crc32c":"true","db_name":null,"id":"db-1","index":[{"name":"a","units":null}],"password":null,` +
		`"subnet_ids":null,"tags":{"camelCase":"x"},"vpc_id":null}`
	if err != nil || string(state) != want {
		t.Errorf("got %s, %v; want %s", state, err, want)
	}
}

func TestASpecKeepsWhatTheKindAccepts(t *testing.T) {
	t.Parallel()
	spellings := &providerv1.Spellings{
		Renamed: map[string]string{"name": "dbName"}, Generators: map[string]string{"autoGeneratePassword": "password"},
		References: []*providerv1.ReferenceField{
			{Field: "vpcId", Stems: []string{"vpcId"}, Kind: "vpc"},
			{Field: "subnetIds", Stems: []string{"subnetIds", "subnetId"}, Kind: "subnet"},
		},
	}
	const login = `"forProvider": {"autoGeneratePassword": true, "passwordSecretRef": {"name": "db", "key": "p"}}`
	for _, c := range []struct{ name, managed, leftOut, written, values, rest string }{
		{
			name:    "keeps a block in its spelling, and drops what the plugin lacks or computes",
			managed: `"forProvider": {"index": {"units": 5, "newer": 1}, "id": "x", "off": false}, "initProvider": {}`,
			written: `{"forProvider":{"index":{"units":5}}}`, values: `{"index":{"units":5}}`,
			rest: "[] [] [forProvider.index.newer] map[]",
		},
		{
			name:    "gives a field its current name",
			managed: `"forProvider": {"name": "orders"}`,
			written: `{"forProvider":{"dbName":"orders"}}`, values: `{"dbName":"orders"}`, rest: "[] [] [] map[]",
		},
		{
			name:    "finds references, and drops those without a rule",
			managed: `"forProvider": {"subnetIdRefs": [], "vpcId": "v", "vpcIdSelector": {}, "dbNameRef": {"name": "n"}}`,
			written: `{"forProvider":{"subnetIdRefs":[],"vpcId":"v","vpcIdSelector":{}}}`, values: `{"vpcId":"v"}`,
			rest: "[{forProvider subnetIds subnetIdRefs  true subnet  } " +
				"{forProvider vpcId  vpcIdSelector false vpc  }] [] [] map[]",
		},
		{
			name:    "keeps the value of a Secret out of what is written",
			managed: login + `, "secrets": {"/db": {"p": "swordfish"}}`,
			written: `{"forProvider":{"autoGeneratePassword":true,"passwordSecretRef":{"key":"p","name":"db"}}}`,
			values:  `{"password":"swordfish"}`, rest: "[] [] [] map[]",
		},
		{
			name:    "names a missing key",
			managed: login + `, "secrets": {"/db": {}}`,
			written: `{"forProvider":{"autoGeneratePassword":true,"passwordSecretRef":{"key":"p","name":"db"}}}`,
			values:  `{}`, rest: "[] [] [] map[password:[the key p of the Secret db]]",
		},
		{
			name:    "generates no password that is left out",
			managed: login, leftOut: "password", written: `{"forProvider":{}}`, values: `{}`, rest: "[] [] [] map[]",
		},
		{
			name: "leaves to others what initProvider sets in several blocks",
			managed: `"forProvider": {"index": [{"name": "a"}, {"name": "b"}]},
				"initProvider": {"dbName": "d", "index": [{"units": 1}, {"units": 2}]}`,
			written: `{"forProvider":{"index":[{"name":"a","units":1},{"name":"b","units":2}]},"initProvider":{"dbName":"d"}}`,
			values:  `{"dbName":"d","index":[{"name":"a","units":1},{"name":"b","units":2}]}`,
			rest:    "[] [index[*].units] [] map[]",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var managed exchange.Managed
			if err := json.Unmarshal([]byte("{"+c.managed+"}"), &managed); err != nil {
				t.Fatal(err)
			}
			spec := upjet.Source{
				Managed: &managed, Root: database(t), Spellings: spellings, LeftOut: map[string]bool{c.leftOut: true},
			}.Read()
			got := [3]string{
				jsondoc.Encode(spec.Written), jsondoc.Encode(spec.Values),
				fmt.Sprint(spec.References, spec.Ignored, spec.Unknown, spec.Missing),
			}
			if want := [3]string{c.written, c.values, c.rest}; got != want {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
	}
}
