package composite

import (
	"cmp"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// renameChildren moves each child that an answer declares under a new name with the same kind, ProviderConfig and
// external resource. Such a child would otherwise be deleted and created again. It returns a map from the new keys
// to the old ones.
func renameChildren(w *write.Writer, parent *store.Record, children []child) (map[string]string, error) {
	declared := map[string]bool{}
	var added []*admission.Manifest
	for _, c := range children {
		if c.manifest == nil {
			continue
		}
		declared[c.key] = true
		if c.manifest.Kind.Managed() && w.Get(c.key) == nil {
			added = append(added, c.manifest)
		}
	}
	if len(added) == 0 {
		return nil, nil
	}
	// Children that the answer only keeps are candidates too. The answer may keep one until its successor is Ready,
	// and that would never happen while both name the same external resource.
	former := map[externalID][]string{}
	for _, r := range ownership.Children(w, parent) {
		if !declared[r.Key()] && r.HasExternal() && !r.Deleting() && len(ownership.Children(w, r)) == 0 {
			id := externalIDOf(w.KindOf(r), r)
			former[id] = append(former[id], r.UID())
		}
	}
	renamed := map[string]string{}
	// Repeat until nothing moves. Renaming a child rewrites the references of the children inside it, which may then
	// match too.
	for moved := len(former) > 0; moved; {
		moved = false
		for _, m := range added {
			wanted := &store.Record{Resource: m.Resource(), References: m.References}
			id := externalIDOf(m.Kind, wanted)
			i := slices.IndexFunc(former[id], func(uid string) bool {
				return location(m.Kind, w.ByUID(uid)) == location(m.Kind, wanted)
			})
			if i < 0 || id.name == "" || w.Get(m.Key) != nil {
				continue
			}
			old := w.ByUID(former[id][i])
			if err := rename(w, old, m.Key); err != nil {
				return nil, err
			}
			renamed[m.Key] = old.Key()
			former[id] = slices.Delete(former[id], i, i+1)
			moved = true
		}
	}
	return renamed, nil
}

// externalID names an external resource as a manifest does.
type externalID struct{ kind, config, name string }

func externalIDOf(kind *catalog.Kind, r *store.Record) externalID {
	config := cmp.Or(r.Reference("").GetPreferredKey(), r.ConfigKey())
	return externalID{kind.Name, config, cmp.Or(spelling.NameInSpec(r.Declared()), binding.ExternalName(kind, r))}
}

// location returns, as JSON, the fields that say where an external resource is, such as a Schema's database.
func location(kind *catalog.Kind, r *store.Record) string {
	_, forProvider, _ := catalog.ParseSpec(r.Declared()) // It has passed its schema.
	located := map[string]any{}
	for _, name := range kind.IdentityFields() {
		located[name] = forProvider[name]
		if located[name] == nil {
			located[name] = kind.ForProvider().Member(name).Default()
		}
	}
	return jsondoc.Encode(reference.Replace(located, func(_ string, ref reference.Reference) (any, bool) {
		if stored := r.Reference(ref.Spelling()); stored.GetSelector() == nil {
			ref.From, ref.Namespace = stored.GetKey(), ""
		}
		return ref.Object(), true
	}))
}

func rename(w *write.Writer, child *store.Record, to string) error {
	move := write.Move{Writer: w, Live: child, To: to, Origin: admission.Rendered}
	if _, err := move.RewriteUsers(); err != nil {
		return err
	}
	parent := ownership.Parent(w, child).Clone()
	delete(parent.GetComposite().GetChildren(), child.Key())
	parent.Composite.Children[to] = child.UID()
	w.UpdateStatus(parent)
	return move.Finish(move.Renamed())
}
