package control

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/store/logs"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	maxReasonBytes = 500
	// maxFreezes is bounded because every external write is checked against all freezes.
	maxFreezes = 1000
)

// Freeze stops external writes in a scope. It returns once no further write can start there.
func (s *Service) Freeze(ctx context.Context, c Caller, request *apiv1.FreezeRequest) (*apiv1.FreezeResponse, error) {
	if reason := request.GetReason(); len(reason) > maxReasonBytes || strings.ContainsFunc(reason, unicode.IsControl) {
		return nil, fault.New(fault.Invalid, "the reason must be one line of at most %d bytes", maxReasonBytes)
	}
	scope, config, err := s.freezeScope(ctx, c, request.GetScope())
	if err != nil {
		return nil, err
	}
	response, err := mutate(ctx, s, c, request, store.Op{}, func(tx *store.Tx) (*apiv1.FreezeResponse, error) {
		// Otherwise a mistyped name would look like a successful freeze.
		if config.key != "" && !config.isVisible(tx.Get(config.key)) {
			return nil, config.notFound()
		}
		earlier, others := splitFreezes(tx, scope)
		if err := mayFreeze(c.rules(tx), config, earlier); err != nil {
			return nil, err
		}
		if len(others) >= maxFreezes {
			return nil, fault.New(fault.LimitExceeded,
				"there are %d freezes, which is the limit; freeze a namespace or everything instead", maxFreezes)
		}
		sameReason := request.GetReason() == "" || request.GetReason() == earlier.GetReason()
		if earlier != nil && earlier.GetByAdmin() == c.Admin() && sameReason {
			return &apiv1.FreezeResponse{Freeze: earlier}, nil
		}
		freeze := &apiv1.Freeze{
			Scope:   scope,
			Reason:  cmp.Or(request.GetReason(), earlier.GetReason()),
			Actor:   tx.Actor(),
			Time:    timestamppb.New(tx.Now()),
			ByAdmin: c.Admin(),
		}
		auditFreeze(tx, "frozen", scope, config)
		message := strings.TrimSuffix("frozen by "+tx.Actor()+": "+request.GetReason(), ": ")
		s.recordEvent(c, tx, tx.Get(config.key), "Frozen", message)
		return &apiv1.FreezeResponse{Freeze: freeze}, tx.SetFreezes(append(others, freeze))
	})
	if err != nil {
		return nil, err
	}
	running, err := s.awaitWrites(ctx, func(_ *store.Tx, r *store.Record) bool { return pause.FreezeCovers(scope, r) })
	for _, r := range running {
		if c.Sees(r.GetResource()) {
			response.Running = append(response.Running, key.ShortWithNamespace(r.Key())+": "+stillRunning(r))
		}
	}
	return response, err
}

// Unfreeze lifts a freeze.
func (s *Service) Unfreeze(
	ctx context.Context, c Caller, request *apiv1.UnfreezeRequest,
) (*apiv1.UnfreezeResponse, error) {
	scope, config, err := s.freezeScope(ctx, c, request.GetScope())
	if err != nil {
		return nil, err
	}
	return mutate(ctx, s, c, request, store.Op{}, func(tx *store.Tx) (*apiv1.UnfreezeResponse, error) {
		lifted, others := splitFreezes(tx, scope)
		if err := mayFreeze(c.rules(tx), config, lifted); err != nil {
			return nil, err
		}
		response := &apiv1.UnfreezeResponse{Lifted: lifted, Remaining: visibleFreezes(c, others)}
		if lifted == nil {
			return response, nil
		}
		// All frozen work is woken. A resource that another freeze still covers finds that out in its pass.
		frozen := tx.FrozenWork(write.WakeSlice)
		if len(frozen) >= write.WakeSlice {
			tx.StartFanOut(work.Frozen)
		}
		for _, id := range frozen {
			tx.Wake(id, laneFor(len(frozen)))
		}
		auditFreeze(tx, "unfrozen", scope, config)
		s.recordEvent(c, tx, tx.Get(config.key), "Unfrozen", "unfrozen by "+tx.Actor())
		return response, tx.SetFreezes(others)
	})
}

// ListFreezes returns the freezes in force.
func (s *Service) ListFreezes(
	ctx context.Context, c Caller, _ *apiv1.ListFreezesRequest,
) (*apiv1.ListFreezesResponse, error) {
	response := &apiv1.ListFreezesResponse{}
	return response, s.Store.View(ctx, store.Needs{}, func(tx *store.Tx) error {
		response.Freezes = visibleFreezes(c, tx.Freezes())
		return nil
	})
}

// freezeScope checks the caller's access to a scope. It returns the scope in canonical form, and its ProviderConfig if
// it names one.
func (s *Service) freezeScope(
	ctx context.Context, c Caller, scope *apiv1.FreezeScope,
) (*apiv1.FreezeScope, requestedResource, error) {
	switch {
	case scope.GetAll() && !c.Admin():
		return nil, requestedResource{}, c.Refuse("freeze or unfreeze everything; only an admin may")
	case scope.GetAll():
		return scope, requestedResource{}, nil
	case scope.GetNamespace() != "" && !c.MayChangeAllIn(scope.GetNamespace()):
		return nil, requestedResource{}, c.Refuse("freeze or unfreeze all of the namespace %s", scope.GetNamespace())
	case scope.GetNamespace() != "":
		return scope, requestedResource{}, checkNamespace(scope.GetNamespace())
	case scope.GetProviderConfig() == nil:
		return nil, requestedResource{}, fault.New(fault.Invalid,
			"say what the freeze covers: a ProviderConfig, a namespace or all")
	}
	config, err := s.findAuthorized(ctx, c, identity.Change, scope.GetProviderConfig())
	if err != nil {
		return nil, config, err
	}
	name, _, _ := key.Split(config.key)
	if kind := s.Store.Kinds().Get(name); kind == nil || !kind.IsConfig() {
		return nil, config, fault.New(fault.Invalid,
			"%s is not a ProviderConfig; to stop a single resource, use setpoint pause", key.Short(config.key))
	}
	return configScope(config.key), config, nil
}

// mayFreeze refuses the changes to a freeze that only an admin may make. The caller has access to its scope.
func mayFreeze(permitted access.Rules, config requestedResource, earlier *apiv1.Freeze) error {
	switch {
	case permitted.Admin():
		return nil
	case earlier.GetByAdmin():
		return permitted.Refuse("change a freeze that an admin (%s) has asked for", earlier.GetActor())
	case permitted.Tx.Get(config.key).GetSharing() != nil:
		return permitted.Refuse("freeze or unfreeze a shared ProviderConfig; only an admin may")
	default:
		return nil
	}
}

func visibleFreezes(c Caller, freezes []*apiv1.Freeze) []*apiv1.Freeze {
	return slices.DeleteFunc(slices.Clone(freezes), func(f *apiv1.Freeze) bool {
		scope := f.GetScope()
		namespace := cmp.Or(scope.GetNamespace(), scope.GetProviderConfig().GetNamespace())
		return !scope.GetAll() && !c.MayIn(identity.Read, namespace)
	})
}

func auditFreeze(tx *store.Tx, action string, scope *apiv1.FreezeScope, config requestedResource) {
	subject := cmp.Or(config.key, key.New(logs.FreezeKind, scope.GetNamespace(), ""))
	tx.Audit(action, subject, tx.Get(config.key).GetResource())
}

func configScope(config string) *apiv1.FreezeScope {
	return &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_ProviderConfig{ProviderConfig: key.Ref(config)}}
}

// splitFreezes returns the freeze that has exactly this scope, or nil, and all the other freezes.
func splitFreezes(tx *store.Tx, scope *apiv1.FreezeScope) (match *apiv1.Freeze, others []*apiv1.Freeze) {
	for _, f := range tx.Freezes() {
		if proto.Equal(f.GetScope(), scope) {
			match = f
		} else {
			others = append(others, f)
		}
	}
	return match, others
}
