package adapter

import (
	"context"
	"errors"
	"fmt"
	"slices"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// findCollision returns what a create would collide with. Last is the resource's own external resource
// as it was last seen, if it has had one that it did not delete.
func (c *call) findCollision(ctx context.Context, n specName, last externalResource) (lookupResult, error) {
	l := c.kind.Lookup
	ownName := last.exists() && c.keepsName(n, last)
	// Such a plugin says that its external resource has gone when it has only been edited.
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

// lastSeen returns the stored state, also while a create is to make up for one that has gone.
func (c *call) lastSeen(ctx context.Context) (externalResource, error) {
	if c.stored == nil || c.stored.Deleted || !c.mayOverwrite() {
		return c.absent(), nil
	}
	return c.decodeState(ctx, c.stored)
}

// observeName looks for what a create would collide with, and notes in seen whether the name is free.
// An error is a reason not to create.
func (c *call) observeName(ctx context.Context, seen *providerv1.Observation, plan *plugin.Plan) (lookupResult, error) {
	n := c.nameIn(plan)
	last, err := c.lastSeen(ctx)
	if err != nil {
		return c.inconclusive(), err
	}
	if c.isUniqueName(n) {
		seen.Identity, seen.Parts = c.qualify(n.text), []string{allParts}
	}
	found, err := c.findCollision(ctx, n, last)
	seen.NameIsFree, c.lookupFailed = found.free && c.mayOverwrite(), err != nil || found.failed
	if c.mayHaveCreated() && !found.exists() {
		seen.WouldBeFound = c.kind.Plugin.Mapping.StateOnly || found.certain && c.isUniqueName(n)
		seen.CannotAdopt = !seen.GetWouldBeFound() && (c.kind.Lookup == nil || !c.kind.Lookup.NoImport) && c.cannotImport(ctx)
	}
	// To create again what has vanished needs no consent, so nothing else would stop this.
	if err == nil && c.record != nil && last.exists() && !found.conclusive() {
		err = errors.New("the external resource has gone, and the spec now names another, which cannot be looked for; " +
			"change the name back, or delete the resource and apply it with --adopt")
	}
	return found, err
}

// canLookUp reports whether the next observation would surely find what a failed create has made.
func (c *call) canLookUp(plan *plugin.Plan) bool {
	l := c.kind.Lookup
	return c.kind.FoundByName() || l != nil && l.CanLookUp() && c.isUniqueName(c.nameIn(plan))
}

// lockName looks once more, just before a create. The caller must unlock the name when that has ended.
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

// checkNewName reports whether the name in a plan is that of t, or is known to be free. It is an error if it is taken.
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
		// A name with a list in it may overlap the present one, so this may be a part of t.
		return false, nil
	default:
		return false, nameTakenError(found.id)
	}
}

// nameTakenError is the error for an edit that gives the name of the external resource with this id.
type nameTakenError string

func (id nameTakenError) Error() string {
	return fmt.Sprintf("the spec now names %q, which exists and was not created for this resource, so nothing is changed; "+
		"choose another name, or remove that first", string(id))
}

// guessByIDAttribute imports by the attribute that is the id of t, if one is.
func (c *call) guessByIDAttribute(ctx context.Context, n specName, ext externalResource) lookupResult {
	for _, name := range n.attributes {
		if id := c.typ.Member(name).Text(n.values.GetAttr(name)); c.text(ext, name) == c.id && id != c.id {
			n.attributes, n.text = []string{name}, id
			return c.guessByImport(ctx, n, id)
		}
	}
	return c.inconclusive()
}
