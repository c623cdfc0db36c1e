package catalog_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
)

func load(t *testing.T, rules string, types ...string) (*catalog.Plugin, error) {
	t.Helper()
	text := `provider {block {attributes {name: "rate_limit" type: '"number"' optional: true} attributes {name: "zone" type: '"string"' optional: true}}}`
	for _, name := range types {
		text += fmt.Sprintf(` resources {key: %q value {block {
			attributes {name: "id" type: '"string"' optional: true computed: true}
			attributes {name: "name" type: '"string"' required: true}
			attributes {name: "parent" type: '"string"' optional: true}
			attributes {name: "key" type: '"string"' optional: true sensitive: true}}}}`, name)
	}
	var schemas pluginv1.SchemaResponse
	if err := prototext.Unmarshal([]byte(text), &schemas); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "mapping.yaml")
	if err := os.WriteFile(file, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	mappings, _, err := mapping.Load([]string{file})
	if err != nil {
		return nil, err
	}
	return catalog.New(&schemas, mappings, slog.New(slog.DiscardHandler))
}

func TestEveryTypeGetsAKindOfItsOwn(t *testing.T) {
	p, err := load(t, "plugin: acme", "acme", "acme_3d_model", "acme_api_key", "acme_apikey", "acme_provider_config", "other_thing")
	if err != nil {
		t.Fatal(err)
	}
	var kinds []string
	for _, k := range p.Kinds {
		kinds = append(kinds, k.Described.GetKind())
	}
	if got, want := strings.Join(kinds, " "), "Acme Acme3dModel ApiKey Apikey2 AcmeProviderConfig OtherThing"; got != want {
		t.Errorf("the kinds are %s, want %s", got, want)
	}
	k := p.Kinds[0].Described
	if traits := k.GetTraits(); !traits.GetHoldsData() || traits.GetPollInterval().AsDuration().Minutes() != 10 || strings.Contains(k.GetForProviderSchema(), `"id"`) {
		t.Errorf("it must hold data, be polled every 10 minutes, and take no id: %v", k)
	}
	if !p.Config.GetOptional() || !strings.Contains(p.Config.GetSchema(), `"rate_limit"`) {
		t.Errorf("the config must be optional, and leave rateLimit to Setpoint: %v", p.Config)
	}
}

func TestImportIDsAreMadeOfIdentityFields(t *testing.T) {
	p, err := load(t, `{plugin: acme, lift: {zone: {}}, types: {acme_a: {name: name, import: "{parent}/{name}"}}}`, "acme_a")
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"type":"object","properties":{"key":{"type":"string","x-setpoint-sensitive":true},"parent":{"type":"string","x-setpoint-identity":true},` +
		`"zone":{"type":"string","x-setpoint-identity":true}},"required":["parent"],"additionalProperties":false}`
	k := p.Kinds[0]
	if got := k.Described.GetForProviderSchema(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	typ, _ := k.Type()
	config, _ := typ.Read("", map[string]any{"name": "{parent}", "parent": "p"})
	if id, err := k.ImportID(typ, "ignored", config); id != "p/{parent}" || err != nil {
		t.Errorf("the id is %q (%v)", id, err)
	}
}

func TestAMappingThatDoesNotFitIsRefused(t *testing.T) {
	for rules, want := range map[string]string{
		``: "which plugin",
		`{plugin: acme, types: {acme_a: {title: name}}}`:                 "field title not found",
		`{plugin: acme, types: {acme_z: {}}}`:                            "the type acme_z, which the plugin does not have",
		`{plugin: acme, types: {acme_a: {name: title}}}`:                 `acme_a: the mapping names the attribute "title"`,
		`{plugin: acme, types: {acme_a: {name: key}}}`:                   "not sensitive",
		`{plugin: acme, types: {acme_a: {name: name, import: "{id}"}}}`:  "import must have",
		`{plugin: acme, types: {acme_a: {import: fixed}}}`:               "import must have",
		`{plugin: acme, types: {acme_a: {omit: [name]}}}`:                "required",
		`{plugin: acme, types: {acme_a: {kind: B}}}`:                     "the same kind",
		`{plugin: acme, types: {acme_a: {kind: lower}}}`:                 "like Bucket",
		`{plugin: acme, types: {acme_a: {apiVersion: v1}}}`:              "example.com/v1",
		`{plugin: acme, types: {acme_a: {notFound: "("}}}`:               "regexp",
		`{plugin: acme, types: {acme_a: {connection: {"a b": name}}}}`:   "keys of the mapping's connection",
		`{plugin: acme, types: {acme_a: {timeout: -1s}}}`:                "negative",
		`{plugin: acme, lift: {rate_limit: {}}}`:                         "only a string",
		`{plugin: acme, config: {ask: {dataSource: who, attribute: a}}}`: "data source who",
	} {
		if _, err := load(t, rules, "acme_a", "acme_b"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rules, err, want)
		}
	}
}
