package workload

import (
	"encoding/json"
	"fmt"
	"maps"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const simVersion = "sim.setpoint.dev/v1"

type object = map[string]any

func encode(members object) string {
	text, _ := json.Marshal(members) // They are all plain values.
	return string(text)
}

func (r *Run) group() string { return r.namespace + ".example.com" }

// typeOf returns the apiVersion and the kind of a role.
func (r *Run) typeOf(role role) (apiVersion, kind string) {
	switch role {
	case rack:
		return r.group() + "/v1", "Rack"
	case depot:
		return r.group() + "/v1", "Depot"
	case blindSilo:
		return simVersion, "BlindSilo"
	case rackDefinition, depotDefinition:
		return "setpoint.dev/v1", "KindDefinition"
	default:
		return simVersion, "Silo"
	}
}

func (r *Run) ref(d *document) *apiv1.ResourceRef {
	return refTo(r.manifest(d, d.spec))
}

func (r *Run) manifest(d *document, s spec) *apiv1.Resource {
	m := &apiv1.Resource{Metadata: &apiv1.Metadata{Name: d.name}, Spec: encode(r.specOf(d.role, s))}
	m.ApiVersion, m.Kind = r.typeOf(d.role)
	if !d.role.isDefinition() {
		m.Metadata.Namespace = r.namespace
	}
	return m
}

// patch returns the merge patch that gives d a spec.
func (r *Run) patch(d *document, s spec) string {
	members := r.specOf(d.role, s)
	for key := range r.specOf(d.role, d.spec) {
		if _, stays := members[key]; !stays {
			members[key] = nil
		}
	}
	return encode(object{"spec": members})
}

func (r *Run) specOf(role role, s spec) object {
	switch {
	case role.isDefinition():
		return r.definition(role, s)
	case role.isComposite():
		members := object{
			"limit": s.limit.numberOrPath(), "blockSize": s.blockSize.numberOrPath(), "tag": s.tag,
			"extra": s.extra, "nested": s.nested,
		}
		maps.Copy(members, s.policies())
		return members
	default:
		return r.siloSpec(s.fields(), s.policies())
	}
}

func (s spec) fields() object {
	return object{"limit": s.limit.value(), "blockSize": s.blockSize.value(), "tag": s.tag}
}

func (s setting) value() any {
	if s.source == nil {
		return s.number
	}
	return object{"$from": "silo/" + s.source.name, "path": s.path}
}

// numberOrPath is for a composite, whose spec cannot have a reference. Its templates make one of a path.
func (s setting) numberOrPath() any {
	if s.source == nil {
		return s.number
	}
	return s.path
}

// policies leaves out what is not set, so that the defaults are what is tested.
func (s spec) policies() object {
	members := object{}
	if s.policy != "" {
		members["deletionPolicy"] = s.policy
	}
	if s.recreate {
		members["ifMissing"] = "Recreate"
	}
	return members
}

func (r *Run) siloSpec(fields, policies object) object {
	forProvider := object{"latency": r.Latency.String()}
	maps.Copy(forProvider, fields)
	members := object{"replacePolicy": "Replace", "forProvider": forProvider}
	maps.Copy(members, policies)
	return members
}

// passedOn returns the expressions that hand fields of a composite's spec to a child.
func passedOn(keys ...string) object {
	members := object{}
	for _, key := range keys {
		members[key] = "${self.spec.?" + key + "}"
	}
	return members
}

// definition returns the spec of a KindDefinition. Its children must match those that expand computes.
func (r *Run) definition(role role, s spec) object {
	rackVersion, rackKind := r.typeOf(rack)
	types := []any{object{"apiVersion": simVersion, "kind": "Silo"}, object{"apiVersion": simVersion, "kind": "Widget"}}
	fields := passedOn("tag")
	for _, key := range []string{"limit", "blockSize"} {
		fields[key] = fmt.Sprintf("${type(%s) == string ? dyn({'$from': 'silo/%s', 'path': %[1]s}) : %[1]s}",
			"self.spec."+key, r.only(sharedSource).name)
	}
	inherited := r.siloSpec(fields, passedOn("deletionPolicy", "ifMissing"))
	extra := entry("extra", simVersion, "Silo", named("extra"), inherited)
	extra["when"] = "${self.spec.extra}"
	entries := []any{entry("main", simVersion, "Silo", named("main"), inherited), extra}
	if s.cache {
		entries = append(entries, entry("cache", simVersion, "Widget", named("cache"), object{"forProvider": object{}}))
	}
	if s.series > 0 {
		metadata := named(fmt.Sprintf("log%d.%d", s.series, s.alias))
		metadata["annotations"] = object{"setpoint.dev/external-name": named(fmt.Sprint("log", s.series))["name"]}
		entries = append(entries, entry("log", simVersion, "Silo", metadata, r.siloSpec(s.fields(), s.policies())))
	}
	keys := []string{"limit", "blockSize", "tag", "deletionPolicy", "ifMissing", "extra", "nested"}
	kind := rackKind
	if role == depotDefinition {
		nested := entry("rack", rackVersion, rackKind, named("rack"), passedOn(keys...))
		nested["when"] = "${self.spec.nested}"
		entries = append(entries, nested)
		types = append(types, object{"apiVersion": rackVersion, "kind": rackKind})
		_, kind = r.typeOf(depot)
	}
	properties := object{}
	for _, key := range keys {
		properties[key] = object{}
	}
	return object{
		"apiVersion": rackVersion, "kind": kind, "schema": object{"type": "object", "properties": properties},
		"children": types, "controller": object{"provider": "compose", "config": object{"resources": entries}},
	}
}

func named(suffix string) object { return object{"name": "${self.metadata.name}-" + suffix} }

func entry(id, apiVersion, kind string, metadata, spec object) object {
	return object{"id": id, "template": object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata, "spec": spec}}
}
