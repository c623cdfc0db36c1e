package compose

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"

	"github.com/setpoint/setpoint/libs/provider"
)

// composition is a definition's config, checked and compiled. Syncs share it.
type composition struct {
	variables objectTemplate
	// resources are ordered so that each comes after those that it reads, and otherwise as written.
	resources []*resource
	status    objectTemplate
}

type compiler struct {
	lang       *language
	definition provider.KindDefinition
	// self is the schema of the variable self.
	self object
	env  *cel.Env
	// names has the location of each id and variable that env declares.
	names map[string]location

	expressions int
	// read collects the variables of the expressions that are compiled.
	read []string
}

func compile(lang *language, d provider.KindDefinition) (*composition, error) {
	schema, _ := parseObject(d.Schema) // A schema may be just true, which says nothing about fields.
	c := &compiler{lang: lang, definition: d, self: selfSchema(schema), env: lang.env, names: map[string]location{}}
	config, err := parseObject(d.Config)
	if err != nil {
		return nil, configLocation.errorf("must be an object")
	}
	if _, err := configLocation.object(config, "variables", "resources", "status"); err != nil {
		return nil, err
	}
	var result composition
	if result.variables, err = c.variables(configLocation.key("variables"), config["variables"]); err != nil {
		return nil, err
	}
	if result.resources, err = c.resources(configLocation.key("resources"), config["resources"]); err != nil {
		return nil, err
	}
	status, err := configLocation.key("status").object(config["status"])
	if err != nil {
		return nil, err
	}
	result.status, err = c.object(configLocation.key("status"), status)
	return &result, err
}

// variables compiles the config's variables. Nothing else is declared yet, so they can read only self.
func (c *compiler) variables(at location, v any) (objectTemplate, error) {
	given, err := at.object(v)
	if err != nil {
		return objectTemplate{}, err
	}
	t, err := c.object(at, given)
	if err != nil {
		return t, err
	}
	for _, name := range sortedKeys(given) {
		if err := c.reserve(at.key(name), name); err != nil {
			return t, err
		}
	}
	return t, c.declare(sortedKeys(given))
}

func (c *compiler) resources(at location, v any) ([]*resource, error) {
	list, ok := v.([]any)
	switch {
	case v == nil:
		// If a missing list counted as empty, a typo would delete every child.
		return nil, at.errorf("is required; for a kind without children, write []")
	case !ok:
		return nil, at.errorf("must be a list, not %s", typeName(v))
	case len(list) > maxMembers:
		return nil, at.errorf("has more than the limit of %d entries", maxMembers)
	}
	entries := make([]object, len(list))
	ids := make([]string, len(list))
	for i := range list {
		var err error
		entries[i], err = at.index(i).object(list[i], "id", "forEach", "when", "readyWhen", "template", "read")
		if err != nil {
			return nil, err
		}
		if ids[i], err = at.index(i).key("id").text(entries[i]["id"]); err != nil {
			return nil, err
		}
		if err := c.reserve(at.index(i).key("id"), ids[i]); err != nil {
			return nil, err
		}
	}
	if err := c.declare(ids); err != nil {
		return nil, err
	}
	resources := make([]*resource, len(list))
	for i, entry := range entries {
		var err error
		if resources[i], err = c.resource(at.index(i), ids[i], entry, ids); err != nil {
			return nil, err
		}
	}
	return inReadingOrder(resources)
}

func (c *compiler) checkFree(at location, name string) error {
	if other, taken := c.names[name]; taken {
		return at.errorf("%s is taken by %s", name, other)
	}
	return c.lang.checkName(at, name)
}

func (c *compiler) reserve(at location, name string) error {
	err := c.checkFree(at, name)
	c.names[name] = at
	return err
}

func (c *compiler) declare(names []string) (err error) {
	if len(names) == 0 {
		return nil
	}
	var options []cel.EnvOption
	for _, name := range names {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	if c.env, err = c.env.Extend(options...); err != nil {
		return fmt.Errorf("declare the variables: %w", err)
	}
	return nil
}

// takeRead returns those of names that were read since the last call.
func (c *compiler) takeRead(names []string) []string {
	read := slices.DeleteFunc(c.read, func(name string) bool { return !slices.Contains(names, name) })
	c.read = nil
	return read
}

func inReadingOrder(resources []*resource) (ordered []*resource, err error) {
	byID := map[string]*resource{}
	placed := map[string]bool{}
	for _, r := range resources {
		byID[r.id] = r
	}
	var visit func(r *resource, trail []string) error
	visit = func(r *resource, trail []string) error {
		if start := slices.Index(trail, r.id); start >= 0 {
			return r.at.errorf("it would wait for itself: %s reads %s", strings.Join(trail[start:], " reads "), r.id)
		}
		if placed[r.id] {
			return nil
		}
		for _, id := range r.reads {
			byID[id].isRead = true
			if err := visit(byID[id], append(trail, r.id)); err != nil {
				return err
			}
		}
		placed[r.id] = true
		ordered = append(ordered, r)
		return nil
	}
	for _, r := range resources {
		if err := visit(r, nil); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}
