package deletion

import (
	"slices"

	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// remainingInNamespace returns some of the resources that would stay in a Namespace after a delete of those whose UIDs
// are in deleted. For any other kind it returns nothing.
func remainingInNamespace(tx rules.Reader, namespace *store.Record, deleted map[string]bool) []*store.Record {
	if namespace.KindName() != catalog.Namespace {
		return nil
	}
	goes := func(r *store.Record) bool { return r != nil && (r.Deleting() || deleted[r.UID()]) }
	return tx.InNamespace(namespace.Name(), references.UsersToName, func(r *store.Record) bool {
		// A connection secret goes with its resource.
		if owner := ownership.SecretOwner(tx, r); owner != nil && !goes(r) {
			r = owner
		}
		// The delete of an owner may not have reached its descendants yet.
		return !goes(r) && !slices.ContainsFunc(ownership.Lineage(tx, r), func(owner *store.Record) bool {
			return owner.Deleting() && !owner.GetComposite().GetOrphanChildren()
		})
	})
}

// AwaitedInNamespace says that deletes within a Namespace have yet to end, or returns "". It names no resource, since
// a reader of the Namespace may not be allowed to see it.
func AwaitedInNamespace(tx rules.Reader, namespace *store.Record) string {
	if len(tx.InNamespace(namespace.Name(), 1, (*store.Record).Deleting)) == 0 {
		return ""
	}
	return "waiting for the deletes in the namespace to end"
}

// NamespaceOf returns the Namespace that has the labels of r's namespace, or nil.
func NamespaceOf(tx rules.Reader, r *store.Record) *store.Record {
	if r.Namespace() == "" {
		return nil
	}
	return tx.Get(key.New(catalog.Namespace, "", r.Namespace()))
}
