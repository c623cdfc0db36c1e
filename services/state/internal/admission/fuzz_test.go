package admission_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

func FuzzAnAdmittedSpecIsCanonicalAndHasNoPlainSecret(f *testing.F) {
	described, err := catalog.FromDescription("db", &providerv1.DescribeResponse{Kinds: []*providerv1.Kind{{
		ApiVersion: "db.example/v1", Kind: "Role", Traits: &providerv1.Traits{FoundBy: providerv1.FoundBy_FOUND_BY_NAME},
		ForProviderSchema: `{"type":"object","additionalProperties":false,"properties":{
			"size":{"type":"integer","minimum":0},"free":{},"password":{"type":"string","x-setpoint-sensitive":true}}}`,
	}}})
	if err != nil {
		f.Fatal(err)
	}
	pipeline := &write.Pipeline{Strategies: kinds.All()}
	known := write.Builtins(pipeline.Strategies).
		WithRegistered([]*storev1.KindRecord{described[0].Record, described[1].Record})
	f.Add("app", `{"forProvider":{"size":1e2,"password":{"$from":"secret/s","key":"k"}},`+
		`"dependsOn":["role/b"],"deletionPolicy":"Orphan"}`)
	f.Add("app", `{"forProvider":{"password":"plain"},"managementPolicies":["Observe"]}`)
	f.Add("a/b", `{"forProvider":{"free":[{"$from":"role/b","path":"spec.x"}],"size":null},`+
		`"providerConfigRef":{"name":"c"}}`)
	f.Fuzz(func(t *testing.T, name, spec string) {
		m, violations := pipeline.Check(known, &apiv1.Resource{
			ApiVersion: "db.example/v1", Kind: "Role", Metadata: &apiv1.Metadata{Name: name}, Spec: spec,
		})
		if (m == nil) == (len(violations) == 0) {
			t.Fatalf("got %v and the violations %v", m, violations)
		}
		if m == nil {
			return
		}
		again, violations := pipeline.Check(known, m.Resource())
		if again == nil || again.Spec != m.Spec || again.Key != m.Key {
			t.Errorf("%s is stored as %s, which is checked again as %v, %v", spec, m.Spec, again, violations)
		}
		if _, err := catalog.ParseEnvelope(m.Spec); err != nil {
			t.Errorf("%s is admitted, and no pass can read it: %v", m.Spec, err)
		}
		doc, _ := jsondoc.Parse(m.Spec)
		if password, _ := jsondoc.Lookup(doc, "forProvider.password"); jsondoc.TypeName(password) == "a string" {
			t.Errorf("%s is stored with a password in plain text", m.Spec)
		}
	})
}
