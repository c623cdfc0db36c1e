package tfconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
)

// scope is one instance of a module. It evaluates each of its names on first use.
type scope struct {
	*Evaluator
	module *module
	path   tfstate.ModulePath
	// caller is nil for the root module. repeat has the count or each of this instance of its call.
	caller *scope
	call   *moduleCall
	repeat map[string]cty.Value

	values   map[string]cty.Value
	children map[tfstate.ModuleStep]*scope
	// repeats caches the instances that each for_each gives.
	repeats map[hcl.Expression]map[string]cty.Value
}

func (e *Evaluator) newScope(m *module) *scope {
	return &scope{
		Evaluator: e, module: m, values: map[string]cty.Value{}, children: map[tfstate.ModuleStep]*scope{},
		repeats: map[hcl.Expression]map[string]cty.Value{},
	}
}

// child returns an instance of a module that this one calls.
func (s *scope) child(step tfstate.ModuleStep) *scope {
	if s.children[step] == nil {
		call := s.module.calls[step.Name]
		child := s.newScope(call.module)
		child.path, child.caller, child.call = append(slices.Clip(s.path), step), s, call
		s.children[step] = child
		child.repeat = s.repeatOf(call.repetition, step.Key)
	}
	return s.children[step]
}

// repeatOf returns the variable count or each for the instance with a key.
func (s *scope) repeatOf(r repetition, key any) map[string]cty.Value {
	switch key := key.(type) {
	case int:
		index := cty.NumberIntVal(int64(key))
		return map[string]cty.Value{"count": cty.ObjectVal(map[string]cty.Value{"index": index})}
	case string:
		each, known := s.instances(r.forEach)[key]
		if !known {
			each = keyAndValue(cty.StringVal(key), cty.DynamicVal)
		}
		return map[string]cty.Value{"each": each}
	default:
		return map[string]cty.Value{}
	}
}

func keyAndValue(key, value cty.Value) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})
}

// instances returns the value of each for every key of a for_each. It returns nil if those are not known.
func (s *scope) instances(forEach hcl.Expression) map[string]cty.Value {
	if known, cached := s.repeats[forEach]; cached || forEach == nil {
		return known
	}
	s.repeats[forEach] = nil
	collection := s.evaluate(forEach, nil)
	if !isCollection(collection) {
		return nil
	}
	all := map[string]cty.Value{}
	for key, value := range collection.Elements() {
		if t := collection.Type(); !t.IsMapType() && !t.IsObjectType() {
			key = value
		}
		all[s.source.Plain(textOf(key))] = keyAndValue(key, value)
	}
	s.repeats[forEach] = all
	return all
}

func isCollection(v cty.Value) bool { return v.IsKnown() && !v.IsNull() && v.CanIterateElements() }

// evaluate returns the value of an expression, in which the parts that fail are unknown. Local has further variables,
// such as each.
func (s *scope) evaluate(expression hcl.Expression, local map[string]cty.Value) cty.Value {
	if expression == nil {
		return cty.DynamicVal
	}
	wanted := names{}
	for _, traversal := range expression.Variables() {
		if _, isLocal := local[traversal.RootName()]; !isLocal {
			wanted.add(traversal)
		}
	}
	variables := maps.Clone(local)
	if variables == nil {
		variables = map[string]cty.Value{}
	}
	for root, below := range wanted {
		variables[root] = s.namespace(root, below)
	}
	v, _ := expression.Value(&hcl.EvalContext{Variables: variables, Functions: s.functions})
	if v.Type() == cty.NilType {
		return cty.DynamicVal
	}
	return v
}

// names is a tree of the first names of some traversals. The name "" means that a traversal ends there.
type names map[string]names

func (n names) add(traversal hcl.Traversal) {
	const depth = 3 // As in data.aws_region.current or module.network.id.
	for i, step := range stepsOf(traversal) {
		if _, isIndex := traversal[i].(hcl.TraverseIndex); i == depth || isIndex && i == depth-1 {
			break
		}
		if n[step] == nil {
			n[step] = names{}
		}
		n = n[step]
	}
	n[""] = nil
}

// namespace returns an object with those members of var, local, module, data or a resource type that are wanted.
func (s *scope) namespace(root string, wanted names) cty.Value {
	members := map[string]cty.Value{}
	for name, below := range wanted {
		switch {
		case name == "":
		case root == "data":
			members[name] = s.namespace("data."+name, below)
		case root == "module":
			members[name] = s.moduleOutputs(name, below)
		default:
			members[name] = s.once(root+"."+name, func() cty.Value { return s.named(root, name) })
		}
	}
	return cty.ObjectVal(members)
}

// once caches a value. One that depends on itself is unknown.
func (s *scope) once(name string, compute func() cty.Value) cty.Value {
	if _, known := s.values[name]; !known {
		s.values[name] = cty.DynamicVal
		s.values[name] = compute()
	}
	return s.values[name]
}

func (s *scope) named(root, name string) cty.Value {
	switch address := root + "." + name; {
	case root == "var":
		return s.variable(name)
	case root == "local":
		return s.evaluate(s.module.locals[name], nil)
	case address == "path.module":
		return cty.StringVal(s.module.dir)
	case address == "path.root":
		return cty.StringVal(".")
	case s.module.resources[address] == nil:
		return cty.DynamicVal
	default:
		return repeated(s.module.resources[address].repetition, s.source.Instances(s.path.String()+address))
	}
}

// repeated arranges the values of instances, by key, as count or for_each does.
func repeated(r repetition, instances map[any]cty.Value) cty.Value {
	switch {
	case r.count != nil:
		list := make([]cty.Value, len(instances))
		for i := range list {
			if list[i] = instances[i]; list[i].Type() == cty.NilType {
				return cty.DynamicVal
			}
		}
		return cty.TupleVal(list)
	case r.forEach != nil:
		byKey := map[string]cty.Value{}
		for key, v := range instances {
			if key, isText := key.(string); isText {
				byKey[key] = v
			}
		}
		return cty.ObjectVal(byKey)
	case instances[nil].Type() == cty.NilType:
		return cty.DynamicVal
	default:
		return instances[nil]
	}
}

func (s *scope) variable(name string) cty.Value {
	declared := s.module.variables[name]
	if declared == nil {
		return cty.DynamicVal
	}
	value := declared.byDefault
	if input, given := s.config.inputs[name]; given && s.caller == nil {
		value = input
	} else if s.caller != nil && s.call.arguments[name] != nil {
		value = s.caller.evaluate(s.call.arguments[name].Expr, s.repeat)
	}
	value = declared.complete(value)
	if !declared.sensitive {
		return value
	}
	concealed, _ := cty.Transform(value, func(_ cty.Path, v cty.Value) (cty.Value, error) { // This never fails.
		if v.Type() == cty.String && textOf(v) != "" {
			return cty.StringVal(s.source.Conceal(v.AsString())), nil
		}
		return v, nil
	})
	return concealed
}

// moduleOutputs returns the value of a module call. It has only the outputs that are wanted, where those are known,
// because another of its outputs may depend on the expression that asks.
func (s *scope) moduleOutputs(name string, wanted names) cty.Value {
	call := s.module.calls[name]
	if call == nil {
		return cty.DynamicVal
	}
	outputs := slices.Sorted(maps.Keys(wanted))
	if _, whole := wanted[""]; whole || call.count != nil || call.forEach != nil {
		outputs = slices.Sorted(maps.Keys(call.module.outputs))
	}
	return s.once("module."+name+" "+strings.Join(outputs, " "), func() cty.Value {
		keys, known := s.keysOf(call.repetition)
		if !known {
			return cty.DynamicVal
		}
		instances := map[any]cty.Value{}
		for _, key := range keys {
			child, values := s.child(tfstate.ModuleStep{Name: name, Key: key}), map[string]cty.Value{}
			for _, output := range outputs {
				values[output] = child.once("output "+output, func() cty.Value {
					return child.evaluate(child.module.outputs[output], nil)
				})
			}
			instances[key] = cty.ObjectVal(values)
		}
		return repeated(call.repetition, instances)
	})
}

// keysOf returns the keys of the instances that count or for_each gives.
func (s *scope) keysOf(r repetition) (keys []any, known bool) {
	const maxCount = 100_000
	switch {
	case r.count != nil:
		count := s.evaluate(r.count, nil)
		if !count.IsKnown() || count.IsNull() || count.Type() != cty.Number {
			return nil, false
		}
		n, _ := count.AsBigFloat().Int64()
		for i := range min(int(n), maxCount) {
			keys = append(keys, i)
		}
		return keys, true
	case r.forEach != nil:
		instances := s.instances(r.forEach)
		for key := range instances {
			keys = append(keys, key)
		}
		return keys, instances != nil
	default:
		return []any{nil}, true
	}
}
