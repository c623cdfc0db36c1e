package state_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type watcher struct {
	t       *testing.T
	stream  apiv1.ResourceService_WatchClient
	pending []*apiv1.Change
}

// watch starts a watch, and returns once its first bookmark has arrived.
func (p *controlPlane) watch(selected *apiv1.Selector, cursor string) *watcher {
	p.t.Helper()
	stream, err := p.api.Watch(p.ctx, &apiv1.WatchRequest{Selector: selected, Cursor: cursor})
	check(p.t, err)
	first, err := stream.Recv()
	check(p.t, err)
	if len(first.GetChanges()) > 0 || first.GetCursor() == "" {
		p.t.Fatalf("the first response is %v, want a bookmark", first)
	}
	return &watcher{t: p.t, stream: stream}
}

func (w *watcher) take(count int) []*apiv1.Change {
	w.t.Helper()
	for len(w.pending) < count {
		response, err := w.stream.Recv()
		check(w.t, err)
		w.pending = append(w.pending, response.GetChanges()...)
	}
	taken := w.pending[:count]
	w.pending = w.pending[count:]
	return taken
}

// expect takes the next changes and compares them with descriptions like "ADDED a".
func (w *watcher) expect(want ...string) {
	w.t.Helper()
	var got []string
	for _, c := range w.take(len(want)) {
		changeType := strings.TrimPrefix(c.GetType().String(), "CHANGE_TYPE_")
		got = append(got, changeType+" "+c.GetResource().GetMetadata().GetName())
	}
	equal(w.t, "changes", got, want)
}

func versions(changes []*apiv1.Change) (all []string) {
	for _, c := range changes {
		all = append(all, version(c.GetResource()))
	}
	return all
}

func TestWatchesOnTwoReplicasSeeEveryWriteOnceAndInOneOrder(t *testing.T) {
	p := newControlPlane(t)
	replicas := []*controlPlane{p, p.replica()}
	cursor := p.head()
	watchers := []*watcher{replicas[0].watch(nil, cursor), replicas[1].watch(nil, cursor)}

	const writers, edits = 6, 15
	acknowledged := make([][]string, writers)
	var writing errgroup.Group
	for w := range writers {
		writing.Go(func() error {
			for i := range edits {
				r := widget(strconv.Itoa(w), fmt.Sprintf(`{"size":%d}`, i))
				response, err := replicas[(w+i)%2].api.Apply(p.ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{r}})
				if err != nil {
					return err
				}
				acknowledged[w] = append(acknowledged[w], version(response.GetResults()[0].GetResource()))
			}
			return nil
		})
	}
	check(t, writing.Wait())
	p.apply(widget("last", `{}`))

	changes := watchers[0].take(writers * edits)
	seen := make([][]string, writers)
	for _, c := range changes {
		w, err := strconv.Atoi(c.GetResource().GetMetadata().GetName())
		check(t, err)
		seen[w] = append(seen[w], version(c.GetResource()))
	}
	equal(t, "versions by writer", seen, acknowledged)
	equal(t, "order on the other replica", versions(watchers[1].take(len(changes))), versions(changes))

	const stoppedAt = 40
	resumed := p.replica().watch(nil, version(changes[stoppedAt].GetResource()))
	equal(t, "resumed on a new replica", versions(resumed.take(len(changes)-stoppedAt-1)), versions(changes[stoppedAt+1:]))
	for _, w := range append(watchers, resumed) {
		w.expect("ADDED last")
	}
}

func TestWatchSeesChangesThroughItsSelector(t *testing.T) {
	p := newControlPlane(t)
	w := p.watch(&apiv1.Selector{Kind: "widget", Namespace: "default", Labels: "env=prod"}, "")
	prod := map[string]string{"env": "prod"}
	r := p.put(widget("a", `{}`))
	p.apply(labelled(toy("Vault", "other-kind", ""), prod), inNamespace("team", labelled(widget("elsewhere", `{}`), prod)))
	p.apply(labelled(widget("a", `{}`), prod))
	p.apply(labelled(widget("a", `{"size":1}`), prod))
	p.apply(widget("a", `{"size":1}`))
	p.delete(r)
	p.apply(labelled(widget("last", `{}`), prod))
	w.expect("ADDED a", "MODIFIED a", "DELETED a", "ADDED last")
}

func TestBookmarksAdvanceAWatchPastUnselectedChanges(t *testing.T) {
	p := newControlPlane(t)
	w := p.watch(&apiv1.Selector{Kind: "vault"}, "")
	for want := version(p.put(widget("a", `{}`))); ; {
		response, err := w.stream.Recv()
		check(t, err)
		equal(t, "changes in a bookmark", response.GetChanges(), nil)
		if response.GetCursor() == want {
			return
		}
	}
}

func TestWatchRefusesAnExpiredOrInvalidCursor(t *testing.T) {
	t.Parallel()
	natsURL := startNATS(t).URL()
	p := start(t, newConfig(t, natsURL))
	pruned := p.head()
	p.apply(secret("a", nil), secret("b", nil))
	head := p.head()
	p.stop()

	p.config.ChangeRetention = 100 * time.Millisecond
	p = p.replica()
	open := func(cursor string) error {
		stream, err := p.api.Watch(p.ctx, &apiv1.WatchRequest{Cursor: cursor})
		check(t, err)
		_, err = stream.Recv()
		return err
	}
	conn := p.database()
	eventually(t, "the log is pruned", func() (empty bool) {
		check(t, conn.QueryRow(p.ctx, `SELECT NOT EXISTS (SELECT FROM changes)`).Scan(&empty))
		return empty
	})
	// A running replica may still have the pruned changes in memory, so a new one is started.
	p.stop()
	p.config.ChangeRetention = 0
	p = p.replica()

	refused(t, open(pruned), "CURSOR_EXPIRED", "list again")
	refused(t, open("nonsense"), "INVALID")
	check(t, open(head))

	// A restore gives the store another epoch.
	p.stop()
	p.restore()
	p = p.replica()
	refused(t, open(head), "CURSOR_EXPIRED", "list again")
}

func TestAWatchResumesAnywhereInAStoredCommit(t *testing.T) {
	p := newControlPlane(t)
	var all []*apiv1.Resource
	for i := range 1300 {
		all = append(all, secret(fmt.Sprint("s", i), nil))
	}
	live := p.watch(nil, "")
	p.apply(all...)
	p.apply(secret("last", nil))
	want := live.take(len(all) + 1)

	for _, seen := range []int{1, 249, 250, 251, 1299, 1300} {
		// A new replica has none of them in memory.
		resumed := p.replica().watch(nil, version(want[seen-1].GetResource()))
		equal(t, fmt.Sprint("the changes after ", seen), resumed.take(len(want)-seen), want[seen:])
	}
}
