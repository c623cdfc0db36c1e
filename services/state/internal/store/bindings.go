package store

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Owner returns the UID of the resource that is bound to an external resource, or "".
func (tx *Tx) Owner(identity string) string {
	return tx.owners.fetch(tx, identity, func(ids []string) Needs { return Needs{Identities: ids} })
}

// SetOwner binds an external resource to the resource with a UID. An empty UID removes the binding.
func (tx *Tx) SetOwner(identity, uid string) { tx.owners.set(tx, identity, uid) }

// OwnersUnder returns the UIDs of the resources that are bound to an identity that starts with prefix.
func (tx *Tx) OwnersUnder(prefix string) []string {
	var owners []string
	tx.query(func(rows pgx.Rows) error {
		var identity, owner string
		err := rows.Scan(&identity, &owner)
		if _, changed := tx.owners.changed[identity]; !changed {
			owners = append(owners, owner)
		}
		return err
	}, `SELECT identity, owner::text FROM bindings WHERE identity >= $1 AND identity < $2`, prefix, pg.EndOf(prefix))
	for identity, owner := range tx.owners.changed {
		if owner != "" && strings.HasPrefix(identity, prefix) {
			owners = append(owners, owner)
		}
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}

func (f *flush) bindings() {
	var freed, identities, owners []string
	for identity, owner := range f.owners.changed {
		if f.owners.stored[identity] != "" {
			freed = append(freed, identity)
		}
		if owner != "" {
			identities = append(identities, identity)
			owners = append(owners, owner)
		}
	}
	f.exec(len(freed), `DELETE FROM bindings WHERE identity = ANY($1)`, freed)
	f.exec(len(identities), `INSERT INTO bindings (identity, owner) SELECT unnest($1::text[]), unnest($2::text[]::uuid[])`,
		identities, owners)
}
