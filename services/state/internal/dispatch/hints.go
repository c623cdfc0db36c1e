package dispatch

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// hintRoute returns the way to the hints of a ProviderConfig, which may be nil. It
// returns nil if there are none to be had, until the config or its inputs change.
func hintRoute(tx *store.Tx, in *inputs.Gatherer, config *store.Record) (*workerv1.Route, error) {
	if config == nil || !tx.KindOf(config).Record.GetWatches() {
		return nil, nil
	}
	route, obstacle, err := in.Route(tx.KindOf(config), config.Key())
	if err != nil || obstacle != "" {
		return nil, nil //nolint:nilerr // The config's resources show the fault, and the other claims go on.
	}
	route = proto.CloneOf(route)
	route.Scope.Kind = ""
	return route, nil
}

// ReadHinted returns the resources that a provider's hints concern.
func (s *Service) ReadHinted(ctx context.Context, request *workerv1.ReadHintedRequest) (*workerv1.ReadHintedResponse, error) {
	uid, _ := graph.HintedConfig(request.GetId())
	response := &workerv1.ReadHintedResponse{}
	var config *store.Record
	err := s.Store.View(ctx, store.Needs{Work: []string{request.GetId()}, UIDs: []string{uid}}, func(tx *store.Tx) error {
		w, held := tx.Held(request.GetId(), request.GetToken())
		config = tx.ByUID(uid)
		if response.Outdated = !held || w.Woken > w.Token || config == nil; !response.GetOutdated() {
			s.readHinted(tx, tx.KindOf(config).Group(), request.GetHeard(), response)
		}
		return nil
	})
	if err != nil || response.GetOutdated() || !request.GetHeard().GetEverything() {
		return response, err
	}
	// A pass, unlike a check, also ends the pause of a resource that failed while the target was away.
	return response, s.Store.Do(ctx, store.Op{FromWorker: true, Run: func(tx *store.Tx) error {
		tx.WakeUsers(config.Key(), workerv1.Lane_LANE_RETRY)
		return nil
	}})
}

func (s *Service) readHinted(tx *store.Tx, group string, heard *providerv1.WatchResponse, response *workerv1.ReadHintedResponse) {
	var bindings, owners store.Needs
	for _, hint := range heard.GetHints() {
		l := &workerv1.Ledger{Target: heard.GetTarget(), Identity: cmp.Or(hint.GetIdentity(), " ")}
		bindings.Identities = append(bindings.Identities, graph.Identities(manifest.KindName(group, hint.GetKind()), l)...)
	}
	tx.Load(bindings)
	for _, identity := range bindings.Identities {
		owners.Work = append(owners.Work, tx.Owner(identity))
	}
	// The work is read first: a pass that ends between the two reads must count as under way.
	tx.Load(owners)
	tx.Load(store.Needs{UIDs: owners.Work})
	var records []*store.Record
	for i, uid := range owners.Work {
		w, _ := tx.Work(uid)
		if r := tx.ByUID(uid); r != nil && w.Holder != "" {
			response.Later = append(response.Later, heard.GetHints()[i])
		} else if r != nil {
			records = append(records, r)
		}
	}
	response.Resources = s.checkable(tx, records)
}
