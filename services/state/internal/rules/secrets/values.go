// Package secrets reads and writes the sealed values of a Secret. Values are sealed to the Secret's UID, and each
// key records the generation in which it last changed, so a change can be detected without unsealing it.
package secrets

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Values returns the values of a Secret, which may be nil.
func Values(k *seal.Ring, secret *store.Record) (map[string][]byte, error) {
	var values storev1.SecretValues
	if err := k.Open(secret.UID(), secret.GetSealed(), &values); err != nil {
		return nil, fmt.Errorf("read %s: %w", key.ShortWithNamespace(secret.Key()), err)
	}
	return values.GetValues(), nil
}

// SetValues seals values into a Secret, as those of its next generation. It returns the keys whose values have
// changed. The caller stores the Secret.
func SetValues(k *seal.Ring, sealKey string, secret *store.Record, values map[string][]byte) ([]string, error) {
	old, err := Values(k, secret)
	if err != nil {
		return nil, err
	}
	var changed []string
	generations := make(map[string]int64, len(values))
	for name, value := range values {
		generations[name] = secret.GetValueGenerations()[name]
		if previous, had := old[name]; !had || !bytes.Equal(previous, value) {
			changed = append(changed, name)
			generations[name] = secret.Generation() + 1
		}
	}
	for name := range old {
		if _, has := values[name]; !has {
			changed = append(changed, name)
		}
	}
	if len(changed) == 0 {
		return nil, nil
	}
	secret.ValueGenerations = generations
	for _, name := range changed {
		delete(secret.GetGeneratedValues(), name)
	}
	secret.Sealed, err = k.Seal(sealKey, secret.UID(), &storev1.SecretValues{Values: values})
	return changed, err
}

// ChangedKeys returns the keys whose values differ between two states of a Secret. Old is nil for a new one.
func ChangedKeys(old, next *store.Record) (changed []string) {
	before, after := old.GetValueGenerations(), next.GetValueGenerations()
	for _, name := range merge.Set(slices.Collect(maps.Keys(before)), nil, slices.Collect(maps.Keys(after))) {
		if before[name] != after[name] {
			changed = append(changed, name)
		}
	}
	return changed
}
