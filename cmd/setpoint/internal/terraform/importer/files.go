package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
	"github.com/setpoint/setpoint/internal/resource/manifest"
)

// files returns the manifests: one file for the ProviderConfigs, one for the root module, and one for each module that
// it calls.
func (im *importer) files() map[string][]map[string]any {
	files := map[string][]map[string]any{}
	for _, c := range im.providerConfigs {
		if c.used && c.imported {
			files[takeover.ProvidersFile] = append(files[takeover.ProvidersFile], im.configManifest(c))
		}
	}
	for _, in := range im.instances {
		if !in.imported {
			continue
		}
		if in.sharesSecrets {
			in.spec["writeConnectionSecretToRef"] = map[string]any{"name": in.secretName(connectionSecret)}
		}
		name := fileOf(in.Address())
		files[name] = append(files[name], im.manifest(in))
	}
	return files
}

var firstModule = regexp.MustCompile(`^module\.([^.[]+)`)

// fileOf returns the name of the file for the instance with an address.
func fileOf(address string) string {
	if match := firstModule.FindStringSubmatch(address); match != nil {
		return "module-" + nameOf(nil, match[1], nil) + ".yaml"
	}
	return "main.yaml"
}

// manifest returns the manifest that takes an instance over. Its external name is the consent to adopt.
func (im *importer) manifest(in *instance) map[string]any {
	annotations := map[string]any{AddressAnnotation: in.Address()}
	if !in.isData() {
		annotations[manifest.ExternalName] = in.converted.ExternalName
	}
	return im.document(in.kind.apiVersion(), in.kind.served.GetKind(), in.name, annotations, in.spec)
}

func (im *importer) configManifest(c *providerConfig) map[string]any {
	return im.document(c.ConfigAPIVersion, "ProviderConfig", c.name, map[string]any{AddressAnnotation: c.address}, c.spec)
}

func (im *importer) document(apiVersion, kind, name string, annotations, spec map[string]any) map[string]any {
	return map[string]any{
		"apiVersion": apiVersion, "kind": kind, "spec": spec,
		"metadata": map[string]any{
			"namespace": im.namespace, "name": name, "annotations": annotations,
			"labels": map[string]any{LineageLabel: im.lineage},
		},
	}
}

// removedBlocks returns a removed block for each resource. Terraform would destroy any that had none.
func (im *importer) removedBlocks() string {
	forgotten := map[string]bool{}
	for _, r := range im.state.Resources {
		if r.Mode == tfstate.Managed && len(r.Instances) > 0 {
			forgotten[r.Block()] = true
		}
	}
	var text strings.Builder
	for _, block := range slices.Sorted(maps.Keys(forgotten)) {
		fmt.Fprintf(&text, "\nremoved {\n  from = %s\n  lifecycle {\n    destroy = false\n  }\n}\n", block)
	}
	return text.String()
}
