package mapping

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"
)

//go:embed *.yaml
var builtIn embed.FS

// Load returns the mappings by plugin: the built-in ones, overridden by the files. It also returns the plugin that each
// file is for.
func Load(paths []string) (mappings map[string]*Mapping, plugins []string, err error) {
	if mappings, err = loadBuiltIn(); err != nil {
		return nil, nil, err
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		var plugin string
		if err == nil {
			plugin, err = overlay(mappings, text)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("read the mapping %s: %w", path, err)
		}
		plugins = append(plugins, plugin)
	}
	return mappings, plugins, nil
}

func loadBuiltIn() (map[string]*Mapping, error) {
	mappings := map[string]*Mapping{}
	names, _ := fs.Glob(builtIn, "*.yaml") // The pattern is valid.
	for _, name := range names {
		text, err := builtIn.ReadFile(name)
		if err == nil {
			_, err = overlay(mappings, text)
		}
		if err != nil {
			return nil, fmt.Errorf("read the built-in mapping %s: %w", name, err)
		}
	}
	for _, m := range mappings {
		for name, t := range m.Types {
			if t.Lookup != nil {
				t.Lookup.BuiltIn = true
			}
			for i := range t.Expires {
				t.Expires[i].BuiltIn = true
			}
			t.BuiltIn = true
			m.Types[name] = t
		}
	}
	return mappings, nil
}

// overlay merges a file into the mapping of its plugin.
func overlay(mappings map[string]*Mapping, text []byte) (plugin string, err error) {
	var file Mapping
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	switch err := decoder.Decode(&file); {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case file.Plugin == "":
		return "", errors.New(`it must say which plugin it is for, as in "plugin: aws"`)
	case !errors.Is(decoder.Decode(&yaml.Node{}), io.EOF):
		return "", errors.New("it has more than one document; give each plugin a file of its own")
	case mappings[file.Plugin] == nil:
		mappings[file.Plugin] = &file
		return file.Plugin, nil
	}
	m := mappings[file.Plugin]
	if file.HoldsData != nil && !*file.HoldsData {
		m.clearBuiltInHoldsData()
	}
	below := *m
	below.Types = maps.Clone(m.Types)
	if err := yaml.Unmarshal(text, m); err != nil {
		return "", err
	}
	m.Overwrites = slices.Concat(below.Overwrites, file.Overwrites)
	m.DataSources = slices.Concat(below.DataSources, file.DataSources)
	m.Masked = slices.Concat(below.Masked, file.Masked)
	m.Shown = slices.Concat(below.Shown, file.Shown)
	for name, t := range file.Types {
		m.Types[name] = t.withSafeguardsOf(below.Types[name])
	}
	return file.Plugin, nil
}

// clearBuiltInHoldsData removes holdsData from the built-in entries, so that a file's top-level "holdsData: false"
// applies to them.
func (m *Mapping) clearBuiltInHoldsData() {
	for name, t := range m.Types {
		if t.BuiltIn && t.KnownToHoldData() {
			t.HoldsData = nil
			m.Types[name] = t
		}
	}
}

// withSafeguardsOf returns t with the safeguards of the entry that it replaces, unless t sets them itself.
func (t Type) withSafeguardsOf(replaced Type) Type {
	if t.HoldsData == nil && replaced.KnownToHoldData() {
		t.HoldsData = replaced.HoldsData
	}
	if t.Lookup == nil && t.RefusesDuplicates == nil {
		t.Lookup = replaced.Lookup
	}
	t.RefusesDuplicates = cmp.Or(t.RefusesDuplicates, replaced.RefusesDuplicates)
	t.Masked = slices.Concat(replaced.Masked, t.Masked)
	t.Shown = slices.Concat(replaced.Shown, t.Shown)
	t.Trims = slices.Concat(replaced.Trims, t.Trims)
	if t.Expires == nil {
		t.Expires = replaced.Expires
	} else {
		t.Expires = append(t.Expires, replaced.Expires...)
	}
	if t.Content.Attribute == "" && t.Content.Fingerprint == "" {
		t.Content = replaced.Content
	}
	if t.Advances == nil {
		t.Advances = replaced.Advances
	}
	if t.UpdateNeeds == nil {
		t.UpdateNeeds = replaced.UpdateNeeds
	}
	return t
}

// KnownToHoldData reports whether the entry sets holdsData to true explicitly, rather than by default.
func (t Type) KnownToHoldData() bool { return t.HoldsData != nil && *t.HoldsData }
