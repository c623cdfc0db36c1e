package provider

import (
	"cmp"
	"context"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// maxPendingHints is the number of hints that are kept for a slow worker. Beyond that, they are replaced by one
// hint that anything may have changed.
const maxPendingHints = 10_000

func (s *service) Watch(request *providerv1.WatchRequest, stream providerv1.ProviderService_WatchServer) error {
	if s.provider.watch == nil {
		return status.Error(codes.Unimplemented, "the provider does not watch its targets")
	}
	c := s.newCall(verbObserve, request.GetScope())
	return c.streamError(s.clients.read(stream.Context(), c.scope.GetConfig(), func(conn *connection) error {
		return s.relayHints(conn, stream)
	}))
}

func (s *service) relayHints(conn *connection, stream providerv1.ProviderService_WatchServer) error {
	defer s.clients.watching(conn)()
	var listening sync.WaitGroup
	defer listening.Wait()
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()

	pending := &hints{filled: make(chan struct{}, 1)}
	ended := make(chan error, 1)
	listening.Go(func() { ended <- recovering(func() error { return s.provider.watch(ctx, conn, pending.add) }) })
	flush := func() error {
		if response := pending.take(conn.target); response.GetEverything() || len(response.GetHints()) > 0 {
			return stream.Send(response)
		}
		return nil
	}
	for {
		select {
		case <-pending.filled:
			if err := flush(); err != nil {
				return err
			}
		case err := <-ended:
			return cmp.Or(flush(), err)
		case <-conn.retiring:
			// The worker calls Watch again, and gets the client that replaced this one.
			return nil
		case <-s.stopping:
			return nil
		}
	}
}

// hints is a set of pending hints. It merges duplicates, and never blocks the provider's Watch function.
type hints struct {
	filled chan struct{}

	mu  sync.Mutex
	set map[Hint]bool
}

func (h *hints) add(hint Hint) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.set) >= maxPendingHints {
		h.set = nil
		hint = Hint{}
	}
	if h.set == nil {
		h.set = map[Hint]bool{}
	}
	h.set[hint] = true
	select {
	case h.filled <- struct{}{}:
	default:
	}
}

func (h *hints) take(target string) *providerv1.WatchResponse {
	h.mu.Lock()
	defer h.mu.Unlock()
	response := &providerv1.WatchResponse{Target: target, Everything: h.set[Hint{}]}
	for hint := range h.set {
		if hint != (Hint{}) {
			response.Hints = append(response.Hints,
				&providerv1.Hint{Kind: validText(hint.Kind), Identity: validText(hint.Identity)})
		}
	}
	h.set = nil
	return response
}
