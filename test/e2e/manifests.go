package e2e

import (
	"fmt"
	"strings"
)

const (
	DatabaseKind = "apiVersion: postgres.setpoint.dev/v1, kind: Database"
	RoleKind     = "apiVersion: postgres.setpoint.dev/v1, kind: Role"
)

// ComposedOf returns a KindDefinition whose spec has the fields names and policy. The arguments children and entries
// are in YAML's flow style.
func ComposedOf(kind, children, entries string) string {
	return fmt.Sprintf(`---
{apiVersion: setpoint.dev/v1, kind: KindDefinition, metadata: {name: %ss.example.com},
    spec: {apiVersion: example.com/v1, kind: %s,
  schema: {type: object, properties: {names: {type: array, items: {type: string}},
    policy: {type: string, default: Delete}}},
  children: [%s], controller: {provider: compose, config: {resources: [%s]}}}}
`, strings.ToLower(kind), kind, children, entries)
}

func InstanceOf(kind, name, spec string) string { return Manifest("example.com/v1", kind, name, spec) }

func Secret(name, password string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {password: %q}\n",
		name, password)
}

// Manifest returns a manifest. The spec is the inside of a YAML flow mapping.
func Manifest(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", apiVersion, kind, name, spec)
}

func Role(name, spec string) string { return Manifest("postgres.setpoint.dev/v1", "Role", name, spec) }

func Database(name, spec string) string {
	return Manifest("postgres.setpoint.dev/v1", "Database", name, spec)
}

func Widget(name, spec string) string { return Manifest("sim.setpoint.dev/v1", "Widget", name, spec) }

// WithExternalName adds the external-name annotation to a name that is passed to Manifest or its wrappers.
func WithExternalName(name, externalName string) string {
	return fmt.Sprintf("%s, annotations: {setpoint.dev/external-name: %q}", name, externalName)
}
