package compose

import (
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/setpoint/setpoint/libs/provider"
)

// expand evaluates one entry. The entries that it reads have been evaluated already.
func (p *pass) expand(g *group) error {
	items, err := p.items(g.resource)
	if cause := asWaiting(err); cause != nil {
		g.block("", cause)
		return nil
	}
	if err != nil {
		return err
	}
	// This is put off until a child needs it. In a chain of waiting entries, each would walk the whole chain.
	needs := sync.OnceValue(func() []int { return p.needs(g.resource) })
	for i, item := range items {
		err := p.expandItem(g, scope{pass: p, item: item}, needs)
		switch cause := asWaiting(err); {
		case cause != nil:
			g.block("", cause)
		case err != nil && len(g.loops) > 0:
			return fmt.Errorf("%w (item %d of forEach)", err, i)
		case err != nil:
			return err
		}
	}
	return nil
}

// items returns the variables of each repeat: every combination of the lists of forEach.
func (p *pass) items(r *resource) ([]map[string]binding, error) {
	if failed, err := firstFalse(scope{pass: p}, r.when); failed != nil || err != nil {
		return nil, err
	}
	items := []map[string]binding{{}}
	for _, l := range r.loops {
		v, err := l.list.render(scope{pass: p})
		if err != nil {
			return nil, err
		}
		list, ok := v.([]any)
		if !ok {
			return nil, l.notAList(v)
		}
		if count := len(items) * len(list); count > maxMembers {
			return nil, l.at.errorf("gives %d items, past the limit of %d", count, maxMembers)
		}
		var combined []map[string]binding
		values := toCEL(list).([]any)
		for _, item := range items {
			for _, value := range values {
				next := maps.Clone(item)
				next[l.variable] = binding{value, l.source}
				combined = append(combined, next)
			}
		}
		items = combined
	}
	return items, nil
}

// notAList returns the error for a forEach value that is not a list. A missing list never counts as empty,
// since that would delete children.
func (l loop) notAList(v any) error {
	err := l.at.errorf("must be a list, not %s", typeName(v))
	if l.source != "" && (v == nil || isOmitted(v)) {
		return lacksValue(l.source, err)
	}
	return err
}

func (p *pass) expandItem(g *group, s scope, needs func() []int) error {
	if failed, err := firstFalse(s, g.whenEach); failed != nil || err != nil {
		return err
	}
	name, err := g.name.renderText(s)
	if err != nil {
		return err
	}
	if g.body != nil {
		return p.addChild(g, s, name, needs)
	}
	selector, err := g.selector.renderText(s)
	if err != nil {
		return err
	}
	p.selections++
	if p.selections > maxMembers {
		return g.at.errorf("asks for other resources more than the limit of %d times", maxMembers)
	}
	found := p.related(provider.Selection{KindName: g.kind, Name: name, Labels: selector})
	if name != "" && len(found) == 0 {
		g.absent(name)
	}
	if len(g.stored)+len(found) > maxMembers {
		return g.at.errorf("reads more than the limit of %d resources", maxMembers)
	}
	for _, o := range found {
		if err := g.observe(s, o); err != nil {
			return err
		}
	}
	return nil
}

// observe adds a stored resource to the group, and decides whether it is ready.
func (g *group) observe(s scope, o provider.Object) error {
	manifest, err := s.manifestOf(o)
	if err != nil {
		return err
	}
	g.stored = append(g.stored, o)
	g.manifests = append(g.manifests, manifest)
	switch {
	case o.Deleting:
		g.notReady(o.Name, because("is being deleted", o.Message))
	case len(g.readyWhen) > 0:
		s.item = maps.Clone(s.item)
		s.item[g.id] = binding{manifest, shortName(g.kind, o.Name)}
		failed, err := firstFalse(s, g.readyWhen)
		if err != nil && asWaiting(err) == nil {
			return err
		}
		if failed != nil {
			g.notReady(o.Name, because("does not meet "+failed.String(), o.Message))
		}
	case !o.Ready:
		g.notReady(o.Name, because("is not ready", o.Message))
	}
	return nil
}

func because(what, why string) string { return strings.TrimSuffix(what+": "+why, ": ") }

// firstFalse returns the first condition that is false or cannot be evaluated.
func firstFalse(s scope, conditions []condition) (*condition, error) {
	for _, c := range conditions {
		v, err := c.render(s)
		holds, ok := v.(bool)
		if err == nil && !ok {
			err = c.at.errorf("must be a boolean, not %s", typeName(v))
		}
		if err != nil || !holds {
			return &c, err
		}
	}
	return nil, nil
}

func (c condition) String() string {
	if e, ok := c.template.(*expression); ok {
		return "${" + truncate(e.source) + "}"
	}
	return string(c.at)
}

// renderText returns "" for a field that is not there.
func (f *textField) renderText(s scope) (string, error) {
	if f == nil {
		return "", nil
	}
	v, err := f.render(s)
	if err != nil {
		return "", err
	}
	return f.at.text(v)
}
