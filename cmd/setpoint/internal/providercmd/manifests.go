package providercmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/libs/provider/providertest"
)

const (
	configKind    = "ProviderConfig"
	defaultConfig = "default"
)

// manifests turns documents into a suite.
type manifests struct {
	documents []input.Document
	suite     providertest.Suite
	// config is the name of the one ProviderConfig that the resources use.
	config string
	// revealed has the values that were taken from Secrets.
	revealed []string
}

// suiteOf builds a suite from documents. It also returns the values that it took from Secrets.
func suiteOf(documents []input.Document, keepNames []string) (providertest.Suite, []string, error) {
	m := &manifests{documents: documents}
	var faults input.Faults
	for _, d := range documents {
		if err := m.add(d.Resource); err != nil {
			faults = append(faults, d.Blame(err))
		}
	}
	if len(faults) > 0 {
		return m.suite, nil, faults
	}
	if len(m.suite.Cases) == 0 {
		return m.suite, nil, errors.New("the files hold no managed resource to try")
	}
	for _, d := range documents {
		if d.Resource.GetKind() == configKind && d.Resource.GetMetadata().GetName() == m.config {
			if err := m.setConfig(d.Resource); err != nil {
				return m.suite, nil, input.Faults{d.Blame(err)}
			}
		}
	}
	for _, ref := range keepNames {
		r, err := m.findManaged(ref)
		if err != nil {
			return m.suite, nil, fmt.Errorf("use --keep-name: %w", err)
		}
		m.caseOf(r).ExternalName = cmp.Or(externalName(r), r.GetMetadata().GetName())
	}
	return m.suite, m.revealed, nil
}

func externalName(r *apiv1.Resource) string {
	for key, value := range r.GetMetadata().GetAnnotations() {
		if manifest.AnnotationKey(key) == manifest.ExternalName {
			return value
		}
	}
	return ""
}

func isSecret(r *apiv1.Resource) bool { return r.GetApiVersion() == "v1" && r.GetKind() == "Secret" }

// isManaged excludes core kinds, ProviderConfigs and Providers, so that a whole folder of manifests can be passed.
func isManaged(r *apiv1.Resource) bool {
	group, _ := manifest.SplitAPIVersion(r.GetApiVersion())
	return group != "" && r.GetKind() != configKind && group != "setpoint.dev"
}

func namespace(r *apiv1.Resource) string {
	return cmp.Or(r.GetMetadata().GetNamespace(), manifest.DefaultNamespace)
}

func (m *manifests) add(r *apiv1.Resource) error {
	for _, earlier := range input.Resources(m.documents) {
		switch {
		case earlier == r && isManaged(r):
			return m.addManaged(r)
		case earlier == r:
			return nil
		case manifest.ShortName(earlier) != manifest.ShortName(r):
		case namespace(earlier) != namespace(r) || earlier.GetApiVersion() != r.GetApiVersion():
			return errors.New("another resource has its kind and name; rename one")
		case !isManaged(r):
			return errors.New("is given twice, and only a managed resource can be; " +
				"to rotate a secret, refer to another key in the update")
		}
	}
	return nil
}

func (m *manifests) addManaged(r *apiv1.Resource) error {
	spec, err := jsondoc.ParseObject(r.GetSpec())
	if err != nil {
		return err
	}
	if err := m.useConfig(spec); err != nil {
		return err
	}
	forProvider, err := m.fill(spec["forProvider"])
	if err != nil {
		return err
	}
	c := m.caseOf(r)
	switch {
	case c == nil:
		m.suite.Cases = append(m.suite.Cases, providertest.Case{
			APIVersion: r.GetApiVersion(), Kind: r.GetKind(), Name: r.GetMetadata().GetName(),
			ForProvider: jsondoc.Encode(forProvider),
		})
		c = m.caseOf(r)
	case c.Changed == "":
		c.Changed = jsondoc.Encode(forProvider)
	default:
		return errors.New("is given three times; give it once to create it, and once more to update it")
	}
	dependencies, _ := spec["dependsOn"].([]any)
	for _, ref := range dependencies {
		needed, err := m.find(fmt.Sprint(ref))
		if err != nil {
			return fmt.Errorf("spec.dependsOn: %w", err)
		}
		if isManaged(needed) {
			c.DependsOn = append(c.DependsOn, caseName(needed))
		}
	}
	return nil
}

func (m *manifests) caseOf(r *apiv1.Resource) *providertest.Case {
	for i, c := range m.suite.Cases {
		if c.Kind == r.GetKind() && c.Name == r.GetMetadata().GetName() {
			return &m.suite.Cases[i]
		}
	}
	return nil
}

// useConfig selects the ProviderConfig. It is strict, because a typo here would run the checks on another target.
func (m *manifests) useConfig(spec map[string]any) error {
	fields := []string{
		"forProvider", "providerConfigRef", "dependsOn",
		// These fields are for Setpoint, and are not sent to a provider.
		"deletionPolicy", "managementPolicies", "replacePolicy", "ifMissing", "ignoreFields", "writeConnectionSecretToRef",
	}
	for _, field := range slices.Sorted(maps.Keys(spec)) {
		if !slices.Contains(fields, field) {
			return fmt.Errorf("spec.%s: unknown field%s", field, suggest.DidYouMean(field, fields))
		}
	}
	name := defaultConfig
	if _, named := spec["providerConfigRef"]; named {
		value, _ := jsondoc.Lookup(spec, "providerConfigRef.name")
		name, _ = value.(string)
		if name == "" {
			return errors.New("spec.providerConfigRef: must be like {name: staging}")
		}
		if _, err := m.find("providerconfig/" + name); err != nil {
			return fmt.Errorf("spec.providerConfigRef: %w", err)
		}
	}
	m.config = cmp.Or(m.config, name)
	if m.config != name {
		return fmt.Errorf("uses providerconfig/%s, and an earlier resource providerconfig/%s; one run has one target",
			name, m.config)
	}
	hasConfig := slices.ContainsFunc(m.documents, func(d input.Document) bool {
		return d.Resource.GetKind() == configKind
	})
	if _, err := m.find("providerconfig/" + name); err != nil && hasConfig {
		return errors.New(`names no ProviderConfig, and none is called "default"; set spec.providerConfigRef`)
	}
	return nil
}

func (m *manifests) setConfig(r *apiv1.Resource) error {
	spec, err := jsondoc.ParseObject(r.GetSpec())
	if err != nil {
		return err
	}
	for _, name := range manifest.OwnConfigFields() {
		delete(spec, name)
	}
	filled, err := m.fill(spec)
	m.suite.Config = jsondoc.Encode(filled)
	return err
}
