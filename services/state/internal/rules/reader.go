// Package rules holds, in its subpackages, the rules that involve several resources: which resource owns or uses
// which, what may be deleted, and what needs consent.
//
// A rule is a plain function. It reads through a Reader, may fill in a copy of a record that its caller gives it,
// and stores nothing. Package write acts on what the rules decide.
package rules

import (
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Reader is the read-only part of a store transaction. If a read fails, it returns nothing and the whole
// transaction fails, so a rule needs no error handling for it.
type Reader interface {
	Now() time.Time
	Kinds() *catalog.Catalog
	KindOf(r *store.Record) *catalog.Kind
	KindsInUse() []string
	Freezes() []*apiv1.Freeze

	// Load reads rows ahead in one round trip. The other methods read missing rows one at a time.
	Load(needs store.Needs)
	Get(key string) *store.Record
	ByUID(uid string) *store.Record
	Stored(key string) *store.Record
	OfKind(kind string, filter store.Filter) []*store.Record
	WithPrefix(prefix string, filter store.Filter) []*store.Record
	WithLabel(prefix, label string, values []string, filter store.Filter) []*store.Record
	InNamespace(namespace string, limit int, matches func(*store.Record) bool) []*store.Record
	Users(keys []string, filter store.Filter) map[string][]*store.Record
	Owner(identity string) string
	OwnersUnder(prefix string) []string
}
