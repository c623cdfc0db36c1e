package providertest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// parsedCase is a parsed Case.
type parsedCase struct {
	id           string
	kind         *kind
	externalName string
	// specs may hold references.
	specs
	data      *Data
	dependsOn []string
	// needs lists the cases that must exist first, in dependency order.
	needs []*parsedCase
}

// specs are the forProvider values of a case. Those that the case does not have are nil.
type specs struct{ spec, changed, trims, fits, refused map[string]any }

// variant is one of the specs other than the first.
type variant struct {
	name string
	spec *map[string]any
}

func (s *specs) variants() []variant {
	return []variant{{"changed", &s.changed}, {"trimming", &s.trims}, {"fitting", &s.fits}, {"refused", &s.refused}}
}

func readCases(cases []Case, d *description) ([]*parsedCase, error) {
	if len(cases) == 0 {
		return nil, errors.New("there is no case to run; give at least one resource")
	}
	var subjects []*parsedCase
	byID := map[string]*parsedCase{}
	for _, c := range cases {
		id := strings.TrimSuffix(strings.ToLower(c.Kind)+"/"+c.Name, "/")
		s, err := readCase(id, c, d)
		if err == nil && byID[id] != nil {
			err = errors.New("another case has its kind and name; rename one")
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", id, err)
		}
		subjects = append(subjects, s)
		byID[id] = s
	}
	for _, s := range subjects {
		if err := s.addDependencies(s, byID, nil); err != nil {
			return nil, fmt.Errorf("read %s: %w", s.id, err)
		}
	}
	return subjects, nil
}

func readCase(id string, c Case, d *description) (*parsedCase, error) {
	k, err := d.kind(c.APIVersion, c.Kind)
	if err != nil {
		return nil, err
	}
	if c.ExternalName != "" && !k.byName() {
		return nil, errors.New("the target chooses the ids of this kind, so it can have no external name")
	}
	s := &parsedCase{id: id, kind: k, externalName: c.ExternalName, data: c.Data, dependsOn: slices.Clone(c.DependsOn)}
	if s.spec, err = jsondoc.ParseObject(cmp.Or(c.ForProvider, "{}")); err != nil {
		return nil, fmt.Errorf("its forProvider: %w", err)
	}
	texts := map[*map[string]any]string{&s.changed: c.Changed, &s.refused: c.Refused}
	if d := c.Data; d != nil {
		if d.Store == nil || d.Count == nil || d.Trims == "" || d.Fits == "" {
			return nil, errors.New("its Data needs Store, Count, Trims and Fits")
		}
		texts[&s.trims], texts[&s.fits] = d.Trims, d.Fits
	}
	all := []any{s.spec}
	for _, v := range s.variants() {
		if texts[v.spec] == "" {
			continue
		}
		if *v.spec, err = jsondoc.ParseObject(texts[v.spec]); err != nil {
			return nil, fmt.Errorf("its %s forProvider: %w", v.name, err)
		}
		for _, field := range k.forProvider.identity {
			if jsondoc.Encode(s.spec[field]) != jsondoc.Encode((*v.spec)[field]) {
				return nil, fmt.Errorf("its change is to %s, which says where the external resource is; "+
					"change another field", field)
			}
		}
		all = append(all, *v.spec)
	}
	_, err = resolve(all, func(from, _ string) (any, error) {
		s.dependsOn = append(s.dependsOn, from)
		return nil, nil
	})
	return s, err
}

// addDependencies adds the dependencies of the case named by of to s.needs, recursively.
func (s *parsedCase) addDependencies(of *parsedCase, byID map[string]*parsedCase, trail []string) error {
	if slices.Contains(trail, of.id) {
		return fmt.Errorf("its references form a cycle: %s", strings.Join(append(trail, of.id), " -> "))
	}
	for _, id := range of.dependsOn {
		need := byID[id]
		if need == nil {
			return fmt.Errorf("%s refers to %s, which is none of %s", of.id, id,
				strings.Join(slices.Sorted(maps.Keys(byID)), ", "))
		}
		if slices.Contains(s.needs, need) {
			continue
		}
		if err := s.addDependencies(need, byID, append(trail, of.id)); err != nil {
			return err
		}
		s.needs = append(s.needs, need)
	}
	return nil
}

// resolve returns a copy of v in which each reference is replaced by the result of lookup.
func resolve(v any, lookup func(from, path string) (any, error)) (_ any, err error) {
	switch v := v.(type) {
	case []any:
		list := make([]any, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			list[i], err = resolve(v[i], lookup)
		}
		return list, err
	case map[string]any:
		if _, isReference := v["$from"]; isReference {
			from, _ := v["$from"].(string)
			path, _ := v["path"].(string)
			if from == "" || path == "" || len(v) != 2 {
				return nil, errors.New(`a reference must be like {"$from": "role/app", "path": "status.atProvider.name"}`)
			}
			return lookup(from, path)
		}
		object := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if object[key], err = resolve(v[key], lookup); err != nil {
				return nil, err
			}
		}
		return object, nil
	default:
		return v, nil
	}
}

// compareSpecs returns the paths that only before declares, and the paths at which after has a different secret.
func compareSpecs(path string, before, after any, secrets []string) (removed, rotated []string) {
	add := func(moreRemoved, moreRotated []string) {
		removed = append(removed, moreRemoved...)
		rotated = append(rotated, moreRotated...)
	}
	switch after := after.(type) {
	case map[string]any:
		before, _ := before.(map[string]any)
		for key, member := range before {
			if _, kept := after[key]; !kept {
				// As in an apply, the paths of the fields inside it are listed too.
				inside, _ := compareSpecs(fieldpath.Key(path, key), member, map[string]any{}, nil)
				add(append(inside, fieldpath.Key(path, key)), nil)
			}
		}
		for key, member := range after {
			add(compareSpecs(fieldpath.Key(path, key), before[key], member, secrets))
		}
	case []any:
		before, _ := before.([]any)
		before = append(slices.Clone(before), make([]any, len(after))...)
		for i, element := range after {
			// A list is replaced whole, so nothing within it counts as removed.
			_, changedSecrets := compareSpecs(fieldpath.Index(path, i), before[i], element, secrets)
			add(nil, changedSecrets)
		}
	case string:
		if before != after && slices.Contains(secrets, after) {
			rotated = []string{path}
		}
	}
	slices.Sort(removed)
	slices.Sort(rotated)
	return removed, rotated
}
