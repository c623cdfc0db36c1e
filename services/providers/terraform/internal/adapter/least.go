package adapter

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/change"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// leastConfig returns the least configuration that the plugin accepts for an external resource and plans as unchanged.
// It also has the external resource's name, without which a create would give it another.
//
// It starts from the required attributes, and adds those that the plugin asks for or that a plan would change. One that
// cannot be declared as it is stays undeclared, so that Setpoint leaves it alone. If the plugin accepts no
// configuration, the error is a *plugin.DiagnosticError, and comes with the configuration that was closest.
func (c *call) leastConfig(ctx context.Context, ext externalResource) (cty.Value, error) {
	l := &least{call: c, state: ext.State}
	selection := change.Selection{}
	for _, m := range c.typ.Members {
		named := m.Computed && (m.Name == "name" || m.Name == c.kind.Rule.DefaultName)
		selection[m.Name] = l.isFixed(m.Name) || named && c.text(ext, m.Name) != ""
	}
	l.best = l.try(ctx, selection)
	added := l.makeValid(ctx)
	if l.best.refusal == nil {
		l.addChanged(ctx)
		l.dropUnneeded(ctx, added)
		l.completeBlocks(ctx)
	}
	switch {
	case l.failure != nil:
		return cty.NilVal, l.failure
	case l.best.refusal != nil:
		return l.best.config, l.best.refusal
	default:
		return l.best.config, nil
	}
}

// least is the search for one least configuration.
type least struct {
	*call
	state plugin.State
	best  trial
	// failure is the error of a call that the plugin has not answered. No further call is made after one.
	failure error
}

// trial is a configuration with the plugin's verdict on it.
type trial struct {
	selection change.Selection
	config    cty.Value
	// refusal is nil if the plugin has planned it. valid says that it has at least passed validation.
	refusal *plugin.DiagnosticError
	valid   bool
	// changed has the top-level attributes that the plan would change, and wanted the paths that might prevent that.
	changed, wanted []string
}

// isCloserThan reports whether the plugin finds less fault with t than with another trial.
func (t trial) isCloserThan(other trial) bool {
	switch {
	case t.refusal == nil || other.refusal == nil:
		return other.refusal != nil
	case t.valid != other.valid:
		return t.valid
	default:
		return len(t.refusal.Error()) < len(other.refusal.Error())
	}
}

// isFixed reports whether a top-level attribute is in every configuration.
func (l *least) isFixed(name string) bool {
	return l.typ.Member(name).Required || slices.Contains(l.kind.IDAttributes(), name)
}

// try has the plugin validate and plan a selection of the state.
func (l *least) try(ctx context.Context, selection change.Selection) trial {
	t := trial{selection: selection, config: selection.Config(l.typ.Node, l.state.Value)}
	if l.failure != nil {
		return t
	}
	var plan *plugin.Plan
	err := l.validate(ctx, t.config)
	if t.valid = err == nil; t.valid {
		plan, err = l.plan(ctx, l.state, t.config)
	}
	if err != nil {
		if t.refusal, _ = errors.AsType[*plugin.DiagnosticError](err); t.refusal == nil {
			l.failure = err
		}
		return t
	}
	known := func(d *providerv1.Difference) bool { return !d.GetUnknown() }
	for _, m := range l.typ.Members {
		if m.Settable() && slices.ContainsFunc(change.Changes(l.typ.Node, m, plan), known) {
			t.changed = append(t.changed, m.Name)
			t.wanted = append(t.wanted, selection.Wanted(m, plan)...)
		}
	}
	return t
}

// tryWith tries the best selection with some paths added or taken out.
func (l *least) tryWith(ctx context.Context, declared bool, paths ...string) trial {
	selection := maps.Clone(l.best.selection)
	for _, path := range paths {
		selection[path] = declared
	}
	return l.try(ctx, selection)
}

// makeValid changes the selection until the plugin accepts it, and returns the paths that it has added.
func (l *least) makeValid(ctx context.Context) (added []string) {
	if l.best.refusal == nil {
		return nil
	}
	options := change.Options(l.typ.Node, l.state.Value)
	before := l.best.selection
	// This finds one of several alternatives, such as an image or a launch template.
	l.toggleEach(ctx, options)
	if l.best.refusal != nil {
		// Some attributes are needed together, as a handler and a runtime are. What the plugin does not compute was
		// most likely configured.
		var configured []string
		for _, o := range options {
			if o.Configured {
				configured = append(configured, o.Path)
			}
		}
		l.best = l.tryWith(ctx, true, configured...)
		l.toggleEach(ctx, options)
	}
	for _, o := range slices.Backward(options) {
		if l.best.selection.Has(o) && !before.Has(o) {
			added = append(added, o.Path)
		}
	}
	return added
}

// toggleEach adds or takes out one option after the other, wherever the plugin then finds less fault.
func (l *least) toggleEach(ctx context.Context, options []change.Option) {
	for _, o := range options {
		if l.best.refusal == nil {
			return
		}
		if !l.best.selection[o.Top] && o.Path != o.Top || o.Path == o.Top && l.isFixed(o.Top) {
			continue
		}
		if next := l.tryWith(ctx, !l.best.selection.Has(o), o.Path); next.isCloserThan(l.best) {
			l.best = next
		}
	}
}

// addChanged adds what a plan would otherwise change, as far as the plugin accepts it.
func (l *least) addChanged(ctx context.Context) {
	tried := map[string]bool{}
	add := func(paths ...string) bool {
		next := l.tryWith(ctx, true, paths...)
		if next.refusal == nil {
			l.best = next
		}
		return next.refusal == nil
	}
	for {
		paths := slices.DeleteFunc(slices.Clone(l.best.wanted), func(path string) bool { return tried[path] })
		if len(paths) == 0 {
			return
		}
		for _, path := range paths {
			tried[path] = true
		}
		if add(paths...) || len(paths) == 1 {
			continue
		}
		// Some conflict with each other, and some of those that fail alone may need each other.
		if left := slices.DeleteFunc(paths, func(path string) bool { return add(path) }); len(left) > 1 {
			add(left...)
		}
	}
}

// dropUnneeded takes out each of the added paths that turns out not to be needed. It also takes out the attributes
// that change although they are declared, because the state has them in another form, as a hash for example.
func (l *least) dropUnneeded(ctx context.Context, added []string) {
	unstable := slices.DeleteFunc(slices.Clone(l.best.changed), func(name string) bool {
		return !l.best.selection[name] || l.isFixed(name)
	})
	for _, path := range slices.Concat(unstable, added) {
		l.keepIfNoWorse(l.tryWith(ctx, false, path))
	}
}

// completeBlocks gives the blocks that are needed the values that the plugin would compute, as far as it accepts them.
// An update sends a block whole, and so could reset one that was left out, such as a key or a number of days.
func (l *least) completeBlocks(ctx context.Context) {
	for _, o := range change.Options(l.typ.Node, l.state.Value) {
		if o.Path != o.Top && l.best.selection[o.Top] && !l.best.selection.Has(o) {
			l.keepIfNoWorse(l.tryWith(ctx, true, o.Path))
		}
	}
}

// keepIfNoWorse makes a trial the best one if the plugin accepts it, and plans no further change for it.
func (l *least) keepIfNoWorse(t trial) {
	isNew := func(name string) bool { return !slices.Contains(l.best.changed, name) }
	if t.refusal == nil && !slices.ContainsFunc(t.changed, isNew) {
		l.best = t
	}
}
