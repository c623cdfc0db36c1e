package deletion

import (
	"fmt"

	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// KeptInside returns a violation if destroying r's thing would take along data that
// another resource's policies keep, or that a pause says to leave alone.
func KeptInside(tx rules.Reader, contents *binding.Contents, r *store.Record) ([]fault.Violation, error) {
	inside, err := contents.Of(r)
	kept := holds.FirstKept(tx, inside)
	if kept == nil {
		return nil, err
	}
	return []fault.Violation{{Reason: fault.Protected, Problem: fmt.Sprintf(
		"cannot be destroyed without the thing of %s, which lies inside it and is paused or to be kept; keep this one too, or change or delete that resource first",
		references.ListVisibleNames(r, []*store.Record{kept}))}}, nil
}

// checkContents refuses each of the records of a delete whose thing holds another's that is to be kept.
func checkContents(tx rules.Reader, records []*store.Record, refuse func(int, ...fault.Violation)) error {
	// All of a record's users are among them, which spares most records a lookup.
	used, contents := map[string]bool{}, binding.NewContents(tx)
	for _, r := range records {
		for _, k := range r.ReferenceKeys() {
			used[k] = true
		}
	}
	for i, r := range records {
		if !r.HasExternal() || !used[r.Key()] && len(contents.Naming(r)) == 0 {
			continue
		}
		envelope, err := catalog.ParseEnvelope(r.Declared())
		if err != nil {
			return err
		}
		if envelope.Orphan() {
			continue
		}
		kept, err := KeptInside(tx, contents, r)
		if err != nil {
			return err
		}
		refuse(i, kept...)
	}
	return nil
}
