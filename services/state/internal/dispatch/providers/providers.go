// Package providers handles the passes over Providers, in which a worker asks a provider for its kinds.
package providers

import (
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/kinds/provider"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Handler is the dispatch.Handler of Providers.
type Handler struct{}

// Claim gives the worker the address of each Provider.
func (Handler) Claim(b *dispatch.Batch) error {
	for item := range b.Undecided() {
		if !item.Active() || item.Kind.Name != catalog.Provider {
			continue
		}
		r := item.Record
		address, err := catalog.Address(r.Declared())
		if err != nil {
			return err
		}
		b.Assign(item, &workerv1.Claim{Work: &workerv1.Claim_Registration{Registration: &workerv1.Registration{
			Provider: r.Name(), Address: address, Generation: r.Generation(), Revision: provider.Revision(r),
		}}})
	}
	return nil
}

// ReadReport builds the kinds before the store is locked, since there may be thousands.
func (Handler) ReadReport(report *workerv1.Report, _ *store.Needs) dispatch.Result {
	if report.GetDescribed() == nil {
		return nil
	}
	return result{report, provider.Read(report.GetDescribed())}
}

type result struct {
	report      *workerv1.Report
	description *provider.Description
}

func (r result) Record(w *write.Writer, item store.Work) error {
	if err := provider.Register(w, w.ByUID(item.ID.UID()), r.description); err != nil {
		return err
	}
	dispatch.Requeue(w, item, r.report)
	return nil
}
