package control

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// ReadLog asks a Pod's agent for a piece of a container's log.
func (s *Service) ReadLog(ctx context.Context, request *apiv1.ReadLogRequest) (*apiv1.ReadLogResponse, error) {
	if request.GetTailLines() < 0 {
		return nil, fault.New(fault.Invalid, "tail_lines must not be negative")
	}
	if c := identity.From(ctx); !c.Knows(catalog.Secret) {
		return nil, c.Refuse("read a log, which may show Secrets")
	}
	question := proto.CloneOf(request)
	var name, node string
	err := s.view(ctx, request.GetRef(), func(tx *store.Tx, r *store.Record) error {
		if name = r.ShortName(); r.KindName() != catalog.Pod {
			return fault.New(fault.Invalid, "%s has no log; only a Pod has, and `setpoint tree %s` shows those that it owns", name, name)
		}
		spec, err := pod.ParseSpec(r.GetResource().GetSpec())
		if err != nil {
			return err
		}
		if node = spec.NodeName; graph.NodeOf(tx, r) == nil {
			return fault.New(fault.ProviderFailed, "%s has no log, since it is on no node; `setpoint describe %s` says why", name, name)
		}
		question.Ref = key.Ref(r.Key())
		question.Ref.Uid = r.UID()
		question.Container, err = containerOf(name, spec, request.GetContainer())
		return err
	})
	if err != nil {
		return nil, err
	}
	answer, err := s.Nodes.Hub(node).Ask(ctx, &workerv1.Query{Question: &workerv1.Query_Log{Log: question}})
	if err != nil {
		return nil, err
	}
	if answer.GetLog() == nil {
		return nil, fault.New(fault.ProviderFailed, "read the log of %s: %s", name, answer.GetError())
	}
	return answer.GetLog(), nil
}

func containerOf(name string, spec pod.Spec, asked string) (string, error) {
	var names []string
	for _, c := range spec.Containers {
		names = append(names, c.Name)
	}
	switch {
	case asked == "" && len(names) == 1:
		return names[0], nil
	case slices.Contains(names, asked):
		return asked, nil
	default:
		return "", fault.New(fault.Invalid, "%s: say which container, out of %s", name, strings.Join(names, ", "))
	}
}
