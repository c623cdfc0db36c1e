package write

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Move gives the resource Live, whose key is From, the free key To.
type Move struct {
	Tx       *store.Tx
	From, To string
	Live     *store.Record
}

// Refuse returns the error that says why the move cannot be made.
func (m Move) Refuse(reason apiv1.ErrorReason, format string, args ...any) error {
	return fault.New(reason, "move %s: %s", key.Short(m.From), fmt.Sprintf(format, args...))
}

// Why is what the history says of the generations that the move starts.
func (m Move) Why() string { return "move of " + key.Located(m.From) }

// Renamed returns a copy of the resource under its new name. Its default external name stays the old one.
func (m Move) Renamed() *store.Record {
	next := m.Live.Clone()
	meta := next.Meta()
	next.FirstName = cmp.Or(next.GetFirstName(), meta.GetName())
	_, meta.Namespace, meta.Name = key.Split(m.To)
	// Until a file declares the new name, the apply of the old one would prune it.
	delete(meta.GetLabels(), manifest.SetLabel)
	return next
}

// Put stores next, the resource under its new name, with what goes by that name.
func (m Move) Put(next *store.Record) error {
	tx := m.Tx
	if err := m.takeAlong(next); err != nil {
		return err
	}
	tx.Put(next)
	if path := graph.NewCycleFinder(tx).From(m.To); path != "" {
		return m.Refuse(fault.Invalid, "its references would form a cycle: %s", path)
	}
	tx.Record(store.Event{
		Key: m.To, UID: next.UID(), Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: "Moved",
		Message: fmt.Sprintf("%s moved it from %s", tx.Actor(), key.Located(m.From)),
	})
	abroad := next.Namespace() != m.Live.Namespace()
	if !tx.KindOf(next).Data() || abroad {
		tx.Wake(next.UID(), workerv1.Lane_LANE_EDIT)
	}
	tx.WakeUsers(m.To, workerv1.Lane_LANE_BULK)
	graph.WakeHints(tx, next)
	return nil
}

// takeAlong brings what goes by the resource's name in line with next.
func (m Move) takeAlong(next *store.Record) error {
	tx := m.Tx
	if name := m.Live.GetConnectionSecret(); name != "" {
		if secret := tx.Get(graph.SecretKey(m.Live, name)).Clone(); graph.Owns(next.UID(), secret) {
			if to := graph.SecretKey(next, name); to != graph.SecretKey(m.Live, name) && tx.Get(to) != nil {
				return m.Refuse(fault.NameTaken, "its connection secret cannot follow, since %s exists already", key.Located(to))
			}
			meta := secret.Meta()
			meta.Namespace, meta.OwnerReferences = next.Namespace(), graph.OwnerReference(next)
			tx.Put(secret)
			tx.WakeUsers(secret.Key(), workerv1.Lane_LANE_BULK)
		}
	}
	if tx.KindOf(next).Data() {
		return graph.ShowStored(tx, next)
	}
	return graph.ShowPause(tx, m.Live, next)
}

// RewriteUsers makes the references to the resource use its new name. Permit judges each user.
func (m Move) RewriteUsers(permit func(user *store.Record) error) ([]*apiv1.Resource, error) {
	var rewritten []*apiv1.Resource
	_, _, name := key.Split(m.To)
	for _, user := range m.Tx.Users([]string{m.From}, store.Filter{})[m.From] {
		// A parent that renames a child gives its other children the new name too.
		if graph.Composed(m.Tx, user) && user.GetParent() != m.Live.GetParent() || user.KindName() == catalog.Pod {
			return nil, m.Refuse(fault.InUse, "it is in use by %s, whose reference to it cannot be rewritten", user.ShortName())
		}
		if err := permit(user); err != nil {
			return nil, m.Refuse(fault.PermissionDenied, "a reference to it would have to be rewritten: %v", err)
		}
		next, spellings := user.Clone(), map[string]string{}
		for _, ref := range next.GetReferences() {
			if ref.GetKey() != m.From {
				continue
			}
			kind, _, _ := strings.Cut(ref.GetSpelling(), "/")
			if i := slices.Index(next.GetNeeds(), m.From); i >= 0 {
				next.Needs[i] = m.To
			}
			ref.Key, spellings[ref.GetSpelling()] = m.To, kind+"/"+name
			if ref.GetSpelling() != "" {
				ref.Spelling = kind + "/" + name
			}
		}
		spec, err := respell(user.Declared(), spellings, name)
		if err != nil {
			return nil, err
		}
		late, err := graph.LateValues(user)
		if err != nil {
			return nil, err
		}
		next.Applied = LastApplied(user)
		m.Tx.Renew(next, m.Why())
		if err := errors.Join(graph.SetSpec(next, spec, late), graph.ShowPause(m.Tx, user, next)); err != nil {
			return nil, err
		}
		if m.Tx.KindOf(next).Data() {
			if err := graph.ShowStored(m.Tx, next); err != nil {
				return nil, err
			}
		}
		m.Tx.Put(next)
		rewritten = append(rewritten, next.GetResource())
	}
	return rewritten, nil
}

// respell replaces the spellings of references in a spec. The spelling "" stands for
// its ProviderConfig, whose new name is given.
func respell(text string, spellings map[string]string, name string) (string, error) {
	parsed, err := jsondoc.ParseObject(text)
	if err != nil {
		return "", err
	}
	spec, _ := reference.Replace(parsed, func(_ string, r reference.Reference) (any, bool) {
		r.From = cmp.Or(spellings[r.From], r.From)
		return r.Object(), true
	}).(map[string]any)
	dependencies, _ := spec["dependsOn"].([]any)
	for i, dependency := range dependencies {
		if spelling, _ := dependency.(string); spelling != "" && spellings[spelling] != "" {
			dependencies[i] = spellings[spelling]
		}
	}
	if _, isConfig := spellings[""]; isConfig {
		ref := map[string]any{}
		if given, ok := spec["providerConfigRef"].(map[string]any); ok {
			ref = given
		}
		ref["name"], spec["providerConfigRef"] = name, ref
	}
	return jsondoc.Encode(spec), nil
}
