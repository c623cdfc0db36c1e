package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/setpoint/setpoint/internal/testkit/wait"
	"github.com/setpoint/setpoint/test/chaos/internal/cluster"
	"github.com/setpoint/setpoint/test/chaos/internal/judge"
)

// What a service may hold at rest beyond what it did at the start. Its pools have
// filled, and it may have all the clients now, where the replicas shared them.
const (
	spareSockets    = 22
	spareGoroutines = 3 * spareSockets
)

// holdings are what a process has open. Sockets are counted where there is a /proc.
type holdings struct{ goroutines, sockets int }

func holdingsOf(ctx context.Context, s *cluster.Service) (h holdings, err error) {
	profile, err := s.Ask(ctx, "/goroutines")
	if err == nil {
		_, err = fmt.Sscanf(profile, "goroutine profile: total %d", &h.goroutines)
	}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.Process().PID())) // The pattern is well formed.
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, "socket:") {
			h.sockets++
		}
	}
	return h, err
}

func (r *run) census(ctx context.Context) (all map[string]holdings, err error) {
	all = map[string]holdings{}
	for _, s := range r.Services() {
		if all[s.Name], err = holdingsOf(ctx, s); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// noLeaks waits until each service is back near its baseline.
func (r *run) noLeaks(ctx context.Context, baseline map[string]holdings) error {
	for _, s := range r.Services() {
		was := baseline[s.Name]
		err := wait.Poll(ctx, r.patience, func() error {
			is, err := holdingsOf(ctx, s)
			if err != nil {
				return wait.Stop(err)
			}
			if is.goroutines > was.goroutines+spareGoroutines || is.sockets > was.sockets+spareSockets {
				return judge.Broken(judge.NoLeak, "%s holds %+v, from %+v", s.Name, is, was)
			}
			r.timeline.Printf("%s holds %+v, from %+v", s.Name, is, was)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
