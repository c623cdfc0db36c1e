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

// These are how many more sockets and goroutines an idle service may have than it had at the start. Its pools have
// filled since then, and it may now serve all the clients that the replicas used to share.
const (
	spareSockets    = 22
	spareGoroutines = 3 * spareSockets
)

// usage is what a process has open. Sockets are counted only on systems with /proc.
type usage struct{ goroutines, sockets int }

func usageOf(ctx context.Context, s *cluster.Service) (h usage, err error) {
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

func (r *run) usageByService(ctx context.Context) (all map[string]usage, err error) {
	all = map[string]usage{}
	for _, s := range r.Services() {
		if all[s.Name], err = usageOf(ctx, s); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// noLeaks waits until each service is back near its baseline.
func (r *run) noLeaks(ctx context.Context, baseline map[string]usage) error {
	for _, s := range r.Services() {
		was := baseline[s.Name]
		err := wait.Poll(ctx, r.timeout, func() error {
			is, err := usageOf(ctx, s)
			if err != nil {
				return wait.Stop(err)
			}
			if is.goroutines > was.goroutines+spareGoroutines || is.sockets > was.sockets+spareSockets {
				return judge.Broken(judge.NoLeak, "%s has %+v, and started with %+v", s.Name, is, was)
			}
			r.timeline.Printf("%s has %+v, and started with %+v", s.Name, is, was)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
