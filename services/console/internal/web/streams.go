package web

import (
	"context"
	"sync"

	"github.com/setpoint/setpoint/services/console/internal/session"
)

// streams tracks the open streams of this replica's live pages.
type streams struct {
	mu   sync.Mutex
	open map[*openStream]bool
}

type openStream struct {
	viewer session.Session
	cancel context.CancelFunc
}

// add registers a stream, so that end can cancel it, until remove is called.
func (s *streams) add(viewer session.Session, cancel context.CancelFunc) (remove func()) {
	stream := &openStream{viewer, cancel}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[*openStream]bool{}
	}
	s.open[stream] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, stream)
	}
}

// end ends a viewer's streams. Another browser that is signed in with the same token connects again.
func (s *streams) end(viewer session.Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for stream := range s.open {
		if stream.viewer == viewer {
			stream.cancel()
		}
	}
}

func (s *streams) count() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return float64(len(s.open))
}
