package tfstate

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// ModulePath leads from the root module to one instance of a module.
type ModulePath []ModuleStep

// ModuleStep is a module call, with a key as in Instance.
type ModuleStep struct {
	Name string
	Key  any
}

// String returns the path as the start of an address, such as `module.app["blue"].`.
func (p ModulePath) String() (prefix string) {
	for _, step := range p {
		prefix += "module." + step.Name + keyText(step.Key) + "."
	}
	return prefix
}

// WithoutKeys returns the path of the module's configuration.
func (p ModulePath) WithoutKeys() (calls ModulePath) {
	for _, step := range p {
		calls = append(calls, ModuleStep{Name: step.Name})
	}
	return calls
}

func keyText(key any) string {
	switch key := key.(type) {
	case int:
		return "[" + strconv.Itoa(key) + "]"
	case string:
		return "[" + strconv.Quote(key) + "]"
	default:
		return ""
	}
}

// Local returns the resource's address within its module, such as aws_vpc.main or data.aws_region.current.
func (r *Resource) Local() string {
	if r.Mode == Data {
		return "data." + r.Type + "." + r.Name
	}
	return r.Type + "." + r.Name
}

// Address returns the resource's address in one instance of its module.
func (r *Resource) Address() string { return r.Path.String() + r.Local() }

// Block returns the address of the resource's block, which has no keys.
func (r *Resource) Block() string { return r.Path.WithoutKeys().String() + r.Local() }

// Address returns the instance's address.
func (i *Instance) Address() string { return i.Resource.Address() + keyText(i.Key) }

// Provider names a provider block.
type Provider struct {
	Module ModulePath
	// Source is like registry.opentofu.org/hashicorp/aws.
	Source, Alias string
	// Key is set if the block has for_each.
	Key any
}

// Type returns the last part of the source, such as aws.
func (p Provider) Type() string { return path.Base(p.Source) }

// String returns the provider's address as a state has it.
func (p Provider) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%sprovider[%q].%s%s", p.Module, p.Source, p.Alias, keyText(p.Key)), ".")
}

// maxAddressBytes keeps the parser of addresses from being given a huge one.
const maxAddressBytes = 16 << 10

// parseSteps splits an address into names, each with its key.
func parseSteps(address string) (steps []ModuleStep, ok bool) {
	if address == "" || len(address) > maxAddressBytes {
		return nil, address == ""
	}
	traversal, problems := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	if problems.HasErrors() {
		return nil, false
	}
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			steps = append(steps, ModuleStep{Name: step.Name})
		case hcl.TraverseAttr:
			steps = append(steps, ModuleStep{Name: step.Name})
		case hcl.TraverseIndex:
			last := &steps[len(steps)-1]
			if step.Key.Type() == cty.String {
				last.Key = step.Key.AsString()
			} else {
				index, _ := step.Key.AsBigFloat().Int64()
				last.Key = int(index)
			}
		}
	}
	return steps, true
}

// cutModules returns the module path at the start of an address, and the steps after it.
func cutModules(steps []ModuleStep) (modules ModulePath, rest []ModuleStep) {
	for len(steps) >= 2 && steps[0].Name == "module" {
		modules, steps = append(modules, steps[1]), steps[2:]
	}
	return modules, steps
}

func parseModule(address string) (ModulePath, error) {
	steps, ok := parseSteps(address)
	modules, rest := cutModules(steps)
	if !ok || len(rest) > 0 {
		return nil, fmt.Errorf("%.200q is not the address of a module", address)
	}
	return modules, nil
}

func parseProvider(address string) (p Provider, err error) {
	steps, _ := parseSteps(address)
	if p.Module, steps = cutModules(steps); len(steps) > 0 && steps[0].Name == "provider" {
		p.Source, _ = steps[0].Key.(string)
		// Terraform 0.12 wrote provider.aws.
		if steps = steps[1:]; p.Source == "" && len(steps) > 0 {
			p.Source, steps = steps[0].Name, steps[1:]
		}
	}
	if p.Source == "" || len(steps) > 1 {
		return p, fmt.Errorf("%.200q is not the address of a provider", address)
	}
	if len(steps) == 1 {
		p.Alias, p.Key = steps[0].Name, steps[0].Key
	}
	return p, nil
}
