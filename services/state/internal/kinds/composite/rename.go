package composite

import (
	"slices"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// renameChildren moves each child that an answer declares under a new name, with the same
// kind, ProviderConfig and external resource. It would otherwise be deleted and created.
// It returns the old keys by the new ones.
func renameChildren(tx *store.Tx, parent *store.Record, children []child) (map[string]string, error) {
	declared := map[string]bool{}
	var fresh []*admission.Manifest
	for _, c := range children {
		if c.manifest == nil {
			continue
		}
		if declared[c.key] = true; c.manifest.Kind.Managed() && tx.Get(c.key) == nil {
			fresh = append(fresh, c.manifest)
		}
	}
	if len(fresh) == 0 {
		return nil, nil
	}
	// A former child may be kept by the answer until its successor is Ready, which that never would be.
	former := map[externalID][]string{}
	for _, r := range graph.Children(tx, parent) {
		if !declared[r.Key()] && r.HasExternal() && !r.Deleting() && len(graph.Children(tx, r)) == 0 {
			id := externalIDOf(tx.KindOf(r), r)
			former[id] = append(former[id], r.UID())
		}
	}
	renamed := map[string]string{}
	// One move may show that another child, which lies inside the moved one, stays where it is.
	for moved := len(former) > 0; moved; {
		moved = false
		for _, m := range fresh {
			wanted := &store.Record{Resource: m.Resource(), References: m.References}
			id := externalIDOf(m.Kind, wanted)
			i := slices.IndexFunc(former[id], func(uid string) bool { return place(m.Kind, tx.ByUID(uid)) == place(m.Kind, wanted) })
			if i < 0 || id.name == "" || tx.Get(m.Key) != nil {
				continue
			}
			old := tx.ByUID(former[id][i])
			if err := rename(tx, old, m.Key); err != nil {
				return nil, err
			}
			renamed[m.Key] = old.Key()
			former[id], moved = slices.Delete(former[id], i, i+1), true
		}
	}
	return renamed, nil
}

// externalID names an external resource as a manifest does.
type externalID struct{ kind, config, name string }

func externalIDOf(kind *catalog.Kind, r *store.Record) externalID {
	return externalID{kind.Name, r.ConfigKey(), graph.ExternalName(kind, r)}
}

// place spells the fields that say where an external resource is, such as a Schema's database.
func place(kind *catalog.Kind, r *store.Record) string {
	_, forProvider, _ := catalog.ParseSpec(r.Declared()) // It has passed its schema.
	fields := map[string]any{}
	for _, name := range kind.IdentityFields() {
		if fields[name] = forProvider[name]; fields[name] == nil {
			fields[name] = kind.ForProvider().Member(name).Default()
		}
	}
	return jsondoc.Encode(reference.Replace(fields, func(_ string, ref reference.Reference) (any, bool) {
		ref.From = r.Referent(ref.From)
		return ref.Object(), true
	}))
}

func rename(tx *store.Tx, child *store.Record, to string) error {
	move := write.Move{Tx: tx, From: child.Key(), To: to, Live: child}
	if _, err := move.RewriteUsers(func(*store.Record) error { return nil }); err != nil {
		return err
	}
	parent := graph.Parent(tx, child).Clone()
	delete(parent.GetFamily().GetChildren(), move.From)
	parent.Family.Children[to] = child.UID()
	tx.Put(parent)
	return move.Put(move.Renamed())
}
