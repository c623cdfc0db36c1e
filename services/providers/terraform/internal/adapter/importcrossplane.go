package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/upjet"
)

// managedImport is the conversion of one of Crossplane's managed resources.
type managedImport struct {
	*call
	source upjet.Source
	out    *exchange.Takeover
	// ext is what the export says of the external resource, until that has been read.
	ext externalResource
	// name is the value of the attribute that names it, if there is one, and externalName is what Setpoint calls it.
	name, externalName string
	// ignored has the top-level fields that the manifest declares and does not let Setpoint write. unknown has those of
	// them that lack the value of a Secret.
	ignored, unknown []string
}

// importManaged turns a managed resource into a record, and into the fields of a manifest. With a ProviderConfig it
// also reads the external resource, and makes the fields fit that. It never changes the external resource.
func (a *Adapter) importManaged(
	ctx context.Context, scope *providerv1.Scope, in exchange.Import,
) (out *exchange.Takeover, privateState []byte, err error) {
	c := &call{adapter: a, kind: a.kinds[kindName{scope.GetApiVersion(), scope.GetKind()}]}
	if c.typ, err = c.kind.Type(); err != nil {
		return nil, nil, err
	}
	m := &managedImport{call: c, out: &exchange.Takeover{}, source: upjet.Source{
		Managed: in.Crossplane, Root: c.typ.Node, Spellings: c.kind.Described.GetSpellings(), LeftOut: map[string]bool{},
	}}
	m.prepare()
	r, err := m.seed(in)
	if err != nil {
		return nil, nil, err
	}
	missing := m.source.Read().Missing
	for field := range missing {
		m.unknown = append(m.unknown, field)
		m.withhold(field)
	}
	if scope.GetConfig() != "" {
		err = a.withCall(ctx, scope, m.resourceFor(m.source.Read()), func(c *call) error {
			m.call = c
			c.collectSecrets(m.ext.Value)
			return m.fit(ctx)
		})
	}
	if err != nil {
		return nil, nil, err
	}
	m.finish(missing)
	if r != nil {
		privateState, err = json.Marshal(r)
	}
	return m.out, privateState, err
}

func (m *managedImport) note(format string, args ...any) {
	m.out.Notes = append(m.out.Notes, fmt.Sprintf(format, args...))
}

// nameField returns the field with the name of the external resource, or "".
func (m *managedImport) nameField() string {
	if member := m.typ.Member(m.kind.Rule.Name); member != nil {
		return member.Field
	}
	return m.source.Spellings.GetNameField().GetField()
}

// prepare finds the name of the external resource, and gives forProvider what says where that is.
func (m *managedImport) prepare() {
	s, rule := m.source, m.source.Spellings.GetNameField()
	s.ForProvider, s.AtProvider = s.Renamed(s.ForProvider), s.Renamed(s.AtProvider)
	if field := m.nameField(); field != "" {
		m.name, _ = upjet.Complete(s.AtProvider[field], s.ForProvider[field]).(string)
		if m.name == "" && s.ExternalName != "" && !m.isID(s.ExternalName) {
			m.name = rule.GetPrefix() + strings.TrimPrefix(s.ExternalName, rule.GetPrefix())
		}
		delete(s.ForProvider, field)
		delete(s.InitProvider, field)
	}
	for _, member := range m.typ.Members {
		field := member.Field
		needed := slices.Contains(m.kind.IDAttributes(), member.Name) || member.Required && s.Updates ||
			s.ForProvider[field+"Ref"] != nil || s.ForProvider[field+"Selector"] != nil
		if needed && s.ForProvider[field] == nil && s.InitProvider[field] == nil && field != m.nameField() {
			s.ForProvider[field] = s.AtProvider[field]
		}
	}
}

func (m *managedImport) isID(externalName string) bool {
	pattern := m.source.Spellings.GetNameField().GetIdPattern()
	matches, _ := regexp.MatchString(pattern, externalName) // A broken pattern matches nothing.
	return pattern != "" && matches
}

// seed makes the state, and returns its record. If the export has no id, it returns nil, and the external resource is
// looked for by its external name.
func (m *managedImport) seed(in exchange.Import) (r *record, err error) {
	s, rule := m.source, m.source.Spellings.GetNameField()
	secrets, lacking := upjet.Secrets(m.typ.Node, s.Connection)
	if len(lacking) > 0 && s.Connection == nil {
		m.note("the export lacks its connection secret, so Setpoint's has %s only if the target still shows that; "+
			"to carry it over, export that Secret too", strings.Join(lacking, ", "))
	}
	declared := s.Read().Values
	for field, present := range secrets {
		if value, given := declared[field].(string); given && value != present {
			m.withhold(field)
			m.note("its connection secret has another %s than its spec gives, so the manifest does not write that", field)
		}
	}
	if m.name != "" {
		secrets[m.nameField()] = m.name
	}
	// As in Upjet, what the target does not report is taken to be as it was declared.
	values := upjet.Complete(upjet.Complete(map[string]any(s.AtProvider), secrets), declared)
	m.ext = externalResource{State: plugin.State{Value: upjet.State(m.typ.Node, values)}, imported: true, updated: true}
	m.externalName, m.out.ExternalName = s.ExternalName, s.ExternalName
	if m.kind.Rule.Name != "" {
		m.externalName = m.name
	}
	if id, _ := s.AtProvider["id"].(string); id == "" {
		return nil, nil
	}
	if m.externalName == "" && m.kind.Rule.Name != "" {
		return nil, errors.New("the export does not have its " + m.nameField())
	}
	// Crossplane's state has been through its updates, so it lacks nothing that an update could reset.
	r = &record{
		Format: recordFormat, Type: m.typ.Name, Version: m.typ.Version, ByName: m.kind.Lookup.BindsByName(),
		FromTerraform: true, Imported: true, Updated: true,
	}
	var named exchange.Imported
	if err := m.nameImported(m.ext, in, r, &named); err != nil {
		return nil, err
	}
	m.externalName, m.out.ExternalName = named.ExternalName, named.ExternalName
	switch {
	case rule.GetOnlyInCrossplane():
		if m.isID(s.ExternalName) {
			m.out.ExternalName = s.ExternalName
		}
	case rule != nil && m.name != "" && !m.isID(m.name):
		m.out.ExternalName = strings.TrimPrefix(m.name, rule.GetPrefix())
		r.Named = &namedRecord{Name: m.name, ExternalName: named.ExternalName}
	}
	r.State, err = ctyjson.Marshal(m.ext.Value, m.typ.Type)
	return r, err
}

// withhold keeps Setpoint from writing a top-level field. A secret is left out if it can be, since a manifest that
// named it would wait for its Secret, or would look as if a new value took effect.
func (m *managedImport) withhold(field string) {
	if member := m.member(field); member.Secret() && !member.Required && !slices.Contains(m.ignored, field) {
		m.source.LeftOut[field] = true
	} else if !slices.Contains(m.ignored, field) {
		m.ignored = append(m.ignored, field)
	}
}

func (m *managedImport) member(field string) *tfschema.Member {
	return m.typ.Members[slices.IndexFunc(m.typ.Members, func(member *tfschema.Member) bool {
		return member.Field == field
	})]
}

// resourceFor returns the resource as the bridge would get it for a manifest with a spec.
func (m *managedImport) resourceFor(spec *upjet.Spec) *providerv1.Resource {
	values := maps.Clone(spec.Values)
	m.addLifted(values)
	if m.name != "" {
		values[m.nameField()] = m.name
	}
	return &providerv1.Resource{
		ExternalName: m.externalName, ForProvider: jsondoc.Encode(values), Ignored: slices.Concat(m.ignored, spec.Ignored),
		Unknown: slices.DeleteFunc(slices.Clone(m.unknown), func(field string) bool { return m.source.LeftOut[field] }),
	}
}

func (m *managedImport) addLifted(fields map[string]any) {
	for _, setting := range m.kind.Lifted {
		if v := upjet.Complete(m.source.ForProvider[setting.Field], m.source.InitProvider[setting.Field]); v != nil {
			fields[setting.Field] = v
		}
	}
}

// finish fills in the result. Missing has the keys of Secrets that are not known, by their top-level field.
func (m *managedImport) finish(missing map[string][]string) {
	spec := m.source.Read()
	fields, _ := spec.Written[upjet.ForProvider].(map[string]any)
	m.addLifted(fields)
	onlyInCrossplane := m.source.Spellings.GetNameField().GetOnlyInCrossplane()
	if m.name != "" && (onlyInCrossplane || m.isID(m.out.ExternalName)) {
		fields[m.nameField()] = m.name
	}
	if ignored := slices.Concat(slices.Sorted(slices.Values(m.ignored)), spec.Ignored); len(ignored) > 0 {
		spec.Written["ignoreFields"] = ignored
	}
	m.out.Spec, m.out.References, m.out.AtProvider = spec.Written, spec.References, m.shownFields(m.ext)
	m.out.MayRecreate = !m.kind.Rule.KnownToHoldData() && len(missing) == 0
	for _, path := range spec.Unknown {
		_, field, _ := strings.Cut(path, ".")
		if _, lifted := m.kind.Plugin.Mapping.Lift[field]; !lifted {
			m.note("%s is not carried over, since the bridge's version of the plugin has no such field", path)
			m.out.MayRecreate = false
		}
	}
	for _, field := range slices.Sorted(maps.Keys(missing)) {
		outcome := "leaves " + field + " out, and its value stays as it is"
		if !m.source.LeftOut[field] {
			outcome = "has " + field + " in ignoreFields, and waits until Setpoint has that Secret"
		}
		m.note("%s is not known, so the manifest %s; to have Setpoint manage it, add the Secret to the export or apply "+
			"it with its present value, and repeat the import before the takeover", cmp.Or(missing[field]...), outcome)
	}
}
