//go:build compose || k8s

package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
)

const (
	clients       = 2
	rolesPerApply = 3
	pace          = 250 * time.Millisecond
	// mostApplies bounds each client.
	mostApplies = 2000
)

// load is clients that keep applying. None tries again, so an apply that fails fails the test.
type load struct {
	in      *installation
	name    string
	clients *errgroup.Group
	running context.Context
	stop    context.CancelFunc

	mu      sync.Mutex
	applies int
	slowest time.Duration
	// roles and streams have the limit that was last acknowledged for each.
	roles, streams map[string]int
}

// startLoad returns once the load is under way. Its resources' names begin with name.
func (in *installation) startLoad(t *testing.T, name string) *load {
	t.Helper()
	l := &load{in: in, name: name, roles: map[string]int{}, streams: map[string]int{}}
	l.running, l.stop = context.WithCancel(t.Context())
	l.clients, l.running = errgroup.WithContext(l.running)
	t.Cleanup(func() { _ = l.clients.Wait() }) // finish and advance report the error.
	for client := range clients {
		l.clients.Go(func() error {
			for n := 1; n <= mostApplies; n++ {
				select {
				case <-l.running.Done():
					return nil
				case <-time.After(pace):
				}
				if err := l.apply(client, n); err != nil {
					return err
				}
			}
			return fmt.Errorf("the load ran out after %d applies, before the test was over", mostApplies)
		})
	}
	l.advance(t)
	return l
}

// apply makes new Roles, and edits one of a few Streams.
func (l *load) apply(client, n int) error {
	const manifest = "---\n{apiVersion: %s.setpoint.dev/v1, kind: %s, metadata: {name: %s}, " +
		"spec: {forProvider: {%s: %d}}}\n"
	stream := fmt.Sprintf("%s-%d-%d", l.name, client, n%5)
	roles := map[string]int{}
	text := fmt.Sprintf(manifest, "nats", "Stream", stream, "maxMsgs", n)
	for i := range rolesPerApply {
		role := fmt.Sprintf("%s-%d-%d-%d", l.name, client, n, i)
		text = text + fmt.Sprintf(manifest, "postgres", "Role", role, "connectionLimit", n)
		roles[role] = n
	}
	start := time.Now()
	if _, err := l.in.try(strings.NewReader(text), slices.Concat(l.in.cli, []string{"apply", "-f", "-"})...); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applies++
	l.slowest = max(l.slowest, time.Since(start))
	l.streams[stream] = n
	maps.Copy(l.roles, roles)
	return nil
}

// advance waits until some more applies have been acknowledged.
func (l *load) advance(t *testing.T) {
	t.Helper()
	count := func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.applies
	}
	wanted := count() + 10
	eventually(t, func() error {
		if l.running.Err() != nil {
			t.Fatalf("the load has stopped: %v", l.clients.Wait())
		}
		if got := count(); got < wanted {
			return fmt.Errorf("%d applies were acknowledged, want %d", got, wanted)
		}
		return nil
	})
}

// finish stops the load, and checks that every acknowledged apply has reached the playground.
func (l *load) finish(t *testing.T) {
	t.Helper()
	l.advance(t)
	l.stop()
	check(t, l.clients.Wait())
	stopped := time.Now()
	for _, kind := range []string{"role", "stream"} {
		l.in.setpoint(t, "wait", "--for=condition=Ready", kind, "--all", "--timeout", patience.String())
	}
	t.Logf("%d applies of %d resources, none failed; the slowest took %s, and all was Ready %s after the last",
		l.applies, len(l.roles)+len(l.streams), l.slowest.Round(time.Millisecond),
		time.Since(stopped).Round(time.Millisecond))

	roles := map[string]int{}
	query := "SELECT rolname, rolconnlimit FROM pg_roles WHERE rolname LIKE '" + l.name + "-%'"
	for row := range strings.FieldsSeq(l.in.sql(t, l.in.playground, query)) {
		name, limit, _ := strings.Cut(row, "|")
		number, err := strconv.Atoi(limit)
		check(t, err)
		roles[name] = number
	}
	if diff := cmp.Diff(l.roles, roles); diff != "" {
		t.Errorf("roles (-acknowledged +in Postgres):\n%s", diff)
	}
	streams := l.in.streams(t)
	maps.DeleteFunc(streams, func(name string, _ int) bool { return !strings.HasPrefix(name, l.name+"-") })
	if diff := cmp.Diff(l.streams, streams); diff != "" {
		t.Errorf("streams (-acknowledged +in NATS):\n%s", diff)
	}
}
