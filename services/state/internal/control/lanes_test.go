package control

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/setpoint/setpoint/services/state/internal/store"
)

// edits sends single writes over some connections in turn, and counts those that pass for edits.
func edits(p *pace, connections []context.Context, rounds int, pause time.Duration) (count int) {
	for range rounds {
		for _, ctx := range connections {
			load, answered := p.count(ctx, 1)
			if answered(); !load {
				count++
			}
		}
		time.Sleep(pause)
	}
	return count
}

func connect(t *testing.T, count int) (all []context.Context) {
	for port := range count {
		all = append(all, peer.NewContext(t.Context(), &peer.Peer{Addr: &net.TCPAddr{Port: port}}))
	}
	return all
}

func TestALoadOfSmallWritesIsToldFromEdits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pace
		script := connect(t, 1)
		if got := edits(&p, script, 30, time.Millisecond); got != store.SmallOp {
			t.Errorf("%d writes of one loop were edits, want its first %d", got, store.SmallOp)
		}
		time.Sleep(3 * paceWindow)
		if got := edits(&p, connect(t, 100), 16, time.Millisecond); got != 100 {
			t.Errorf("%d writes of 100 loops were edits, want the first of each", got)
		}
		if got := edits(&p, script, 20, 200*time.Millisecond); got != 20 {
			t.Errorf("%d of 20 unhurried writes beside the load were edits", got)
		}
	})
}
