package pods

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	// askTimeout is how long the server may take to answer before it counts as unreachable.
	askTimeout   = 3 * time.Second
	frozenReason = "Frozen"
)

// permit is the server's answer just before a start or a stop. The informer's cache is not enough, since a
// pause or a freeze is in force as soon as its command returns.
type permit struct {
	// answered is true if the server was reachable.
	answered bool
	// outdated is true if the informer's copy of the Pod lacks a relevant change.
	outdated bool
	frozen   string
}

// mayStart reports whether a container may start. A restart may go ahead while the server is unreachable,
// unless the Pod was last known to be frozen.
func (p *pass) mayStart(ctx context.Context, restart bool) bool {
	return p.allowed(ctx, !restart || !p.freezes.known())
}

func (p *pass) mayStop(ctx context.Context) bool { return p.allowed(ctx, true) }

func (p *pass) allowed(ctx context.Context, needsAnswer bool) bool {
	if p.permit == nil {
		p.permit = p.fetchPermit(ctx)
	}
	switch {
	case ctx.Err() != nil:
	case p.permit.frozen != "":
		p.frozen = p.permit.frozen
	case p.permit.outdated, needsAnswer && !p.permit.answered:
		p.wakeIn(pollInterval / 2)
	default:
		return true
	}
	return false
}

func (p *pass) fetchPermit(ctx context.Context) *permit {
	if frozen := p.freezes.covering(p.Namespace); frozen != "" || p.freezes.serverUnreachable() {
		return &permit{frozen: frozen}
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	got, err := p.Direct.Get(ctx, &apiv1.GetRequest{
		Ref: &apiv1.ResourceRef{Kind: "pod.core", Namespace: p.Namespace, Name: p.Name, Uid: p.uid},
	})
	if err != nil && status.Code(err) != codes.NotFound {
		return &permit{}
	}
	answer := &permit{outdated: !p.isCurrent(got.GetResource())}
	// Read the freezes after the Pod, so that a Pod from a store that was just restored comes with the
	// restore's freeze.
	if list, err := p.fetchFreezes(ctx); err == nil {
		answer.answered = true
		answer.frozen = describeFreeze(list, p.Namespace)
	}
	return answer
}

// isCurrent reports whether the pass would act the same on the server's current version of the Pod.
func (p *pass) isCurrent(now *apiv1.Resource) bool {
	if p.resource == nil {
		spec, err := pod.ParseSpec(now.GetSpec())
		return now == nil || err == nil && spec.NodeName != p.Node
	}
	return now.GetSpec() == p.resource.GetSpec() && !isPaused(now) && isDeleting(now) == isDeleting(p.resource) &&
		pod.ParseStatus(now.GetStatus()).Finished() == p.reported.Finished()
}

// freezes caches the latest list of freezes from the server.
type freezes struct {
	mu                  sync.Mutex
	list                []*apiv1.Freeze
	loaded, unreachable bool
}

func (s *Supervisor) refreshFreezes(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_, err := s.fetchFreezes(ctx)
	s.freezes.mu.Lock()
	defer s.freezes.mu.Unlock()
	s.freezes.unreachable = err != nil
	return err
}

func (s *Supervisor) fetchFreezes(ctx context.Context) ([]*apiv1.Freeze, error) {
	response, err := s.Direct.ListFreezes(ctx, &apiv1.ListFreezesRequest{})
	if err == nil && s.freezes.set(response.GetFreezes()) {
		s.wakeAll()
	}
	return response.GetFreezes(), err
}

func (f *freezes) set(list []*apiv1.Freeze) (changed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	changed = !slices.EqualFunc(f.list, list, func(a, b *apiv1.Freeze) bool { return proto.Equal(a, b) })
	f.list = list
	f.loaded = true
	return changed
}

func (f *freezes) known() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.loaded
}

func (f *freezes) serverUnreachable() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.unreachable
}

func (f *freezes) covering(namespace string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return describeFreeze(f.list, namespace)
}

// describeFreeze describes a freeze that covers a namespace, or returns "" if none does.
func describeFreeze(list []*apiv1.Freeze, namespace string) string {
	for _, f := range list {
		what, arguments, reason := "everything", "--all", ""
		if !f.GetScope().GetAll() {
			if f.GetScope().GetNamespace() != namespace {
				continue
			}
			what = "the namespace " + namespace
			arguments = "-n " + namespace
		}
		if f.GetReason() != "" {
			reason = " (" + f.GetReason() + ")"
		}
		return fmt.Sprintf("%s is frozen%s; to go on, run `setpoint unfreeze %s`", what, reason, arguments)
	}
	return ""
}
