package admission_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

func check(t *testing.T, kind, metadata, rest string) (*admission.Manifest, string) {
	t.Helper()
	const fields = `{"additionalProperties":false,"properties":{"size":{"type":"integer"},"free":{},
		"password":{"$ref":"#/$defs/secret"},"tokens":{"items":{"$ref":"#/$defs/secret"}}},
		"$defs":{"secret":{"type":"string","x-setpoint-sensitive":true}}}`
	described, err := catalog.FromDescription("db", &providerv1.DescribeResponse{Kinds: []*providerv1.Kind{{
		ApiVersion: "db.example/v1", Kind: "Role", ForProviderSchema: fields,
		Traits: &providerv1.Traits{FoundBy: providerv1.FoundBy_FOUND_BY_NAME, MaxExternalNameBytes: 8},
	}}})
	if err != nil {
		t.Fatal(err)
	}
	apiVersion := map[string]string{"Role": "db.example/v1", "Secret": "v1"}[kind]
	text := fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{%s},%s}`, apiVersion, kind, metadata, rest)
	doc, err := jsondoc.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	r, faults := manifest.Decode(doc)
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	pipeline := &write.Pipeline{Strategies: kinds.All()}
	registered := []*storev1.KindRecord{described[0].Record, described[1].Record}
	m, violations := pipeline.Check(write.Builtins(pipeline.Strategies).WithRegistered(registered), r)
	return m, fmt.Sprint(violations)
}

func TestCheckConvertsAManifestToItsStoredForm(t *testing.T) {
	m, problems := check(t, "Role",
		`"name":"app","finalizers":["b","a","b","setpoint.dev/external-resource"],
		"annotations":{"crossplane.io/external-name":"a\"B","setpoint.dev/external-create-pending":"then"}`,
		`"spec":{"forProvider":{"size":null,"free":{"n":null},"password":{"key":"k","$from":"secret/s"}},
		"dependsOn":["Roles/other"]}`)
	if m == nil {
		t.Fatal(problems)
	}
	var references []string
	for _, r := range m.References {
		references = append(references, r.GetKey())
	}
	slices.Sort(references)
	want := []any{
		"role.db.example/default/app", []string{"a", "b"}, map[string]string{manifest.ExternalName: `a"B`},
		`{"dependsOn":["Roles/other"],"forProvider":{"free":{"n":null},"password":{"$from":"secret/s","key":"k"}}}`,
		[]string{"providerconfig.db.example/default/default", "role.db.example/default/other", "secret/default/s"},
	}
	if diff := cmp.Diff(want, []any{m.Key, m.Finalizers, m.Annotations, m.Spec, references}); diff != "" {
		t.Errorf("manifest (-want +got):\n%s", diff)
	}
}

func TestCheckRefusesMetadata(t *testing.T) {
	annotated := func(pairs string) string { return `"name":"a","annotations":{` + pairs + `}` }
	for _, c := range []struct{ name, metadata, want string }{
		{"no name", ``, "metadata.name: is required"},
		{"a slash in a name", `"name":"a/b"`, "metadata.name: must be"},
		{"a slash in a namespace", `"name":"a","namespace":"a/b"`, "metadata.namespace: must be"},
		{"a name that the target would truncate", `"name":"ninebytes"`, "limit of 8"},
		{"an external name counted in bytes", annotated(`"setpoint.dev/external-name":"ççççç"`), "limit of 8"},
		{"a NUL in an external name", annotated(`"setpoint.dev/external-name":"a\u0000"`), "control"},
		{"a NUL in a label", `"name":"a","labels":{"a":"\u0000"}`, "metadata.labels.a"},
		{
			"two spellings that disagree",
			annotated(`"setpoint.dev/external-name":"a","crossplane.io/external-name":"b"`), "disagrees",
		},
		{"a misspelt annotation", annotated(`"setpoint.dev/externalname":"a"`), "did you mean setpoint.dev/external-name?"},
		{"a poll interval of zero", annotated(`"setpoint.dev/poll-interval":"0s"`), "must be a duration"},
		{"a pause that would be ignored", annotated(`"crossplane.io/paused":"yes"`), `must be "true" or "false"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, got := check(t, "Role", c.metadata, `"spec":{}`); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %q", got, c.want)
			}
		})
	}
}

func TestCheckRefusesContentsAndQuotesNoSecret(t *testing.T) {
	forProvider := func(members string) string { return `"spec":{"forProvider":{` + members + `}}` }
	for _, c := range []struct{ name, kind, rest, want string }{
		{"a password in plain text", "Role", forProvider(`"password":"hunter2"`), "password: is sensitive"},
		{"a password in a list", "Role", forProvider(`"tokens":["hunter2"]`), "tokens[0]: is sensitive"},
		{"a password from a status", "Role", forProvider(`"password":{"$from":"role/b","path":"status.a"}`), "is sensitive"},
		{
			"a Secret in a plain field", "Role",
			forProvider(`"free":[{"$from":"secret/s","key":"k"}]`), "not a sensitive field",
		},
		{"a key in a non-Secret", "Role", forProvider(`"size":{"$from":"role/b","key":"k"}`), "only a reference to a Secret"},
		{
			"a reference to another namespace", "Role",
			forProvider(`"size":{"$from":"role/team/b","path":"spec.a"}`), "of this namespace",
		},
		{
			"a reference as a policy", "Role",
			`"spec":{"deletionPolicy":{"$from":"role/b","path":"spec.a"}}`, "cannot be a reference",
		},
		{"a misspelt policy", "Role", `"spec":{"deletionPolicy":"orphan"}`, "spec.deletionPolicy: must be one of"},
		{"a policy in another case", "Role", `"spec":{"deletionpolicy":"Delete"}`, "did you mean deletionPolicy?"},
		{"writing without observing", "Role", `"spec":{"managementPolicies":["Create"]}`, "must include Observe"},
		{"* beside another policy", "Role", `"spec":{"managementPolicies":["*","Observe"]}`, "must stand alone"},
		{"an unknown policy", "Role", `"spec":{"managementPolicies":["Observe","Destroy"]}`, "spec.managementPolicies[1]"},
		{"a misspelt field to ignore", "Role", `"spec":{"ignoreFields":["spec.forProvider.sise"]}`, "did you mean size?"},
		{"a field to ignore inside a number", "Role", `"spec":{"ignoreFields":["size.a"]}`, "names no field"},
		{"an element to ignore", "Role", `"spec":{"ignoreFields":["tokens[0]"]}`, "name the whole list"},
		{"each element of a number to ignore", "Role", `"spec":{"ignoreFields":["size[*].a"]}`, "is no list"},
		{"no field to ignore", "Role", `"spec":{"ignoreFields":[""]}`, "is not the path"},
		{"a dependency of an unknown kind", "Role", `"spec":{"dependsOn":["rol/b"]}`, "did you mean role?"},
		{"a config with no name", "Role", `"spec":{"providerConfigRef":{"name":""}}`, "spec.providerConfigRef.name"},
		{"values outside a Secret", "Role", `"stringData":{"k":"hunter2"}`, "only a Secret"},
		{"a bad key in a Secret", "Secret", `"stringData":{"a b":"hunter2"}`, `stringData["a b"]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, got := check(t, c.kind, `"name":"a"`, c.rest)
			if !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
				t.Errorf("got %s, want %q", got, c.want)
			}
		})
	}
}
