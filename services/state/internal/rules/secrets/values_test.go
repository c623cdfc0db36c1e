package secrets_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
)

func TestSetValues(t *testing.T) {
	for _, c := range []struct {
		name                 string
		values               map[string][]byte
		changed, generations string
	}{
		{"the same value changes nothing", map[string][]byte{"password": []byte("hunter2")}, "[]", "map[password:1]"},
		{"a new value gets the next generation", map[string][]byte{"password": []byte("new")},
			"[password]", "map[password:2]"},
		{"an added key leaves the others alone", map[string][]byte{"password": []byte("hunter2"), "user": {}},
			"[user]", "map[password:1 user:2]"},
		{"a removed key is a change", nil, "[password]", "map[]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Secret("secret/s", "hunter2"))
			old := s.Record("secret/s")
			next := old.Clone()
			changed, err := secrets.SetValues(s.Keys, s.Tx.SealKey(), next, c.values)
			statetest.Must(t, err)
			statetest.Equal(t, "the changed keys", fmt.Sprint(changed), c.changed)
			statetest.Equal(t, "the changed keys, by generation", fmt.Sprint(secrets.ChangedKeys(old, next)), c.changed)
			statetest.Equal(t, "the generations", fmt.Sprint(next.GetValueGenerations()), c.generations)

			values, err := secrets.Values(s.Keys, next)
			statetest.Must(t, err)
			statetest.Equal(t, "the values", fmt.Sprint(values), fmt.Sprint(c.values))
			statetest.Equal(t, "the record has a plain value", strings.Contains(next.String(), "hunter2"), false)
		})
	}
}

func TestSealedValuesOpenOnlyInTheirOwnSecret(t *testing.T) {
	s := statetest.New(t, statetest.Secret("secret/mine", "a"), statetest.Secret("secret/theirs", "b"))
	mine := s.Record("secret/mine").Clone()
	mine.Sealed = s.Record("secret/theirs").GetSealed()
	_, err := secrets.Values(s.Keys, mine)
	statetest.ExpectError(t, err, "read secret/mine")
}
