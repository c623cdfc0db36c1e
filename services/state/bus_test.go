package state_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// natsProxy forwards a fixed address to the NATS server on a port. While the port is zero, it drops connections.
type natsProxy struct {
	listener net.Listener
	port     atomic.Int64
}

func newNATSProxy(t *testing.T) *natsProxy {
	c := &natsProxy{listener: listen(t)}
	t.Cleanup(func() { _ = c.listener.Close() })
	go func() {
		for {
			client, err := c.listener.Accept()
			if err != nil {
				return
			}
			go c.forward(client)
		}
	}()
	return c
}

func (c *natsProxy) forward(client net.Conn) {
	defer func() { _ = client.Close() }()
	port := c.port.Load()
	if port == 0 {
		return
	}
	server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// published reads the stream of changes until it has a version. It returns the changes by version, and all the raw
// messages as text.
func published(p *controlPlane, natsURL, until string) (map[string]bus.Change, string) {
	t := p.t
	t.Helper()
	conn, err := nats.Connect(natsURL)
	check(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(t, err)
	changes := map[string]bus.Change{}
	raw := ""
	next := uint64(1)
	eventually(t, until+" is published", func() bool {
		stream, err := js.Stream(p.ctx, bus.ChangesStream)
		for ; err == nil; next++ {
			var msg *jetstream.RawStreamMsg
			if msg, err = stream.GetMsg(p.ctx, next); err != nil {
				break
			}
			var part []bus.Change
			check(t, json.Unmarshal(msg.Data, &part))
			for _, c := range part {
				changes[c.ResourceVersion] = c
			}
			raw += fmt.Sprint(msg.Header, string(msg.Data))
		}
		_, done := changes[until]
		return done
	})
	return changes, raw
}

// awaitWakeup takes wake-ups from a lane, and claims nothing, until one names r.
func awaitWakeup(p *controlPlane, natsURL string, lane workerv1.Lane, r *apiv1.Resource) {
	p.t.Helper()
	b, err := bus.Connect(natsURL, bus.Security{}, "test", slog.New(slog.DiscardHandler))
	check(p.t, err)
	defer b.Close()
	queue := b.Queue(lane)
	eventually(p.t, "a wake-up names "+manifest.ShortName(r), func() bool {
		delivery, err := queue.Next(p.ctx)
		if err != nil || delivery == nil {
			return false
		}
		delivery.Done()
		return slices.ContainsFunc(delivery.Items, func(item *workerv1.WakeupItem) bool { return item.GetId() == uid(r) })
	})
}

func TestStreamOfChangesHasEveryKeyAndNoContents(t *testing.T) {
	p := newControlPlane(t)
	w := p.watch(nil, "")
	r := p.put(labelled(widget("a", `{"color":"contents"}`), map[string]string{"contents": "contents"}))
	p.replica().apply(secret("s", map[string]string{"contents": "contents"}))
	p.delete(r)

	changes, raw := published(p, p.config.NATSURL, p.head())
	for _, c := range w.take(4) {
		meta := c.GetResource().GetMetadata()
		kind, _, _ := strings.Cut(manifest.FullName(c.GetResource()), "/")
		equal(t, "published change", changes[meta.GetResourceVersion()], bus.Change{
			Epoch:           strings.Split(meta.GetResourceVersion(), "-")[0],
			ResourceVersion: meta.GetResourceVersion(), Type: strings.TrimPrefix(c.GetType().String(), "CHANGE_TYPE_"),
			Kind: kind, Namespace: meta.GetNamespace(), Name: meta.GetName(), UID: meta.GetUid(),
		})
	}
	if strings.Contains(raw, "contents") {
		t.Errorf("the stream holds contents: %s", raw)
	}
}

func TestBusOutageLosesNoChangeOrWakeup(t *testing.T) {
	t.Parallel()
	proxy := newNATSProxy(t)
	p := start(t, newConfig(t, "nats://"+proxy.listener.Addr().String())).withToys()
	w := p.replica().watch(nil, "")

	// The bus is unavailable at startup, and the second time it has also lost all its messages.
	for _, name := range []string{"a", "b"} {
		r := p.put(widget(name, `{}`))
		w.expect("ADDED " + name)

		server := startNATS(t)
		proxy.port.Store(int64(server.Port()))
		published(p, server.URL(), version(r))
		awaitWakeup(p, server.URL(), workerv1.Lane_LANE_EDIT, r)
		proxy.port.Store(0)
		server.Stop()
	}
}

func TestLostWakeupIsSentAgain(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(widget("a", `{}`))
	awaitWakeup(p, p.config.NATSURL, workerv1.Lane_LANE_EDIT, r)
	awaitWakeup(p, p.config.NATSURL, workerv1.Lane_LANE_EDIT, r)
	p.claim(r)
}

func TestLargeApplyUsesTheBulkLane(t *testing.T) {
	p := newControlPlane(t)
	var many []*apiv1.Resource
	for i := range 100 {
		many = append(many, widget(fmt.Sprint("w", i), `{}`))
	}
	awaitWakeup(p, p.config.NATSURL, workerv1.Lane_LANE_BULK, p.apply(many...).GetResource())
}
