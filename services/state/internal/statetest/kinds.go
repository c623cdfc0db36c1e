package statetest

import (
	"cmp"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
)

const apiVersion = "example.com/v1"

const managedSchema = `{"type":"object","additionalProperties":false,"properties":{
	"limit":{"type":"integer"}, "note":{"type":"string"}, "members":{"type":"array"},
	"password":{"type":"string","x-setpoint-sensitive":true},
	"tags":{"type":"object","additionalProperties":{"type":"string"}},
	"logins":{"type":"object","additionalProperties":{"type":"string","x-setpoint-sensitive":true}},
	"encoding":{"type":"string","x-setpoint-immutable":true}}}`

const schemaSchema = `{"type":"object","properties":{"database":{"type":"string","x-setpoint-identity":true}}}`

const compositeSchema = `{"type":"object","properties":{
	"size":{"type":"integer"}, "free":{},
	"password":{"type":"string","x-setpoint-sensitive":true},
	"region":{"type":"string","x-setpoint-immutable":true}}}`

const ticketDefinition = `{"apiVersion":"example.com/v1","kind":"Ticket","schema":{"type":"object"}}`

// description has the kinds that the provider serves. A Role holds no data. A Database does, and so does a Schema,
// which is inside one. An App is a composite of those, and a Fleet is a composite of Pods. The kind Ticket comes from
// a definition, and has no controller. A Login is like a Role, and can generate its password.
func description() *providerv1.DescribeResponse {
	managedKind := func(name, fields string, holdsData bool) *providerv1.Kind {
		traits := &providerv1.Traits{FoundBy: providerv1.FoundBy_FOUND_BY_NAME, HoldsData: holdsData}
		return &providerv1.Kind{ApiVersion: apiVersion, Kind: name, ForProviderSchema: fields, Traits: traits}
	}
	listed := func(words ...string) (all []*providerv1.KindName) {
		for _, word := range words {
			r := Resource(word+"/any", "")
			all = append(all, &providerv1.KindName{ApiVersion: r.GetApiVersion(), Kind: r.GetKind()})
		}
		return all
	}
	login := managedKind("Login", managedSchema, false)
	login.Spellings = &providerv1.Spellings{Generators: map[string]string{"autoGeneratePassword": "password"}}
	return &providerv1.DescribeResponse{
		ConfigSchema: `{"type":"object","properties":{"host":{"type":"string"}}}`,
		Kinds: []*providerv1.Kind{
			managedKind("Role", managedSchema, false),
			managedKind("Database", managedSchema, true),
			managedKind("Schema", schemaSchema, true),
			login,
		},
		CompositeKinds: []*providerv1.CompositeKind{
			{
				ApiVersion: apiVersion, Kind: "App", SpecSchema: compositeSchema,
				Children: listed("role", "database", "schema"), Related: listed("ticket"),
			},
			{ApiVersion: apiVersion, Kind: "Fleet", SpecSchema: compositeSchema, Children: listed("pod")},
		},
	}
}

// Resource returns the manifest of the resource with a name. The spec is JSON.
func Resource(name, spec string) *apiv1.Resource {
	word, rest, _ := strings.Cut(name, "/")
	meta := &apiv1.Metadata{}
	meta.Name, meta.Namespace, _ = strings.Cut(rest, "@")
	meta.Namespace = cmp.Or(meta.GetNamespace(), manifest.DefaultNamespace)
	r := &apiv1.Resource{ApiVersion: apiVersion, Kind: strings.ToUpper(word[:1]) + word[1:], Metadata: meta, Spec: spec}
	switch word {
	case "secret", "pod":
		r.ApiVersion = "v1"
	case "configmap":
		r.ApiVersion, r.Kind = "v1", manifest.ConfigMapKind
	case "providerconfig":
		r.Kind = "ProviderConfig"
	case "node":
		r.ApiVersion = "v1"
		meta.Namespace = ""
	case "kinddefinition":
		r.Kind = "KindDefinition"
		fallthrough
	case "provider":
		r.ApiVersion = catalog.OwnGroup + "/v1"
		meta.Namespace = ""
	}
	return r
}

// Managed returns the manifest of a managed resource. The fields of its forProvider, and any other fields of its
// spec, are members of JSON objects.
func Managed(name, forProvider string, others ...string) *apiv1.Resource {
	return Resource(name, "{"+strings.Join(append(others, `"forProvider":{`+forProvider+"}"), ",")+"}")
}

// Secret returns the manifest of a Secret with one value, whose key is "password".
func Secret(name, password string) *apiv1.Resource {
	r := Resource(name, "")
	r.StringData = map[string]string{"password": password}
	return r
}

// Annotated adds an annotation to a manifest.
func Annotated(r *apiv1.Resource, name, value string) *apiv1.Resource {
	r.Metadata.Annotations = merge.Map(r.GetMetadata().GetAnnotations(), nil, map[string]string{name: value})
	return r
}

// Labelled adds a label to a manifest.
func Labelled(r *apiv1.Resource, name, value string) *apiv1.Resource {
	r.Metadata.Labels = merge.Map(r.GetMetadata().GetLabels(), nil, map[string]string{name: value})
	return r
}

// Owned gives a manifest an owner.
func Owned(r *apiv1.Resource, owner string) *apiv1.Resource {
	o := Resource(owner, "")
	r.Metadata.OwnerReferences = []*apiv1.OwnerReference{
		{ApiVersion: o.GetApiVersion(), Kind: o.GetKind(), Name: o.GetMetadata().GetName()},
	}
	return r
}

// Key returns the key of the resource with a name.
func Key(name string) string { return key.Of(Resource(name, "")) }
