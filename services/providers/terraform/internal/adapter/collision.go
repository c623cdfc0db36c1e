package adapter

import (
	"context"
	"errors"
	"fmt"
	"slices"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// findCollision returns the external resource that a create would collide with. If the resource had an external
// resource and did not delete it, last is its last known state.
func (c *call) findCollision(ctx context.Context, n specName, last externalResource) (lookupResult, error) {
	l := c.kind.Lookup
	ownName := last.exists() && c.keepsName(n, last)
	// A plugin of this sort, such as local, reports its external resource as absent when it has only been edited.
	if ownName && l != nil && l.NoImport && l.DataSource != "" {
		return lookupResult{externalResource: c.absent(), free: true, certain: true}, nil
	}
	found, err := c.lookUp(ctx, n)
	switch deleted := c.stored != nil && c.stored.Deleted && found.exists() && found.id == c.stored.ID; {
	case err != nil:
		return found, err
	case deleted && c.kind.Rule.Lingers:
		return c.nameFree(), nil
	case deleted:
		return c.inconclusive(), fmt.Errorf("%q still exists after its delete", found.id)
	case !found.exists() && ownName:
		found.free = true
		return found, nil
	default:
		return found, nil
	}
}

// lastSeen returns the stored state, even if the external resource has vanished and is about to be created again.
func (c *call) lastSeen(ctx context.Context) (externalResource, error) {
	if c.stored == nil || c.stored.Deleted || !c.mayOverwrite() {
		return c.absent(), nil
	}
	return c.decodeState(ctx, c.stored)
}

// observeName looks up what a create would collide with, and records in seen whether the name is free. If it returns an
// error, the create must not be sent.
func (c *call) observeName(ctx context.Context, seen *providerv1.Observation, plan *plugin.Plan) (lookupResult, error) {
	n := c.nameIn(plan)
	last, err := c.lastSeen(ctx)
	if err != nil {
		return c.inconclusive(), err
	}
	if c.isUniqueName(n) {
		seen.Identity = c.qualify(n.text)
		seen.Parts = []string{allParts}
	}
	found, err := c.findCollision(ctx, n, last)
	seen.NameIsFree = found.free && c.mayOverwrite()
	c.lookupFailed = err != nil || found.failed
	if c.mayHaveCreated() && !found.exists() {
		seen.WouldBeFound = c.kind.Plugin.Mapping.StateOnly || found.certain && c.isUniqueName(n)
		seen.CannotAdopt = !seen.GetWouldBeFound() && (c.kind.Lookup == nil || !c.kind.Lookup.NoImport) && c.cannotImport(ctx)
	}
	// Recreating a vanished external resource needs no consent, so the Mark would not stop a create under the new name.
	if err == nil && c.record != nil && last.exists() && !found.conclusive() {
		err = errors.New("the external resource has gone, and the spec now names another, which cannot be looked for; " +
			"change the name back, or delete the resource and apply it with --adopt")
	}
	return found, err
}

// canLookUp reports whether the next observation is certain to find anything that a failed create has left behind.
func (c *call) canLookUp(plan *plugin.Plan) bool {
	l := c.kind.Lookup
	return c.kind.FoundByName() || l != nil && l.CanLookUp() && !l.Optional && c.isUniqueName(c.nameIn(plan))
}

// lockName locks the name and repeats the lookup just before a create. The caller must call unlock when the create has
// ended.
func (c *call) lockName(ctx context.Context, plan *plugin.Plan) (unlock func(), err error) {
	n := c.nameIn(plan)
	if c.kind.FoundByName() || !c.isUniqueName(n) {
		return func() {}, nil
	}
	last, err := c.lastSeen(ctx)
	if err != nil {
		return nil, err
	}
	if unlock, err = c.adapter.names.lock(ctx, c.session.target+c.qualify(n.text)); err != nil {
		return nil, fmt.Errorf("wait for another create of %q: %w", n.text, err)
	}
	found, err := c.findCollision(ctx, n, last)
	if err == nil && found.exists() {
		err = fmt.Errorf("%q has been created by someone else since it was looked for; nothing was written", found.id)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// checkNewName reports whether the name in a plan is the current name of ext or is known to be free. It returns an
// error if another external resource has that name.
func (c *call) checkNewName(ctx context.Context, plan *plugin.Plan, ext externalResource) (free bool, err error) {
	n := c.nameIn(plan)
	if c.kind.FoundByName() || c.keepsName(n, ext) {
		return true, nil
	}
	found, err := c.lookUp(ctx, n)
	if err == nil && !found.conclusive() && !n.pending {
		found = c.guessByIDAttribute(ctx, n, ext)
	}
	switch {
	case err != nil || !found.exists():
		return found.free, err
	case found.id == c.id, c.idOf(found.Value) == c.id:
		return true, nil
	case slices.ContainsFunc(n.attributes, func(name string) bool { return c.typ.Member(name).Element != nil }):
		// A name that includes a list may overlap the current name, so what was found may be a part of ext itself.
		return false, nil
	default:
		return false, nameTakenError(found.id)
	}
}

// nameTakenError is returned when an edit changes the name to that of an existing external resource, whose id it holds.
type nameTakenError string

func (id nameTakenError) Error() string {
	return fmt.Sprintf(
		"the spec now names %q, which exists and was not created for this resource, so nothing is changed; "+
			"choose another name, or remove that first", string(id))
}

// guessByIDAttribute looks up the new name by an import, if one of the name's attributes is the id of ext.
func (c *call) guessByIDAttribute(ctx context.Context, n specName, ext externalResource) lookupResult {
	for _, name := range n.attributes {
		if id := c.typ.Member(name).Text(n.values.GetAttr(name)); c.text(ext, name) == c.id && id != c.id {
			n.attributes = []string{name}
			n.text = id
			return c.guessByImport(ctx, n, id)
		}
	}
	return c.inconclusive()
}
