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

// KeptInside returns a violation if destroying r's external resource would also destroy the data of another
// resource that is paused, or whose policies say to keep it.
func KeptInside(tx rules.Reader, contents *binding.Contents, r *store.Record) ([]fault.Violation, error) {
	inside, err := contents.Of(r)
	kept := holds.FirstKept(tx, inside)
	if kept == nil {
		return nil, err
	}
	problem := fmt.Sprintf("cannot be destroyed without the external resource of %s, which lies inside it and is "+
		"paused or to be kept; keep this one too, or change or delete that resource first",
		references.ListVisibleNames(r, []*store.Record{kept}))
	return []fault.Violation{{Reason: fault.Protected, Problem: problem}}, nil
}

// checkContents refuses to delete each record whose external resource contains one that must be kept.
func checkContents(tx rules.Reader, records []*store.Record, refuse func(int, ...fault.Violation)) error {
	// Every user of a record is being deleted too, so its references are known here without a lookup.
	used := map[string]bool{}
	contents := binding.NewContents(tx)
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
