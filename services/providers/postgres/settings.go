package postgres

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// storedSettings are the "name=value" entries of a role or a database.
type storedSettings []string

// find returns a setting with its name as the server spells it. Names are not case-sensitive.
func (s storedSettings) find(key string) (name, value string, found bool) {
	for _, entry := range s {
		name, value, _ = strings.Cut(entry, "=")
		if strings.EqualFold(name, key) {
			return name, value, true
		}
	}
	return "", "", false
}

// nameOf returns the name under which to write a setting.
func (s storedSettings) nameOf(key string) string {
	if name, _, found := s.find(key); found {
		return name
	}
	return strings.ToLower(key)
}

// managed returns the settings that are declared or have yet to be reset. Names and equivalent values are spelled
// as in the spec, so that they can be compared as text.
func (s storedSettings) managed(declared map[string]string, before []string, removed fieldTest) map[string]string {
	shown := map[string]string{}
	for key, desired := range declared {
		if _, value, found := s.find(key); found && sameSetting(key, desired, value) {
			shown[key] = desired
		} else if found {
			shown[key] = value
		}
	}
	for _, key := range s.leftOver(declared, before, removed) {
		_, shown[key], _ = s.find(key)
	}
	return shown
}

// leftOver returns the removed keys that are still set. Removed alone is not enough: once the whole map is removed,
// it is true of every key, including those that other people set.
func (s storedSettings) leftOver(declared map[string]string, before []string, removed fieldTest) []string {
	now := slices.Collect(maps.Keys(declared))
	return slices.DeleteFunc(slices.Clone(before), func(key string) bool {
		_, _, set := s.find(key)
		return !set || !removed("settings", key) ||
			slices.ContainsFunc(now, func(other string) bool { return strings.EqualFold(key, other) })
	})
}

// remember returns the keys to keep in private state.
func (s storedSettings) remember(declared map[string]string, before []string) []string {
	return stillDeclared(slices.Collect(maps.Keys(declared)), before, func(key string) bool {
		_, _, set := s.find(key)
		return set
	})
}

// public returns the settings of Postgres itself. It leaves out custom settings, whose names have a dot, because
// applications keep secrets in them.
func (s storedSettings) public() map[string]string {
	shown := map[string]string{}
	for _, entry := range s {
		if name, value, _ := strings.Cut(entry, "="); !strings.Contains(name, ".") {
			shown[name] = value
		}
	}
	return shown
}

// settingStatements returns the statements that bring the settings of a ROLE or a DATABASE in line with the
// declared ones, for the keys that wanted selects.
func settingStatements[Spec any](
	objectType string, r *provider.Resource[Spec], declared map[string]string, current storedSettings, wanted fieldTest,
) ([]string, error) {
	prefix := "ALTER " + objectType + " " + identifier(r.ExternalName)
	var statements []string
	for _, key := range current.leftOver(declared, declaredBefore(r).Settings, r.Removed) {
		if name, _, _ := current.find(key); wanted("settings", key) {
			statements = append(statements, prefix+" RESET "+qualified(strings.Split(name, ".")...))
		}
	}
	spellings := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		if other, twice := spellings[strings.ToLower(key)]; twice {
			return nil, provider.Terminal(fmt.Errorf("settings: %q and %q are the same setting; keep one", other, key))
		}
		spellings[strings.ToLower(key)] = key
		if !wanted("settings", key) {
			continue
		}
		clause, err := setClause(current.nameOf(key), declared[key])
		if err != nil {
			return nil, provider.Terminal(fmt.Errorf("settings: %q: %w", key, err))
		}
		statements = append(statements, prefix+clause)
	}
	return statements, nil
}

func setClause(name, value string) (string, error) {
	parts := strings.Split(name, ".")
	for _, part := range parts {
		if err := checkName(part); err != nil {
			return "", err
		}
	}
	if strings.ContainsRune(value, 0) {
		return "", errors.New("the value has a NUL character, which Postgres does not accept; choose another")
	}
	items, ok := settingItems(name, value)
	if !ok {
		return "", errors.New(
			`the value is not a list of names; separate them with commas, and put odd ones in double quotes: "$user", public`)
	}
	for i, item := range items {
		items[i] = literal(item)
	}
	return " SET " + qualified(parts...) + " TO " + strings.Join(items, ", "), nil
}

func sameSetting(name, a, b string) bool {
	first, ok := settingItems(name, a)
	second, _ := settingItems(name, b)
	return a == b || ok && slices.Equal(first, second)
}

var listItem = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")*)"|([^\s",][^\s,]*))\s*(,|$)`)

// settingItems splits a value, written as in postgresql.conf, into the arguments of
// SET. Postgres quotes each argument of a few list settings, so that 'a, b' would
// become one name. No catalog that a plain login can read says which those are.
func settingItems(name, value string) (items []string, ok bool) {
	fold := false
	switch strings.ToLower(name) {
	case "search_path", "temp_tablespaces":
		fold = true
	case "local_preload_libraries", "session_preload_libraries":
	default:
		return []string{value}, true
	}
	if strings.TrimSpace(value) == "" {
		return []string{""}, true
	}
	for {
		match := listItem.FindStringSubmatch(value)
		if match == nil {
			return nil, false
		}
		quoted, bare, comma := match[1], match[2], match[3]
		if fold {
			bare = strings.Map(lowerASCII, bare)
		}
		items = append(items, strings.ReplaceAll(quoted, `""`, `"`)+bare)
		value = value[len(match[0]):]
		if comma == "" {
			return items, true
		}
	}
}

// lowerASCII folds case as Postgres does in a name without quotes.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r - 'A' + 'a'
	}
	return r
}
