// Package probe asks a container whether it is ready.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/pod"
)

const firstPause = 50 * time.Millisecond

// Prober probes one run of a container.
type Prober struct {
	pod.Probe
	// Port is the number of the port that an httpGet or a tcpSocket names.
	Port      int32
	StartedAt time.Time
	// Ready is the initial readiness.
	Ready bool
	// Execute runs the probe's command.
	Execute func(context.Context) error
	// OnResult is called with nil when the container is ready, and with the cause while it is not.
	OnResult func(error)
}

// Run probes until ctx ends. Until the container is first ready, the pause between probes is a quarter of
// its age, so one that starts quickly does not wait a whole period.
func (p Prober) Run(ctx context.Context) {
	period := seconds(cmp.Or(p.PeriodSeconds, 10))
	first := p.StartedAt.Add(seconds(p.InitialDelaySeconds))
	var successes, failures int32
	for pause, starting := time.Until(first), !p.Ready; loop.Sleep(ctx, pause); {
		err := p.check(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			successes++
			failures = 0
		} else {
			successes = 0
			failures++
		}
		if successes >= max(p.SuccessThreshold, 1) || err != nil && (!p.Ready || failures >= cmp.Or(p.FailureThreshold, 3)) {
			p.Ready = err == nil
			p.OnResult(err)
		}
		// Only failures are retried early. Consecutive successes would prove little if they came faster than
		// the period.
		pause = period
		starting = starting && !p.Ready
		if starting && err != nil {
			pause = min(max(time.Since(first)/4, firstPause), period)
		}
	}
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// check runs the probe once. The same failure always has the same message, so that a repeat causes no status
// write.
func (p Prober) check(ctx context.Context) (err error) {
	timeout := seconds(cmp.Or(p.TimeoutSeconds, 1))
	deadline := time.Now().Add(timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	switch {
	case p.HTTPGet != nil:
		err = get(ctx, p.Port, cmp.Or(p.HTTPGet.Path, "/"))
	case p.TCPSocket != nil:
		var conn net.Conn
		if conn, err = dial(ctx, p.Port); err == nil {
			_ = conn.Close()
		}
	default:
		err = p.Execute(ctx)
	}
	if err != nil && time.Now().After(deadline) {
		return fmt.Errorf("no answer within %s", timeout)
	}
	return err
}

func dial(ctx context.Context, port int32) (conn net.Conn, err error) {
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		if conn, err = new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprintf("%s:%d", host, port)); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("port %d takes no connection", port)
}

// get follows no redirect and uses no proxy, so it never leaves the node.
func get(ctx context.Context, port int32, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		fmt.Sprintf("http://127.0.0.1:%d%s", port, path), nil)
	if err != nil {
		return err
	}
	conn, err := dial(ctx, port)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	transport := &http.Transport{
		DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}
	response, err := transport.RoundTrip(request)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("GET %s on port %d: %w", path, port, errno)
	} else if err != nil {
		return fmt.Errorf("GET %s on port %d got no HTTP answer", path, port)
	}
	_ = response.Body.Close()
	if response.StatusCode < 200 || response.StatusCode >= 400 {
		return fmt.Errorf("GET %s on port %d answered %d", path, port, response.StatusCode)
	}
	return nil
}
