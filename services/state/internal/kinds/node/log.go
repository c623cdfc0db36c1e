package node

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// LogSource is the container whose log a request asks for.
type LogSource struct {
	pod, node string
	request   *apiv1.ReadLogRequest
}

// FindLog returns the container of r whose log a request asks for, or says why r has no log.
func FindLog(tx rules.Reader, r *store.Record, request *apiv1.ReadLogRequest) (LogSource, error) {
	name := r.ShortName()
	if r.KindName() != podKind {
		return LogSource{}, fault.New(fault.Invalid,
			"%s has no log; only a Pod has, and `setpoint tree %s` shows those that it owns", name, name)
	}
	spec, err := pod.ParseSpec(r.Declared())
	if err != nil {
		return LogSource{}, err
	}
	if nodeOf(tx, r) == nil {
		return LogSource{}, fault.New(fault.ProviderFailed,
			"%s has no log, since it is on no node; `setpoint describe %s` says why", name, name)
	}
	request = proto.CloneOf(request)
	request.Ref = key.Ref(r.Key())
	request.Ref.Uid = r.UID()
	request.Container, err = containerOf(name, spec, request.GetContainer())
	return LogSource{pod: name, node: spec.NodeName, request: request}, err
}

// ReadLog asks a node's agent for part of a log.
func (a *Agents) ReadLog(ctx context.Context, source LogSource) (*apiv1.ReadLogResponse, error) {
	answer, err := a.hub(source.node).Ask(ctx, &workerv1.Query{Question: &workerv1.Query_Log{Log: source.request}})
	if err != nil {
		return nil, err
	}
	if answer.GetLog() == nil {
		return nil, fault.New(fault.ProviderFailed, "read the log of %s: %s", source.pod, answer.GetError())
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
