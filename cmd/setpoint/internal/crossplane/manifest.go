package crossplane

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// document returns a manifest with the object's spelling, and with the metadata that people have given it.
func (o *object) document(k key, spec map[string]any) map[string]any {
	annotations := map[string]any{}
	for name, value := range o.members("metadata.annotations") {
		domain, _, _ := strings.Cut(name, "/")
		isOwn := func(own string) bool { return domain == own || strings.HasSuffix(domain, "."+own) }
		if !slices.ContainsFunc([]string{"crossplane.io", "upbound.io", "kubectl.kubernetes.io", "setpoint.dev"}, isOwn) {
			annotations[name] = value
		}
	}
	annotations[SourceAnnotation] = o.address()
	metadata := map[string]any{"namespace": k.namespace, "name": k.name, "annotations": annotations}
	if labels := o.members("metadata.labels"); len(labels) > 0 {
		metadata["labels"] = labels
	}
	return map[string]any{"apiVersion": o.apiVersion, "kind": o.kind, "metadata": metadata, "spec": spec}
}

// policies returns the fields of the manifest's spec that say what Setpoint may do.
func (o *object) policies() map[string]any {
	spec, given := map[string]any{}, o.members("spec")
	// Delete is Crossplane's default. In Setpoint it would be consent to destroy data.
	if given[deletionPolicy] == orphan {
		spec[deletionPolicy] = orphan
	}
	switch policies, _ := given[takeover.Policies].([]any); {
	case o.isPaused():
		// A resource that Setpoint has paused is not observed, and those that refer to it would wait.
		spec[takeover.Policies] = takeover.ObserveOnly()
	case len(policies) > 0 && !slices.Contains(policies, "*"):
		spec[takeover.Policies] = policies
	}
	return spec
}

// declare gives the resources their manifests.
func declare(resources []*managed) {
	// A reference is to a resource of its own form and namespace, and names the kind by its cluster-scoped group.
	targets := map[key]*managed{}
	for _, m := range resources {
		targets[key{manifest.KindName(strings.Replace(m.group, ".m.", ".", 1), m.kind), m.location}] = m
		m.uses = nil
	}
	for _, m := range resources {
		spec, _ := jsondoc.ParseObject(jsondoc.Encode(map[string]any(m.converted.Spec))) // This makes a deep copy.
		for _, r := range m.converted.References {
			m.settle(spec, r, targets)
		}
		maps.Copy(spec, m.policies())
		// Crossplane creates again whatever vanishes, and Setpoint would not do so for what it has adopted.
		if m.converted.MayRecreate && takeover.Allows(spec, "Create") {
			spec["ifMissing"] = "Recreate"
		}
		ref := map[string]any{"name": cmp.Or(m.text("spec.providerConfigRef.name"), "default")}
		if m.configKind() != "" {
			ref["kind"] = m.configKind()
		}
		spec["providerConfigRef"] = ref
		if secret := m.members("spec.writeConnectionSecretToRef"); secret != nil && !m.ownsNoSecret {
			spec["writeConnectionSecretToRef"] = secret
		}
		m.manifest = m.document(m.key, spec)
		if name := m.converted.ExternalName; name != "" {
			newObject(m.manifest).members("metadata.annotations")[externalNameAnnotation] = name
		}
	}
}

// settle leaves a field either its reference or its value. It keeps the reference if that leads to imported resources
// which give the same value.
func (m *managed) settle(spec map[string]any, r exchange.Reference, targets map[key]*managed) {
	holder := (&object{doc: spec}).members(r.In)
	refs, values := asList(holder[r.Ref]), asList(holder[r.Field])
	var sources []*managed
	var given, wanted []string
	for _, v := range refs {
		ref, _ := v.(map[string]any)
		at := secretLocation(ref, m.namespace)
		source := targets[key{r.Kind, at}]
		// Setpoint reads from another namespace only what that has shared.
		if source == nil || at.namespace != m.namespace || source.leadsTo(m, map[*managed]bool{}) {
			break
		}
		value, _ := jsondoc.Follow(map[string]any(source.converted.AtProvider),
			strings.TrimPrefix(r.Path, "status.atProvider."))
		if text, isText := value.(string); isText {
			sources, given = append(sources, source), append(given, r.Prefix+text)
		}
	}
	for _, v := range values {
		text, _ := v.(string)
		wanted = append(wanted, text)
	}
	if r.Set {
		slices.Sort(given)
		slices.Sort(wanted)
	}
	if len(refs) == 0 || len(sources) < len(refs) || !slices.Equal(given, wanted) {
		delete(holder, r.Ref)
		delete(holder, r.Selector)
		return
	}
	delete(holder, r.Field)
	// The policies say when Crossplane resolves a reference. Setpoint always follows one.
	for i, v := range refs {
		ref, _ := v.(map[string]any)
		delete(ref, "policy")
		ref["name"] = sources[i].key.name
	}
	selector, _ := holder[r.Selector].(map[string]any)
	delete(selector, "policy")
	m.uses = append(m.uses, sources...)
}

func asList(v any) []any {
	if list, isList := v.([]any); isList || v == nil {
		return list
	}
	return []any{v}
}

// leadsTo reports whether m is another resource, or refers to it at any remove.
func (m *managed) leadsTo(other *managed, visited map[*managed]bool) bool {
	if m == other || visited[m] {
		return m == other
	}
	visited[m] = true
	return slices.ContainsFunc(m.uses, func(used *managed) bool { return used.leadsTo(other, visited) })
}

// noteWhatDiffers notes where Setpoint will not do with a resource what Crossplane did.
func (im *importer) noteWhatDiffers(m *managed) {
	for _, note := range m.converted.Notes {
		im.note(m.address(), "%s", note)
	}
	spec := m.members("spec")
	for name, value := range spec {
		carried := []string{
			"forProvider", "initProvider", "providerConfigRef", "writeConnectionSecretToRef", takeover.Policies, deletionPolicy,
		}
		if value != nil && !slices.Contains(carried, name) {
			im.note(m.address(), "spec.%s is not carried over, since Setpoint has no counterpart of it", name)
		}
	}
	switch {
	case m.isPaused():
		im.note(m.address(), "it is paused, so its manifest only observes it; to have Setpoint manage it, remove "+
			"managementPolicies from that")
	case m.isNot("Ready") || m.isNot("Synced"):
		im.note(m.address(), "it was not Ready and Synced in Crossplane; find out why before the takeover")
	}
	if m.ownsNoSecret {
		im.note(m.address(), "it takes a value from its own connection secret, so that is stored as an ordinary Secret "+
			"and the manifest writes none")
	}
	if owner := m.composite(); owner != nil {
		im.note(owner.resource(), "only its managed resources are imported; the scripts pause and remove it, with the "+
			"composite resources and the claim above it, and leave its other resources with Crossplane")
	}
}
