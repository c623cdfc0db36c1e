package adapter

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/upjet"
)

// fit changes the spec until the plugin accepts it, and plans no change to the external resource.
func (m *managedImport) fit(ctx context.Context) error {
	// If the external resource cannot be read, its observer says why.
	read := m.read(ctx)
	best, err := m.makeAccepted(ctx)
	if err != nil || !read {
		return err
	}
	if best.refusal != nil {
		m.note("the plugin refuses its manifest, which you have to correct: %s", m.mask(best.refusal.Error()))
		return nil //nolint:nilerr // The note reports the refusal.
	}
	before, followed := maps.Clone(m.source.ForProvider), best.changed
	for _, field := range followed {
		m.follow(field)
	}
	if len(followed) > 0 {
		if best, err = m.try(ctx); err != nil {
			return err
		}
	}
	for _, field := range followed {
		switch {
		case m.source.LeftOut[field]:
			m.note("its Secret does not have the present value of %s, so the manifest leaves that out", field)
		case best.refusal != nil, slices.Contains(best.changed, field), slices.Contains(m.ignored, field):
			m.source.ForProvider[field] = before[field]
			m.withhold(field)
			m.note("the external resource differs from the spec in %s, which the manifest has in ignoreFields", field)
		default:
			m.note("the external resource differs from the spec in %s; the manifest follows the external resource", field)
		}
	}
	return nil
}

// read replaces what the export says of the external resource with what it has now, and reports whether it could.
func (m *managedImport) read(ctx context.Context) bool {
	find := func() (externalResource, error) { return m.refresh(ctx, m.ext) }
	if m.source.AtProvider["id"] == nil {
		find = func() (externalResource, error) { return m.find(ctx) }
	}
	current, err := find()
	if err != nil || !current.exists() || m.checkImported(m.ext, current) != nil {
		return false
	}
	m.ext = current
	return true
}

// try has the plugin validate and plan the spec. The trial has the top-level fields that Setpoint would write.
func (m *managedImport) try(ctx context.Context) (t trial, err error) {
	spec := m.source.Read()
	m.resource = m.resourceFor(spec)
	values, _ := jsondoc.ParseObject(m.resource.GetForProvider()) // It has just been encoded.
	if err := m.loadSpec(values); err != nil {
		return t, err
	}
	var plan *plugin.Plan
	err = m.validate(ctx, m.desired.DeclaredConfig(m.ext.Value))
	if t.valid = err == nil; t.valid {
		plan, err = m.planUpdate(ctx, m.ext)
	}
	if t.refusal, _ = errors.AsType[*plugin.DiagnosticError](err); t.refusal != nil {
		return t, nil //nolint:nilerr // A refusal is a result of the trial.
	}
	if err != nil {
		return t, err
	}
	for _, d := range m.desired.Compare(plan).Differences {
		_, declared := jsondoc.Follow(spec.Values, d.GetPath())
		_, own := jsondoc.Follow(spec.Own, d.GetPath())
		steps, _ := fieldpath.Parse(d.GetPath()) // Package change has built it.
		field := steps[0].Key
		onlyInitial := declared && !own
		if spec.Own[field] != nil && !onlyInitial && (m.source.Updates || m.member(field).Secret()) &&
			!slices.Contains(t.changed, field) {
			t.changed = append(t.changed, field)
		}
	}
	return t, nil
}

// makeAccepted leaves out as few fields as it finds it must for the plugin to accept the spec. Late initialisation adds
// some that conflict with others. If no choice is accepted, it leaves out none.
func (m *managedImport) makeAccepted(ctx context.Context) (trial, error) {
	first, err := m.keepNeededSecrets(ctx)
	best := first
	var leftOut []upjet.Option
	for progress := true; progress && best.refusal != nil && err == nil; {
		progress = false
		for _, o := range m.source.Read().Options {
			if best.refusal == nil || err != nil || !m.isSuspect(o, best.refusal) {
				continue
			}
			var next trial
			m.source.LeftOut[o.Name] = true
			if next, err = m.try(ctx); next.isCloserThan(best) {
				best, leftOut, progress = next, append(leftOut, o), true
			} else {
				delete(m.source.LeftOut, o.Name)
			}
		}
	}
	if err != nil {
		return best, err
	}
	for _, o := range slices.Backward(leftOut) {
		delete(m.source.LeftOut, o.Name)
		if best.refusal != nil {
			continue
		}
		switch next, err := m.try(ctx); {
		case err != nil:
			return best, err
		case next.refusal == nil:
			best = next
		case o.Blank:
			m.source.LeftOut[o.Name] = true
		default:
			m.source.LeftOut[o.Name] = true
			m.note("%s is left out, since the plugin refuses it there; its value stays as it is", o.Name)
		}
	}
	if best.refusal != nil {
		return first, nil
	}
	return best, nil
}

// isSuspect reports whether a refusal may be about an option that the manifest can do without.
func (m *managedImport) isSuspect(o upjet.Option, refusal *plugin.DiagnosticError) bool {
	return !slices.Contains(m.kind.IDAttributes(), o.Top) &&
		(o.Blank || slices.Contains(refusal.Attributes, o.Top) || strings.Contains(refusal.Error(), o.Top))
}

// keepNeededSecrets ignores a missing secret instead of leaving it out, if the plugin needs it to be declared.
func (m *managedImport) keepNeededSecrets(ctx context.Context) (trial, error) {
	best, err := m.try(ctx)
	for _, field := range slices.Sorted(maps.Keys(m.source.LeftOut)) {
		if best.refusal == nil || err != nil {
			break
		}
		delete(m.source.LeftOut, field)
		m.ignored = append(m.ignored, field)
		var next trial
		if next, err = m.try(ctx); next.isCloserThan(best) {
			best = next
		} else {
			m.source.LeftOut[field], m.ignored = true, m.ignored[:len(m.ignored)-1]
		}
	}
	return best, err
}

// follow gives a top-level field the value that the external resource has, unless that may be a secret.
func (m *managedImport) follow(field string) {
	member := m.member(field)
	config := change.Selection{member.Name: true}.Config(m.typ.Node, m.ext.Value).GetAttr(member.Name)
	hidden := member.Hidden() || jsondoc.Encode(member.Show(config)) != jsondoc.Encode(member.Reveal(config))
	if hidden || slices.ContainsFunc(tfschema.Strings(config), m.revealsSecret) {
		m.withhold(field)
		return
	}
	value := member.Declare(config)
	blocks, _ := value.([]any)
	if _, wasObject := m.source.ForProvider[field].(map[string]any); wasObject && len(blocks) == 1 {
		value = blocks[0]
	}
	m.source.ForProvider[field] = value
}
