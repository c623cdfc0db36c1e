package kubernetes

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

// objectSpec has the fields of both kinds' specs.
type objectSpec struct {
	Namespace   string            `json:"namespace" setpoint:"required,identity" pattern:"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" description:"The Kubernetes namespace, which must exist."`
	Labels      map[string]string `json:"labels" setpoint:"nodiff" description:"Labels of the object. Those that others set are left alone."`
	Annotations map[string]string `json:"annotations" setpoint:"nodiff" description:"Annotations of the object. Those that others set are left alone."`
}

func (s objectSpec) declare(uid, plural, name string, dataFields ...field) declaration {
	return declaration{
		uid:     uid,
		address: address{plural, s.Namespace, name},
		fields:  append(dataFields, field{"labels", labels, s.Labels}, field{"annotations", annotations, s.Annotations}),
	}
}

// objectStatus has the fields of both kinds' status.atProvider.
type objectStatus struct {
	Name        string            `json:"name" description:"The object's name."`
	Namespace   string            `json:"namespace" description:"The Kubernetes namespace."`
	Labels      map[string]string `json:"labels" description:"All its labels."`
	Annotations map[string]string `json:"annotations" description:"The annotations that the spec declares."`

	differences []provider.Difference
}

func (s objectStatus) entryDifferences() []provider.Difference { return s.differences }

const plainData = "plainData"

type secretSpec struct {
	objectSpec
	Type       string                     `json:"type" setpoint:"immutable" minLength:"1" description:"The Secret's type, such as kubernetes.io/tls. A new Secret is Opaque without it."`
	Data       map[string]provider.Secret `json:"data" description:"Keys and their values, or a reference to a whole Secret. The values arrive as they are, so do not encode them in base64."`
	StringData map[string]provider.Secret `json:"stringData" description:"Like data, and takes precedence over it. Use both to add keys to a whole Secret."`
	PlainData  map[string]string          `json:"plainData" setpoint:"nodiff" description:"Keys whose values are not secret, and are shown in the spec. It takes precedence over the other two."`
}

type secretStatus struct {
	objectStatus
	Type string   `json:"type" description:"The Secret's type."`
	Keys []string `json:"keys" description:"The names of all its keys."`
}

func declareSecret(r *provider.Resource[secretSpec]) declaration {
	s := r.Spec
	d := s.declare(r.UID, "secrets", r.ExternalName,
		field{"data", data, inBase64(s.Data, provider.Secret.Reveal)},
		field{"stringData", data, inBase64(s.StringData, provider.Secret.Reveal)},
		field{plainData, data, inBase64(s.PlainData, func(text string) string { return text })})
	d.secretType = s.Type
	d.confidential = true
	return d
}

func secretKind() provider.Kind[*cluster, secretSpec, secretStatus] {
	return objectKind[secretSpec, secretStatus]{
		declare: declareSecret,
		status: func(common objectStatus, found *object) secretStatus {
			return secretStatus{common, found.Type, slices.Sorted(maps.Keys(found.Data))}
		},
	}.kind("Secret", "A Secret in a Kubernetes cluster, whose values follow those of Setpoint's own Secrets.")
}

type configMapSpec struct {
	objectSpec
	Data map[string]string `json:"data" setpoint:"nodiff" description:"Keys and their values, or a reference to a whole ConfigMap."`
}

type configMapStatus struct {
	objectStatus
	Data map[string]string `json:"data" description:"All its keys and their values."`
}

func declareConfigMap(r *provider.Resource[configMapSpec]) declaration {
	return r.Spec.declare(r.UID, "configmaps", r.ExternalName, field{"data", data, r.Spec.Data})
}

func configMapKind() provider.Kind[*cluster, configMapSpec, configMapStatus] {
	return objectKind[configMapSpec, configMapStatus]{
		declare: declareConfigMap,
		status:  func(common objectStatus, found *object) configMapStatus { return configMapStatus{common, found.Data} },
	}.kind("ConfigMap", "A ConfigMap in a Kubernetes cluster.")
}
