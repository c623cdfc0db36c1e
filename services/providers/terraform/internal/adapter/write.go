package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

var errNoState = errors.New("the plugin returned neither a state nor an error")

func (a *Adapter) write(ctx context.Context, scope *providerv1.Scope, m *providerv1.Mutation,
	f func(*call, context.Context, *providerv1.Mutation) (*providerv1.Done, error),
) (done *providerv1.Done, err error) {
	err = a.withCall(ctx, scope, m.GetResource(), func(c *call) (err error) {
		if c.kind.Data {
			return provider.Terminal(fmt.Errorf("%s is a data source, which can only be read", c.typ.Name))
		}
		if c.session.target != m.GetTarget() {
			return fmt.Errorf("%w: it is %q, and %q was observed; nothing was written",
				provider.ErrTargetChanged, c.session.target, m.GetTarget())
		}
		if err := c.session.writes.Acquire(ctx, 1); err != nil {
			return provider.Retry(fmt.Errorf("wait for the plugin's other writes: %w", err))
		}
		defer c.session.writes.Release(1)
		c.writes = true
		done, err = f(c, ctx, m)
		return err
	})
	return done, err
}

// Create plans and applies the create of an external resource.
func (a *Adapter) Create(
	ctx context.Context, scope *providerv1.Scope, m *providerv1.Mutation,
) (*providerv1.Done, error) {
	done, err := a.write(ctx, scope, m, (*call).create)
	return done, a.failures.limitRetries(scope, m.GetResource(), err)
}

// Update plans and applies an update, unless the plugin would have to replace the external resource.
func (a *Adapter) Update(
	ctx context.Context, scope *providerv1.Scope, m *providerv1.Mutation,
) (*providerv1.Done, error) {
	return a.write(ctx, scope, m, (*call).update)
}

// Delete plans and applies the delete of an external resource.
func (a *Adapter) Delete(
	ctx context.Context, scope *providerv1.Scope, m *providerv1.Mutation,
) (*providerv1.Done, error) {
	return a.write(ctx, scope, m, (*call).delete)
}

// apply applies a plan and classifies its error. It also reports whether the plugin answered, and so whether the state
// is valid.
func (c *call) apply(ctx context.Context, plan *plugin.Plan) (state plugin.State, answered bool, err error) {
	if ctx.Err() != nil {
		return state, false, provider.Retry(fmt.Errorf("the write was not started: %w", ctx.Err()))
	}
	state, err = c.session.Apply(ctx, c.typ, plan)
	c.collectSecrets(state.Value)
	if err == nil {
		return state, true, nil
	}
	_, answered = errors.AsType[*plugin.DiagnosticError](err)
	return state, answered, classifyApplyError(err)
}

func (c *call) create(ctx context.Context, _ *providerv1.Mutation) (*providerv1.Done, error) {
	plan, err := c.takePlan(ctx)
	if err != nil {
		return nil, provider.Retry(err)
	}
	unlock, err := c.lockName(ctx, plan)
	if err != nil {
		return nil, provider.Retry(err)
	}
	defer unlock()
	state, answered, failure := c.apply(ctx, plan)
	if !answered || state.Value.IsNull() {
		if answered && failure != nil && !c.canLookUp(plan) && !ambiguousError.MatchString(failure.Error()) {
			cannotDuplicate := c.kind.Plugin.Mapping.StateOnly || c.isUniqueName(c.nameIn(plan))
			failure = classifyRefusedCreate(failure, cannotDuplicate)
		}
		return nil, cmp.Or(failure, provider.Ended(errNoState))
	}
	created := externalResource{State: state, unfinished: failure != nil, byName: c.kind.Lookup.BindsByName()}
	done := &providerv1.Done{}
	created.uploaded = c.fingerprint(created)
	c.compared = failure == nil
	done.Incarnation = c.text(created, c.kind.Rule.Incarnation)
	if !c.kind.FoundByName() {
		done.ExternalName = cmp.Or(c.idOf(state.Value), unnamedPrefix+c.resource.GetUid())
		c.id, err = c.kind.ImportID(c.typ, done.GetExternalName(), c.desired.Config)
	}
	if err == nil {
		done.PrivateState, err = c.encodeRecord(created)
	}
	// Even if its state could not be encoded, the external resource is known by its id and can be imported.
	return done, cmp.Or(failure, err)
}

// findForMutation returns the external resource that a mutation is for. It fails if another one has replaced it since
// the observation.
func (c *call) findForMutation(ctx context.Context, m *providerv1.Mutation) (externalResource, error) {
	ext, err := c.find(ctx)
	if err == nil && ext.exists() && m.GetIncarnation() != "" &&
		c.text(ext, c.kind.Rule.Incarnation) != m.GetIncarnation() {
		err = errors.New("another external resource has replaced the one that was observed; nothing was written")
	}
	return ext, err
}

func (c *call) update(ctx context.Context, m *providerv1.Mutation) (*providerv1.Done, error) {
	ext, err := c.findForMutation(ctx, m)
	if err == nil && !ext.exists() {
		err = errors.New("the external resource has been deleted since it was observed")
	}
	var plan *plugin.Plan
	if err == nil {
		plan, err = c.planUpdate(ctx, ext)
	}
	if err != nil {
		return nil, provider.Retry(err)
	}
	diff := c.desired.Compare(plan)
	if len(diff.Differences) == 0 && !c.rotatesWriteOnly(m.GetRotated()) {
		return &providerv1.Done{}, nil
	}
	if path := c.desired.ReplacementPath(plan); path != "" {
		return nil, provider.Retry(
			fmt.Errorf("the plugin would have to replace the external resource because of %s; nothing was written", path))
	}
	if err := cmp.Or(c.checkUpdateNeeds(), c.checkLosses(m.GetDifferences(), diff.Differences, plan, ext)); err != nil {
		return nil, provider.Retry(err)
	}
	state, answered, failure := c.apply(ctx, plan)
	if !answered || state.Value.IsNull() {
		return nil, cmp.Or(failure, provider.Ended(errNoState))
	}
	if failure != nil {
		// The legacy SDK returns the planned values even when the update has failed. The next read corrects those that it can
		// see, but a password would stay wrong forever, so the managed attributes keep their old values.
		state.Value = c.typ.Build(func(m *tfschema.Member) cty.Value {
			if c.desired.Manages(m) {
				return ext.Value.GetAttr(m.Name)
			}
			return state.Value.GetAttr(m.Name)
		})
	}
	ext.State = state
	ext.unfinished = ext.unfinished && failure != nil
	c.compared = failure == nil
	ext.updated = ext.imported && (ext.updated || failure == nil)
	if failure == nil && len(c.pathsCausingUpload(plan)) > 0 {
		ext.uploaded = c.fingerprint(ext)
	}
	// An update may result in a new incarnation, as a blue/green deployment does.
	done := &providerv1.Done{Incarnation: c.text(ext, c.kind.Rule.Incarnation)}
	// An update may change the id. An external name that the user has set is kept.
	id := c.idOf(ext.Value)
	renamed := id != "" && id != c.resource.GetExternalName()
	if renamed && failure == nil && !c.kind.FoundByName() && !ext.imported {
		done.ExternalName = id
		c.id, err = c.kind.ImportID(c.typ, id, c.desired.Config)
	}
	if err == nil {
		done.PrivateState, err = c.encodeRecord(ext)
	}
	return done, cmp.Or(failure, provider.Ended(err))
}

// rotatesWriteOnly reports whether the Secret of a write-only attribute has changed, which no plan can show.
func (c *call) rotatesWriteOnly(rotated []string) (rotates bool) {
	c.typ.EachSecret(c.desired.Config, func(steps []string, m *tfschema.Member, _ cty.Value) {
		inField := func(path string) bool { return fieldpath.Within(path, fieldpath.Key("", steps[0])) }
		if m.WriteOnly && slices.ContainsFunc(rotated, inField) {
			rotates = true
		}
	})
	return rotates
}

func (c *call) delete(ctx context.Context, m *providerv1.Mutation) (*providerv1.Done, error) {
	var ext externalResource
	var err error
	// Use the stored state. If the target briefly reported the external resource as absent, the delete would end without
	// being sent.
	if c.record != nil && !c.record.Deleted && !c.kind.FoundByName() {
		ext, err = c.decodeState(ctx, c.record)
	} else {
		ext, err = c.findForMutation(ctx, m)
	}
	if err != nil {
		return nil, provider.Retry(err)
	}
	none := cty.NullVal(c.typ.Type)
	if ext.exists() {
		// Options of the delete, such as skip_final_snapshot, come from the spec even if no update has stored them in the
		// state.
		for _, name := range c.kind.Rule.Local {
			if c.desired.Manages(c.typ.Member(name)) {
				ext.Value = tfschema.With(ext.Value, name, c.desired.Config.GetAttr(name))
			}
		}
		plan, err := c.session.Plan(ctx, c.typ, ext.State, none, none)
		if err != nil {
			return nil, provider.Retry(err)
		}
		state, _, err := c.apply(ctx, plan)
		if err == nil && !state.Value.IsNull() {
			err = provider.Ended(errors.New("the plugin reported no error, but the external resource still exists"))
		}
		if err != nil {
			return nil, err
		}
	}
	record, err := c.encodeRecord(externalResource{State: plugin.State{Value: none}})
	return &providerv1.Done{PrivateState: record}, err
}
