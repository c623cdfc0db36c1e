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
	text := `provider {block {
		attributes {name: "rate_limit" type: '"number"' optional: true}
		attributes {name: "zone" type: '"string"' optional: true}}}`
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
	return catalog.New(catalog.Schemas{SchemaResponse: &schemas}, mappings, slog.New(slog.DiscardHandler))
}

func TestEveryTypeGetsAKindOfItsOwn(t *testing.T) {
	p, err := load(t, "plugin: acme", "acme", "acme_3d_model", "acme_api_key",
		"acme_apikey", "acme_provider_config", "other_thing")
	if err != nil {
		t.Fatal(err)
	}
	var kinds []string
	for _, k := range p.Kinds {
		kinds = append(kinds, k.Described.GetKind())
	}
	if got, want := strings.Join(kinds, " "),
		"Acme Acme3dModel ApiKey Apikey2 AcmeProviderConfig OtherThing"; got != want {
		t.Errorf("the kinds are %s, want %s", got, want)
	}
	k := p.Kinds[0].Described
	if traits := k.GetTraits(); !traits.GetHoldsData() || traits.GetPollInterval().AsDuration().Minutes() != 10 ||
		strings.Contains(k.GetForProviderSchema(), `"id"`) {
		t.Errorf("it must hold data, be polled every 10 minutes, and take no id: %v", k)
	}
	if !p.Config.GetOptional() || !strings.Contains(p.Config.GetSchema(), `"rate_limit"`) {
		t.Errorf("the config must be optional, and leave rateLimit to Setpoint: %v", p.Config)
	}
}

func TestImportIDsAreMadeOfIdentityFields(t *testing.T) {
	p, err := load(t,
		`{plugin: acme, lift: {zone: {}}, types: {acme_a: {name: name, import: "{parent}/{name}"}}}`, "acme_a")
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"type":"object","properties":{"key":{"type":"string","x-setpoint-sensitive":true},` +
		`"parent":{"type":"string","x-setpoint-identity":true},` +
		`"zone":{"type":"string","x-setpoint-identity":true}},"required":["parent"],"additionalProperties":false}`
	k := p.Kinds[0]
	if got := k.Described.GetForProviderSchema(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	typ, _ := k.Type()
	config, _ := typ.FromManifest("", map[string]any{"name": "{parent}", "parent": "p"})
	if id, err := k.ImportID(typ, "ignored", config); id != "p/{parent}" || err != nil {
		t.Errorf("the id is %q (%v)", id, err)
	}
}

func TestAMappingThatDoesNotFitIsRefused(t *testing.T) {
	for rules, want := range map[string]string{
		`{plugin: acme, types: {acme_z: {}}}`:            "the type acme_z, which the plugin does not have",
		`{plugin: acme, types: {acme_a: {name: title}}}`: `acme_a: the mapping names the attribute "title"`,

		``: "which plugin",
		`{plugin: acme, types: {acme_a: {title: name}}}`:                               "field title not found",
		`{plugin: acme, types: {acme_a: {name: key}}}`:                                 "not sensitive",
		`{plugin: acme, types: {acme_a: {name: name, import: "{id}"}}}`:                "import must have",
		`{plugin: acme, types: {acme_a: {import: fixed}}}`:                             "import must have",
		`{plugin: acme, types: {acme_a: {omit: [name]}}}`:                              "required",
		`{plugin: acme, types: {acme_a: {kind: B}}}`:                                   "the same kind",
		`{plugin: acme, types: {acme_a: {kind: lower}}}`:                               "like Bucket",
		`{plugin: acme, types: {acme_a: {apiVersion: v1}}}`:                            "example.com/v1",
		`{plugin: acme, types: {acme_a: {notFound: "("}}}`:                             "regexp",
		`{plugin: acme, types: {acme_a: {connection: {"a b": name}}}}`:                 "keys of the mapping's connection",
		`{plugin: acme, types: {acme_a: {timeout: -1s}}}`:                              "negative",
		`{plugin: acme, types: {acme_a: {lookup: {}}}}`:                                "lookup needs names",
		`{plugin: acme, types: {acme_a: {lookup: {read: "{key}"}}}}`:                   "not sensitive",
		`{plugin: acme, types: {acme_a: {lookup: {dataSource: a, names: [name]}}}}`:    "no data source a",
		`{plugin: acme, types: {acme_a: {expires: [{}]}}}`:                             "needs rules, limits or scope",
		`{plugin: acme, types: {acme_a: {expires: [{rules: name, unlessEmpty: {}}]}}}`: "no data source",
		`{plugin: acme, overwrites: ["["]}`:                                            "pattern",
		`{plugin: acme, lift: {rate_limit: {}}}`:                                       "only a string",
		`{plugin: acme, config: {ask: {dataSource: who, attribute: a}}}`:               "data source who",
	} {
		if _, err := load(t, rules, "acme_a", "acme_b"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rules, err, want)
		}
	}
}

func TestAMappingSaysWhichCreatesMayOverwrite(t *testing.T) {
	for rules, want := range map[string]string{
		``:                        "true true",
		`refusesDuplicates: true`: "false false",
		`refusesDuplicates: true, overwrites: [acme_*_policy]`:                   "false true",
		`refusesDuplicates: true, types: {acme_a: {refusesDuplicates: false}}`:   "true false",
		`refusesDuplicates: true, types: {acme_a: {lookup: {import: "{name}"}}}`: "true false",
		`types: {acme_a: {kind: Other}, acme_a_policy: {name: name}}`:            "true false",
	} {
		p, err := load(t, "{plugin: acme, "+rules+"}", "acme_a", "acme_a_policy")
		if err != nil {
			t.Fatal(err)
		}
		may := func(i int) bool { return p.Kinds[i].Described.GetTraits().GetCreateMayOverwrite() }
		if got := fmt.Sprint(may(0), may(1)); got != want {
			t.Errorf("%s gives %s, want %s", rules, got, want)
		}
	}
}

func TestATypeThatIsNamedLikeAnExpiryPolicyCountsAsOne(t *testing.T) {
	for rules, want := range map[string]bool{
		``:                              true,
		`acme_gc_policy: {kind: Other}`: true,
		`acme_gc_policy: {expires: []}`: false,
		`acme_gc_policy: {expires: [{rules: parent}]}`: false,
	} {
		p, err := load(t, "{plugin: acme, types: {"+rules+"}}", "acme_gc_policy", "acme_policy")
		if err != nil {
			t.Fatal(err)
		}
		if p.Kinds[0].HasUnmappedExpiry() != want || p.Kinds[1].HasUnmappedExpiry() {
			t.Errorf("wrong with the entry %q", rules)
		}
	}
}

func TestAUsersEntryKeepsTheBuiltInSafeguards(t *testing.T) {
	p, err := load(t,
		`{plugin: aws, lift: null, config: {sensitive: [], target: [], ask: {dataSource: "", unless: ""}}, `+
			`types: {aws_cloudwatch_log_group: {kind: Logs}}}`,
		"aws_cloudwatch_log_group", "aws_sqs_queue")
	if err != nil {
		t.Fatal(err)
	}
	if logs := p.Kinds[0]; logs.Described.GetKind() != "Logs" || logs.Lookup == nil || !logs.Rule.KnownToHoldData() {
		t.Errorf("the renamed kind has the rule %+v", logs.Rule)
	}
	// This schema lacks the queue's data source.
	if queue := p.Kinds[1]; queue.Lookup != nil || !queue.Described.GetTraits().GetCreateMayOverwrite() {
		t.Errorf("a type whose lookup does not fit has the rule %+v", queue.Rule)
	}
	p, err = load(t, `{plugin: postgresql, holdsData: false}`, "postgresql_database")
	if err != nil || p.Kinds[0].Described.GetTraits().GetHoldsData() {
		t.Errorf("a file's top-level holdsData: false was ignored (%v)", err)
	}
}
