package graph

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// NewRecord returns an empty resource of a kind, with a UID of its own.
func NewRecord(tx *store.Tx, kind *catalog.Kind, namespace, name string) *store.Record {
	return &store.Record{Resource: &apiv1.Resource{
		ApiVersion: kind.APIVersion(),
		Kind:       kind.Title(),
		Metadata: &apiv1.Metadata{
			// UIDs that rise with time keep new rows together in their indexes.
			Namespace: namespace, Name: name, Uid: uuid.Must(uuid.NewV7()).String(), CreationTimestamp: timestamppb.New(tx.Now()),
		},
	}}
}

// ShowStored gives a data resource, which has yet to be Put, its status.
func ShowStored(tx *store.Tx, r *store.Record) error {
	s, err := status.Parse(r.Status())
	if err != nil {
		return err
	}
	s.Keys = slices.Sorted(maps.Keys(r.GetValueGenerations()))
	if !r.Deleting() {
		s.Remove(status.Synced)
		s.Set(status.Condition{
			Type: status.Ready, Status: status.True, Reason: status.Available,
			ObservedGeneration: r.Generation(),
		}, tx.Now())
	}
	r.Resource.Status = s.String()
	return nil
}

// Values returns the values of a Secret, which may be nil.
func Values(k *seal.Ring, secret *store.Record) (map[string][]byte, error) {
	var values storev1.SecretValues
	if err := k.Open(secret.UID(), secret.GetSealed(), &values); err != nil {
		return nil, fmt.Errorf("read %s: %w", key.Located(secret.Key()), err)
	}
	return values.GetValues(), nil
}

// SetValues seals values into a Secret that has yet to be Put, as those of its
// next generation. It returns the keys whose values that changes.
func SetValues(tx *store.Tx, k *seal.Ring, secret *store.Record, values map[string][]byte) ([]string, error) {
	old, err := Values(k, secret)
	if err != nil {
		return nil, err
	}
	var changed []string
	generations := make(map[string]int64, len(values))
	for name, value := range values {
		generations[name] = secret.GetValueGenerations()[name]
		if was, had := old[name]; !had || !bytes.Equal(was, value) {
			changed, generations[name] = append(changed, name), secret.Generation()+1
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
	secret.Sealed, err = k.Seal(tx.SealKey(), secret.UID(), &storev1.SecretValues{Values: values})
	return changed, err
}

// Rotation is a change of some of a Secret's values.
type Rotation struct {
	Keys  []string
	Cause *consent.Cause
}

// Rotate gives a new generation to each managed resource that has been sent one
// of the changed values, which holds a wait until the new value is live. Changed
// is by the key of the Secret.
func Rotate(tx *store.Tx, changed map[string]Rotation) error {
	secrets := slices.Sorted(maps.Keys(changed))
	users := tx.Users(secrets, store.Filter{Live: true})
	for _, secret := range secrets {
		renewal := NewValue(tx, tx.Get(secret))
		for _, user := range users[secret] {
			user = tx.ByUID(user.UID())
			if !user.Bound() {
				continue
			}
			_, forProvider, err := catalog.ParseSpec(user.GetResource().GetSpec())
			if err != nil {
				return err
			}
			var fields []string
			for field, value := range forProvider {
				reference.Replace(value, func(_ string, r reference.Reference) (any, bool) {
					if user.Referent(r.From) == secret && slices.Contains(changed[secret].Keys, r.Key) {
						fields = append(fields, field)
					}
					return nil, false
				})
			}
			if len(fields) == 0 {
				continue
			}
			err = renewal.Renew(user, func(next *store.Record) {
				consent.NoteFields(next, merge.Set(fields, nil, nil), consent.ToUser(changed[secret].Cause, secret, next))
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
