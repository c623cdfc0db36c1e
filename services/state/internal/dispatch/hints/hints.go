// Package hints handles the streams on which providers report that an external resource may have changed. One worker at
// a time holds the stream of each ProviderConfig.
package hints

import (
	"cmp"
	"context"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/dispatch"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Handler is the dispatch.Handler of hint streams.
type Handler struct {
	Store *store.Store
	Keys  *seal.Ring
}

// Claim gives the worker the route to each provider. A stream that cannot be opened is dropped until its config or that
// config's inputs change. The resources that use the config show the error.
func (Handler) Claim(b *dispatch.Batch) error {
	for item := range b.Undecided() {
		if item.ID.Type != work.Hints {
			continue
		}
		config := b.ByUID(item.ID.Subject)
		if config == nil || !b.KindOf(config).Record.GetWatches() {
			continue
		}
		route, obstacle, err := inputs.New(b, b.Keys, nil).Route(b.KindOf(config), config.Key())
		if err == nil && obstacle == "" {
			route.Scope.Kind = ""
			b.Assign(item, &workerv1.Claim{Work: &workerv1.Claim_Hints{Hints: route}})
		}
	}
	return nil
}

// ReadHinted returns the resources that a provider's hints concern.
func (h Handler) ReadHinted(
	ctx context.Context, request *workerv1.ReadHintedRequest,
) (*workerv1.ReadHintedResponse, error) {
	id := work.Parse(request.GetId())
	response := &workerv1.ReadHintedResponse{}
	var config *store.Record
	err := h.Store.View(ctx, store.Needs{Work: []work.ID{id}, UIDs: []string{id.Subject}}, func(tx *store.Tx) error {
		item, claimed := tx.Claimed(id, request.GetToken())
		config = tx.ByUID(id.Subject)
		response.Outdated = !claimed || item.Woken > item.Token || config == nil
		if !response.GetOutdated() {
			h.findHinted(tx, tx.KindOf(config).Group(), request.GetHeard(), response)
		}
		return nil
	})
	if err != nil || response.GetOutdated() || !request.GetHeard().GetEverything() {
		return response, err
	}
	// Unlike a check, a pass also ends the backoff of a resource that failed while the target was unreachable.
	return response, h.Store.Do(ctx, store.Op{FromWorker: true, Run: func(tx *store.Tx) error {
		tx.WakeUsers(config.Key(), workerv1.Lane_LANE_RETRY)
		return nil
	}})
}

func (h Handler) findHinted(
	tx *store.Tx, group string, heard *providerv1.WatchResponse, response *workerv1.ReadHintedResponse,
) {
	var identities []string
	for _, hint := range heard.GetHints() {
		ledger := &workerv1.Ledger{Target: heard.GetTarget(), Identity: cmp.Or(hint.GetIdentity(), " ")}
		identities = append(identities, binding.Identities(manifest.KindName(group, hint.GetKind()), ledger)...)
	}
	tx.Load(store.Needs{Identities: identities})
	var owners store.Needs
	for _, id := range identities {
		owners.UIDs = append(owners.UIDs, tx.Owner(id))
		owners.Work = append(owners.Work, work.PassOf(tx.Owner(id)))
	}
	// The work is read first, so that a pass which ends between the two reads counts as in progress.
	tx.Load(store.Needs{Work: owners.Work})
	tx.Load(store.Needs{UIDs: owners.UIDs})

	var records []*store.Record
	for i, id := range owners.Work {
		item, _ := tx.Work(id)
		switch r := tx.ByUID(id.UID()); {
		case r == nil:
		case item.Holder != "":
			response.Later = append(response.Later, heard.GetHints()[i])
		default:
			records = append(records, r)
		}
	}
	response.Resources = inputs.Checkable(tx, h.Keys, records)
}
