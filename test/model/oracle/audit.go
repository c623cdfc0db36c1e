package oracle

import (
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

// write is a delete, a replacement, a trim or an overwrite, with each effect that it may have had.
type write struct {
	simworld.Entry
	effects []Effect
}

// AuditEntry is a line of Setpoint's audit log.
type AuditEntry struct {
	UID, Action, Actor string
}

// Audited checks that each destructive write so far has an entry of its own, which says who caused it.
func (o *Oracle) Audited(log []AuditEntry) error {
	log = slices.Clone(log)
	for _, w := range o.destructive {
		i := slices.IndexFunc(log, func(e AuditEntry) bool {
			return e.UID == w.UID && slices.Contains(w.effects, Effect(e.Action)) && e.Actor != ""
		})
		if i < 0 {
			return fmt.Errorf("%w: %s, as %v", ErrNoAudit, describe(w.Entry), w.effects)
		}
		log = slices.Delete(log, i, i+1)
	}
	return nil
}
