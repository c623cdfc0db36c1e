package postgres

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

const secretSettingsField = "secretSettings"

// secretSettingsRecord is what the private state keeps about secret settings.
type secretSettingsRecord struct {
	// Keys are the settings whose stored values may have come from a Secret.
	Keys []string `json:"keys,omitempty"`
	// FromBackup has the digests of the declared values that differed from the server's after a restore of the store.
	FromBackup map[string]string `json:"fromBackup,omitempty"`
}

// secretSettings compares the secretSettings of a role or a database with the stored settings.
type secretSettings struct {
	declared map[string]provider.Secret
	// plain are the spec's other settings.
	plain            map[string]string
	stored           storedSettings
	before           secretSettingsRecord
	restored         bool
	removed, ignored fieldTest
}

func secretSettingsOf[Spec any](
	r *provider.Resource[Spec], declared map[string]provider.Secret, plain map[string]string, stored storedSettings,
) secretSettings {
	return secretSettings{
		declared: declared, plain: plain, stored: stored, before: declaredBefore(r).SecretSettings,
		restored: r.Restored, removed: r.Removed, ignored: r.Ignored,
	}
}

func roleSecrets(r *role, stored storedSettings) secretSettings {
	return secretSettingsOf(r, r.Spec.SecretSettings, r.Spec.Settings, stored)
}

func databaseSecrets(d *database, stored storedSettings) secretSettings {
	return secretSettingsOf(d, d.Spec.SecretSettings, d.Spec.Settings, stored)
}

// findKey returns the value of a setting, whatever the case of its name.
func findKey[V any](settings map[string]V, key string) (value V, found bool) {
	for other, value := range settings {
		if strings.EqualFold(key, other) {
			return value, true
		}
	}
	return value, false
}

// mayBeNewer reports whether a setting differs only because Setpoint's value is from a backup.
func (s secretSettings) mayBeNewer(key string) bool {
	declared := s.declared[key].Reveal()
	_, value, set := s.stored.find(key)
	recorded, known := s.before.FromBackup[key]
	return set && value != declared && (recorded == digest(declared) || s.restored && !known)
}

// toSet returns the declared keys whose values must be written.
func (s secretSettings) toSet() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.declared)), func(key string) bool {
		_, value, set := s.stored.find(key)
		return set && value == s.declared[key].Reveal() || s.mayBeNewer(key)
	})
}

// toReset returns the removed keys that are still set, and that neither field declares.
func (s secretSettings) toReset() []string {
	return slices.DeleteFunc(slices.Clone(s.before.Keys), func(key string) bool {
		_, _, set := s.stored.find(key)
		_, secret := findKey(s.declared, key)
		_, plain := findKey(s.plain, key)
		return !set || secret || plain || !s.removed(secretSettingsField, key)
	})
}

// remember keeps a key until it is reset, or has the value that the plain settings declare.
func (s secretSettings) remember() secretSettingsRecord {
	record := secretSettingsRecord{FromBackup: map[string]string{}}
	record.Keys = stillDeclared(slices.Collect(maps.Keys(s.declared)), s.before.Keys, func(key string) bool {
		_, value, set := s.stored.find(key)
		declared, plain := findKey(s.plain, key)
		return set && (!plain || declared != value)
	})
	for key, value := range s.declared {
		if s.mayBeNewer(key) {
			record.FromBackup[key] = digest(value.Reveal())
		}
	}
	if len(record.Keys) == 0 {
		return secretSettingsRecord{}
	}
	return record
}

// without returns the stored settings other than the secret ones. The plain settings are compared with those, so a key
// that moves from one field to the other is neither shown nor reset.
func (s secretSettings) without() storedSettings {
	keys := s.remember().Keys
	return slices.DeleteFunc(slices.Clone(s.stored), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, name) })
	})
}

// differences have no values.
func (s secretSettings) differences() (found []provider.Difference) {
	for _, key := range slices.Concat(s.toSet(), s.toReset()) {
		if !s.ignored(secretSettingsField, key) {
			found = append(found, provider.Difference{Path: fmt.Sprintf("%s[%q]", secretSettingsField, key)})
		}
	}
	return found
}

// statements returns the statements for a ROLE or a DATABASE, for the keys that wanted selects.
func (s secretSettings) statements(c config, objectType, objectName string, wanted fieldTest) ([]string, error) {
	if err := s.check(c); err != nil {
		return nil, provider.Terminal(fmt.Errorf("%s: %w", secretSettingsField, err))
	}
	prefix := "ALTER " + objectType + " " + identifier(objectName)
	var statements []string
	for _, key := range s.toReset() {
		if name, _, _ := s.stored.find(key); wanted(secretSettingsField, key) {
			statements = append(statements, prefix+" RESET "+qualified(strings.Split(name, ".")...))
		}
	}
	for _, key := range s.toSet() {
		if !wanted(secretSettingsField, key) {
			continue
		}
		clause, err := setClause(s.stored.nameOf(key), s.declared[key].Reveal())
		if err != nil {
			return nil, provider.Terminal(fmt.Errorf("%s: %q: %w", secretSettingsField, key, err))
		}
		statements = append(statements, prefix+clause)
	}
	return statements, nil
}

func (s secretSettings) check(c config) error {
	if len(s.declared) > 0 && !c.requiresTLS() && !c.isLocal() {
		return errors.New("their values are sent as text, and so only over TLS; " +
			"set the ProviderConfig's sslMode to verify-full, verify-ca or require")
	}
	seen := map[string]string{}
	maps.Copy(seen, s.plain)
	for _, key := range slices.Sorted(maps.Keys(s.declared)) {
		// Discovery shows the settings of Postgres itself.
		if !strings.Contains(key, ".") {
			return fmt.Errorf("%q is not a custom setting, whose name has a dot; declare it in settings", key)
		}
		if _, twice := findKey(seen, key); twice {
			return fmt.Errorf("%q is declared twice, here or in settings; keep one", key)
		}
		seen[key] = ""
	}
	return nil
}

// allSettingStatements returns the statements for both the settings and the secretSettings of a ROLE or a DATABASE.
func allSettingStatements[Spec any](
	c config, objectType string, r *provider.Resource[Spec], secrets secretSettings, wanted fieldTest,
) ([]string, error) {
	plain, err := settingStatements(objectType, r, secrets.plain, secrets.without(), wanted)
	if err != nil {
		return nil, err
	}
	secret, err := secrets.statements(c, objectType, r.ExternalName, wanted)
	return append(plain, secret...), err
}
