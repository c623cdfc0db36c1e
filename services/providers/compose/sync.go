package compose

import (
	"context"
	"fmt"

	"github.com/setpoint/setpoint/libs/provider"
)

// pass is one Sync of one parent.
type pass struct {
	ctx     context.Context
	parent  *provider.Parent[object, object]
	related finder
	stored  map[childKey]provider.Object
	// globals has self and the config's variables.
	globals map[string]any
	groups  map[string]*group

	children []provider.Child
	// madeBy has the entry that produced each child.
	madeBy map[childKey]*resource

	// manifests has each stored resource once, however many entries read it.
	manifests map[childKey]any

	selections int
	cost       uint64
	output     outputBudget
}

type finder func(provider.Selection) []provider.Object

type childKey struct {
	kind provider.KindName
	name string
}

func (c *composition) sync(
	ctx context.Context, parent *provider.Parent[object, object],
) (provider.Desired[object], error) {
	return c.syncWith(ctx, parent, parent.Related)
}

func (c *composition) syncWith(
	ctx context.Context, parent *provider.Parent[object, object], related finder,
) (provider.Desired[object], error) {
	p := &pass{
		ctx: ctx, parent: parent, related: related, stored: map[childKey]provider.Object{}, groups: map[string]*group{},
		madeBy: map[childKey]*resource{}, manifests: map[childKey]any{},
	}
	for _, child := range parent.Children {
		p.stored[childKey{child.KindName, child.Name}] = child
	}
	desired, err := p.run(c)
	if ctx.Err() != nil {
		return provider.Desired[object]{}, ctx.Err()
	}
	return desired, provider.Terminal(err)
}

func (p *pass) run(c *composition) (desired provider.Desired[object], err error) {
	if err := p.bindGlobals(c.variables); err != nil {
		return desired, err
	}
	for _, r := range c.resources {
		g := &group{resource: r}
		if err := p.expand(g); err != nil {
			return desired, err
		}
		p.groups[r.id] = g
		if g.unready != nil && desired.Message == "" {
			desired.Message = g.unready.Error()
			desired.NotFound = g.unready.notFound
		}
	}
	p.keepUndecided()
	if desired.Status, err = c.status.renderObject(scope{pass: p, forStatus: true}); err != nil {
		return desired, err
	}
	desired.Children = p.children
	desired.Ready = desired.Message == ""
	return desired, nil
}

func (p *pass) bindGlobals(variables objectTemplate) error {
	self, err := parseObject(p.parent.Manifest)
	if err != nil {
		return fmt.Errorf("read the manifest: %w", err)
	}
	if self["spec"] == nil {
		self["spec"] = object{}
	}
	// A status or child that included the resourceVersion would change it again at every Sync.
	if metadata, ok := self["metadata"].(object); ok {
		delete(metadata, "resourceVersion")
	}
	p.globals = map[string]any{selfName: toCEL(self)}
	for _, variable := range variables.fields {
		v, err := variable.value.render(scope{pass: p})
		if err != nil {
			return err
		}
		p.globals[variable.name] = toCEL(v)
	}
	return nil
}

func (p *pass) manifestOf(o provider.Object) (any, error) {
	key := childKey{o.KindName, o.Name}
	if p.manifests[key] == nil {
		parsed, err := parseObject(o.Manifest)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", shortName(o.KindName, o.Name), err)
		}
		p.manifests[key] = toCEL(parsed)
	}
	return p.manifests[key], nil
}
