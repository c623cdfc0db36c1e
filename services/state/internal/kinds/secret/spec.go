package secret

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const opaque = "Opaque"

// spec has the fields that a Secret's manifest shows beside its values.
type spec struct {
	Immutable bool   `json:"immutable,omitempty" description:"If true, the values can no longer be changed."`
	Type      string `json:"type,omitempty" maxLength:"253" pattern:"^[A-Za-z0-9._/-]*$" description:"Says which keys it must have, as in Kubernetes. It is Opaque unless given, and cannot change."`
}

// parseSpec reads specs that have passed the schema. A field of a later one replaces that of an earlier one.
func parseSpec(texts ...string) (s spec) {
	for _, text := range texts {
		_ = json.Unmarshal([]byte(cmp.Or(text, "{}")), &s)
	}
	if s.Type == opaque {
		s.Type = ""
	}
	return s
}

// Immutable reports whether the values of a Secret, which may be nil, can no longer be changed.
func Immutable(secret *store.Record) bool { return parseSpec(secret.Declared()).Immutable }

// String returns the stored form, which is empty if both fields have their defaults.
func (s spec) String() string {
	if s == (spec{}) {
		return ""
	}
	text, _ := json.Marshal(s) // A string and a boolean always encode.
	return string(text)
}

// typeProblem refuses the types whose values only a Kubernetes cluster would fill in or act on.
func (s spec) typeProblem() string {
	if s.Type == "kubernetes.io/service-account-token" || s.Type == "bootstrap.kubernetes.io/token" {
		return s.Type + " is not supported, because only a Kubernetes cluster issues and accepts such tokens"
	}
	return ""
}

// checkKeys requires the keys that Kubernetes requires of the type. It quotes no value.
func (s spec) checkKeys(values map[string][]byte) (violations []fault.Violation) {
	has := func(name string) bool {
		_, found := values[name]
		return found
	}
	require := func(met bool, what string) {
		if !met {
			violations = append(violations, fault.Field("type", fmt.Sprintf("%s needs %s", s.Type, what)))
		}
	}
	requireJSON := func(name string) {
		var object map[string]any
		require(json.Unmarshal(values[name], &object) == nil, "a JSON object under the key "+name)
	}
	switch s.Type {
	case "kubernetes.io/tls":
		require(has("tls.crt") && has("tls.key"), "the keys tls.crt and tls.key")
	case "kubernetes.io/basic-auth":
		require(slices.ContainsFunc([]string{"username", "password"}, has), "the key username or password")
	case "kubernetes.io/ssh-auth":
		require(len(values["ssh-privatekey"]) > 0, "a value under the key ssh-privatekey")
	case "kubernetes.io/dockerconfigjson":
		requireJSON(".dockerconfigjson")
	case "kubernetes.io/dockercfg":
		requireJSON(".dockercfg")
	}
	return violations
}
