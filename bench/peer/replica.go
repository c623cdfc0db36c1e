package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
)

// replica is a controller process, as the benchmark sees it.
type replica struct {
	*process
	metrics *apiClient
}

// startReplica returns once the controller answers, which is before it reconciles.
func (b *bench) startReplica(ctx context.Context, name string, flags ...string) (*replica, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	address := fmt.Sprintf("127.0.0.1:%d", ports[0])
	p, err := b.processes.start(name, b.self, append([]string{
		"controller", "-loop", b.loop, "-workers", strconv.Itoa(b.workers),
		"-server", b.url, "-dir", b.processes.dir, "-metrics", address,
	}, flags...)...)
	if err != nil {
		return nil, err
	}
	r := &replica{
		process: p, metrics: &apiClient{http: &http.Client{Transport: &http.Transport{}}, url: "http://" + address},
	}
	if err := retry(ctx, func() error { return r.metrics.get(ctx, "/metrics", nil) }); err != nil {
		return nil, fmt.Errorf("wait for %s: %w", name, err)
	}
	return r, nil
}

// observations returns how many times this process has observed an external resource.
func (r *replica) observations(ctx context.Context) (count int, err error) {
	err = r.metrics.get(ctx, observationsPath, &count)
	return count, err
}

// awaitObservations returns when the process has made that many. A controller that
// starts looks at every Widget once.
func (r *replica) awaitObservations(ctx context.Context, want int) error {
	return retry(ctx, func() error {
		count, err := r.observations(ctx)
		if err == nil && count < want {
			return fmt.Errorf("%s has made %d of %d observations", r.name, count, want)
		}
		return err
	})
}
