package catalog_test

import (
	"fmt"
	"strings"
	"testing"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

func kind(apiVersion, name string) *providerv1.Kind {
	traits := &providerv1.Traits{FoundBy: providerv1.FoundBy_FOUND_BY_NAME}
	return &providerv1.Kind{ApiVersion: apiVersion, Kind: name, Traits: traits}
}

func readOnly(apiVersion, config, name string) *providerv1.Kind {
	k := kind(apiVersion, name)
	k.Config, k.Traits.ReadOnly = config, true
	return k
}

func testCatalog(t *testing.T) *catalog.Catalog {
	t.Helper()
	described, err := catalog.FromDescription("p", &providerv1.DescribeResponse{Kinds: []*providerv1.Kind{
		kind("db.example/v1", "Role"), kind("db.example/v1", "Policy"), kind("db.example/v1", "Index"),
		kind("cloud.example/v1", "Role"), kind("cloud.example/v1", "Secret"),
	}})
	if err != nil {
		t.Fatal(err)
	}
	var records []*storev1.KindRecord
	for _, k := range described {
		records = append(records, k.Record)
	}
	return write.Builtins(kinds.All()).WithRegistered(records)
}

func TestResolve(t *testing.T) {
	all := testCatalog(t)
	for _, c := range []struct {
		name, spelling string
		preferred      []string
		want           string
	}{
		{"accepts a plural in any case", "POLICIES", nil, "policy.db.example"},
		{"accepts a plural in -es", "indexes", nil, "index.db.example"},
		{"accepts the start of a group", "roles.db", nil, "role.db.example"},
		{"accepts a version and a group", "role.v1.cloud.example", nil, "role.cloud.example"},
		{"accepts the core group", "secret.core", nil, "secret"},
		{"finds a group's ProviderConfig", "providerconfig.cloud", nil, "providerconfig.cloud.example"},
		{"prefers the first preferred group", "secret", []string{"cloud.example", ""}, "secret.cloud.example"},
		{"falls back to the next preferred group", "secret", []string{"db.example", ""}, "secret"},
		{"refuses an ambiguous name", "role", nil,
			`the kind "role" is ambiguous; say one of role.cloud.example, role.db.example`},
		{"refuses a kind of another group", "policy.cloud", nil,
			`unknown kind "policy.cloud"; did you mean policy.db.example?`},
	} {
		t.Run(c.name, func(t *testing.T) {
			k, err := all.Resolve(c.spelling, c.preferred...)
			got := fmt.Sprint(err)
			if err == nil {
				got = k.Name
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestReadOnlyKindsMakeNoNameAmbiguous(t *testing.T) {
	const config, data = "zone.example/v1", "data.zone.example/v1"
	bucket := kind(config, "Bucket")
	bucket.Config = config
	described, err := catalog.FromDescription("p", &providerv1.DescribeResponse{
		Configs: []*providerv1.Config{{ApiVersion: config}, {ApiVersion: "http.example/v1"}},
		Kinds: []*providerv1.Kind{
			bucket, readOnly(data, config, "Bucket"), readOnly(data, config, "Buckets"), readOnly(data, config, "Secret"),
			readOnly(data, config, "Caller"), readOnly("data.http.example/v1", "http.example/v1", "Caller"),
			readOnly("data.http.example/v1", "http.example/v1", "Http"),
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	all := write.Builtins(kinds.All()).With("provider", described...)
	for spelling, want := range map[string]string{
		"bucket":              "bucket.zone.example",
		"buckets":             "bucket.zone.example",
		"bucket.zone":         "bucket.zone.example",
		"secret":              "secret",
		"providerconfig":      "providerconfig.zone.example",
		"providerconfig.http": "providerconfig.http.example",
		"http":                "http.data.http.example",
		"bucket.data":         "bucket.data.zone.example",
		"buckets.data.zone":   "buckets.data.zone.example",
		"caller":              "caller.data.zone.example",
	} {
		// This is how a reference in a read-only resource is resolved.
		if k, err := all.Resolve(spelling, "data.zone.example", ""); err != nil || k.Name != want {
			t.Errorf("%s: got %v (%v), want %s", spelling, k, err, want)
		}
	}
	if _, _, problem := all.Exact("other.example/v1", "Bucket"); !strings.Contains(problem, "did you mean "+config) {
		t.Errorf("the hint is %q", problem)
	}
}

func TestExactNamesTheFieldThatIsWrong(t *testing.T) {
	for _, c := range []struct{ apiVersion, kind, field, hint string }{
		{"db.example/v1", "Policy", "", ""},
		{"db.example/v1", "", "kind", "required"},
		{"", "Policy", "apiVersion", "required"},
		{"db.example/v2", "Policy", "apiVersion", "did you mean db.example/v1"},
		{"other.example/v1", "Policy", "apiVersion", "did you mean db.example/v1"},
		{"db.example/v1", "policy", "kind", "did you mean Policy?"},
	} {
		k, field, problem := testCatalog(t).Exact(c.apiVersion, c.kind)
		if field != c.field || (k == nil) != (field != "") || !strings.Contains(problem, c.hint) {
			t.Errorf("%+v: got %q: %q", c, field, problem)
		}
	}
}

func TestFromDescriptionRefuses(t *testing.T) {
	unfindable, unreadable := kind("a.example/v1", "A"), kind("a.example/v1", "A")
	unfindable.Traits = nil
	unreadable.ForProviderSchema = "{"
	for name, described := range map[string][]*providerv1.Kind{
		"no kinds":                    nil,
		"the core group":              {kind("v1", "Secret")},
		"the core group by its alias": {kind("core/v1", "Secret")},
		"Setpoint's group":            {kind("setpoint.dev/v1", "Provider")},
		"the config's name":           {kind("a.example/v1", "Providerconfig")},
		"a slash in a name":           {kind("a.example/v1", "A/B")},
		"two versions of a kind":      {kind("a.example/v1", "A"), kind("a.example/v2", "A")},
		"no way of being found":       {unfindable},
		"a schema that is not JSON":   {unreadable},
	} {
		if _, err := catalog.FromDescription("p", &providerv1.DescribeResponse{Kinds: described}); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestOnlyLiteralDeletionPoliciesAreFixed(t *testing.T) {
	for config, want := range map[string]bool{
		`{"a":[{"deletionPolicy":"Delete"},{"deletionPolicy":"Orphan"}]}`:              true,
		`{"a":[{"deletionPolicy":"Delete"},{"deletionPolicy":"${self.spec.policy}"}]}`: false,
		`{"a":{"deletionPolicy":"Delete","managementPolicies":"${self.spec.may}"}}`:    false,
		`{"a":{"spec":"${self.spec.whole}"}}`:                                          false,
	} {
		spec := `{"apiVersion":"example.com/v1","kind":"Kit","controller":{"provider":"compose","config":` + config + `}}`
		k, problem := catalog.FromDefinition("kits.example.com", spec)
		if problem != nil {
			t.Fatal(problem)
		}
		if got := k.FixedPolicies() != ""; got != want {
			t.Errorf("%s: fixed is %t", config, got)
		}
	}
}
