//go:build aws

package catalog

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/locate"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
)

// A reference to a value that its target never shows would wait for ever.
func TestAWSReferencesLeadToValues(t *testing.T) {
	mappings, _, err := mapping.Load(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range []string{"aws", "aws6"} {
		files, err := locate.Plugins(filepath.Join(os.Getenv("PLUGIN_TOOLS"), version, "plugins"))
		if err != nil {
			t.Fatal(err)
		}
		p, err := Load(t.Context(), files[0], nil, mappings, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		published := map[string]*Kind{}
		for _, k := range p.Kinds {
			if names := k.Described.GetSpellings().GetNames(); len(names) > 0 {
				group, _ := manifest.SplitAPIVersion(names[0].GetApiVersion())
				published[manifest.KindName(group, names[0].GetKind())] = k
				if k.Rule.Kind != "" && (k.Rule.Kind != names[0].GetKind() || k.Rule.APIVersion != names[0].GetApiVersion()) {
					t.Errorf("the mapping serves %s under another name than Crossplane does", k.TypeName)
				}
			}
		}
		t.Logf("%s has %d of the types that Crossplane publishes", p.Version, len(published))
		for _, k := range published {
			for _, r := range k.Described.GetSpellings().GetReferences() {
				field := "properties." + strings.TrimPrefix(r.GetPath(), "status.atProvider.")
				if to := published[r.GetKind()]; to != nil && !gjson.Get(to.Described.GetAtProviderSchema(), field).Exists() {
					t.Errorf("in %s, %s of %s refers to %s of %s", p.Version, r.GetField(), k.TypeName, r.GetPath(), to.TypeName)
				}
			}
		}
	}
}
