// Package tfconfig reads a Terraform configuration, and evaluates its blocks as far as a state allows.
//
// It does not plan, and does not check the configuration. An expression that it cannot evaluate is unknown, and the
// importer then takes the value from the state.
package tfconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclparse"
	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
)

// maxModuleDepth stops a module that calls itself.
const maxModuleDepth = 32

// Config is a root module, with the modules that it calls.
type Config struct {
	// Notes says what was not read.
	Notes []string

	dir  string
	root *module
	// inputs has the values of the root module's variables that were given from outside.
	inputs map[string]cty.Value
}

type module struct {
	// dir is relative to the root module.
	dir             string
	variables       map[string]*variable
	locals, outputs map[string]hcl.Expression
	calls           map[string]*moduleCall
	// resources is keyed by the address within the module.
	resources map[string]*Block
	providers []*providerBlock
	// providerTypes maps the local names of providers to the last parts of their sources.
	providerTypes map[string]string
}

type moduleCall struct {
	repetition
	source    string
	arguments hcl.Attributes
	module    *module
}

type providerBlock struct {
	*Block
	name, alias string
}

type loader struct {
	*Config
	parser *hclparse.Parser
	// fetched has the folders of the modules that init has fetched, by the names of their calls, joined with dots.
	fetched map[string]string
}

// Load reads the root module in a folder, the modules that it calls, and the values of its variables.
func Load(dir string, given Variables) (*Config, error) {
	l := loader{Config: &Config{dir: dir}, parser: hclparse.NewParser(), fetched: map[string]string{}}
	var manifest struct{ Modules []struct{ Key, Dir string } }
	manifestPath := filepath.Join(dir, ".terraform", "modules", "modules.json")
	text, err := os.ReadFile(manifestPath)
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s: %w", manifestPath, err)
	}
	for _, m := range manifest.Modules {
		l.fetched[m.Key] = m.Dir
	}
	if l.root, err = l.module(".", nil); err != nil {
		return nil, err
	}
	return l.Config, l.readInputs(given)
}

// resolve returns the path of a file that the configuration names relative to its root.
func (c *Config) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.dir, name)
}

func (l *loader) module(dir string, calls []string) (*module, error) {
	m := &module{
		dir: dir, variables: map[string]*variable{}, locals: map[string]hcl.Expression{},
		outputs: map[string]hcl.Expression{}, calls: map[string]*moduleCall{}, resources: map[string]*Block{},
		providerTypes: map[string]string{},
	}
	files, err := l.files(l.resolve(dir))
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		body, err := l.parse(file)
		if err != nil {
			return nil, err
		}
		if problems := m.add(body); problems.HasErrors() {
			return nil, problems
		}
	}
	for name, call := range m.calls {
		inner := append(slices.Clip(calls), name)
		at, fetched := l.fetched[strings.Join(inner, ".")]
		switch local := strings.HasPrefix(call.source, "./") || strings.HasPrefix(call.source, "../"); {
		case len(inner) > maxModuleDepth:
			return nil, fmt.Errorf("the module %s is nested more than %d deep", name, maxModuleDepth)
		case local:
			at = path.Join(dir, call.source)
		case !fetched:
			return nil, fmt.Errorf("the module %s has not been fetched; run `tofu init` or `terraform init` in %s",
				strings.Join(inner, "."), l.dir)
		}
		if call.module, err = l.module(at, inner); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// files returns the files of the module in a folder. As in OpenTofu, a .tofu file replaces the .tf file of its name.
func (l *loader) files(dir string) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name, isJSON := strings.CutSuffix(entry.Name(), ".json")
		extension := path.Ext(name)
		base := strings.TrimSuffix(name, extension)
		replaced := extension == ".tf" && slices.ContainsFunc(entries, func(other os.DirEntry) bool {
			return other.Name() == base+".tofu" && !isJSON || other.Name() == base+".tofu.json" && isJSON
		})
		file := filepath.Join(dir, entry.Name())
		switch {
		case entry.IsDir() || extension != ".tf" && extension != ".tofu" || strings.HasPrefix(name, ".") || replaced:
		case base == "override" || strings.HasSuffix(base, "_override"):
			l.Notes = append(l.Notes, file+": override files are not read, so what only this one sets is not declared")
		default:
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no .tf file", dir)
	}
	return files, nil
}

func (l *loader) parse(file string) (hcl.Body, error) {
	parse := l.parser.ParseHCLFile
	if strings.HasSuffix(file, ".json") {
		parse = l.parser.ParseJSONFile
	}
	parsed, problems := parse(file)
	if problems.HasErrors() {
		return nil, problems
	}
	return parsed.Body, nil
}

var moduleSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "terraform"},
	{Type: "locals"},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "output", LabelNames: []string{"name"}},
	{Type: "module", LabelNames: []string{"name"}},
	{Type: "provider", LabelNames: []string{"name"}},
	{Type: "resource", LabelNames: []string{"type", "name"}},
	{Type: "data", LabelNames: []string{"type", "name"}},
}}

// add adds the blocks of one file.
func (m *module) add(body hcl.Body) hcl.Diagnostics {
	content, _, problems := body.PartialContent(moduleSchema)
	for _, b := range content.Blocks {
		switch b.Type {
		case "terraform":
			m.addRequiredProviders(b.Body)
		case "locals":
			attributes, _ := b.Body.JustAttributes()
			for name, attribute := range attributes {
				m.locals[name] = attribute.Expr
			}
		case "variable":
			m.variables[b.Labels[0]] = readVariable(b.Body)
		case "output":
			m.outputs[b.Labels[0]] = take(b.Body, "value").expression("value")
		case "module":
			meta := take(b.Body, "source", "version", "count", "for_each", "providers", "depends_on")
			call := &moduleCall{repetition: meta.repetition(), source: meta.text("source")}
			call.arguments, _ = meta.rest.JustAttributes()
			m.calls[b.Labels[0]] = call
		case "provider":
			meta := take(b.Body, "alias", "version", "for_each")
			m.providers = append(m.providers, &providerBlock{
				Block: &Block{repetition: meta.repetition(), body: meta.rest}, name: b.Labels[0], alias: meta.text("alias"),
			})
		default:
			r := tfstate.Resource{Mode: b.Type, Type: b.Labels[0], Name: b.Labels[1]}
			m.resources[r.Local()] = readResource(b.Body)
		}
	}
	return problems
}

func (m *module) addRequiredProviders(body hcl.Body) {
	for _, required := range blocks(body, "required_providers") {
		attributes, _ := required.Body.JustAttributes()
		for name, attribute := range attributes {
			pairs, _ := hcl.ExprMap(attribute.Expr)
			for _, pair := range pairs {
				if constantText(pair.Key) == "source" {
					m.providerTypes[name] = path.Base(constantText(pair.Value))
				}
			}
		}
	}
}

// at returns the module at a path, or nil.
func (m *module) at(modules tfstate.ModulePath) *module {
	for _, step := range modules {
		call := m.calls[step.Name]
		if call == nil {
			return nil
		}
		m = call.module
	}
	return m
}

// Resource returns the block of a resource in a state, or nil if the configuration has none. The Config may be nil.
func (c *Config) Resource(r *tfstate.Resource) *Block {
	if c == nil || c.root.at(r.Path) == nil {
		return nil
	}
	return c.root.at(r.Path).resources[r.Local()]
}

// Provider is like Resource, for a provider block.
func (c *Config) Provider(p tfstate.Provider) *Block {
	if c == nil || c.root.at(p.Module) == nil {
		return nil
	}
	m := c.root.at(p.Module)
	for _, block := range m.providers {
		providerType, required := m.providerTypes[block.name]
		if block.alias == p.Alias && (providerType == p.Type() || !required && block.name == p.Type()) {
			return block.Block
		}
	}
	return nil
}
