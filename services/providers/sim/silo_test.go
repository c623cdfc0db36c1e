package sim_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/sim"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

// siloRig serves one kind on a world that the test can change by hand.
type siloRig struct {
	*rig
	world   *simworld.World
	journal string
}

func serveSilos(t *testing.T, kind string) *siloRig {
	journal := filepath.Join(t.TempDir(), "journal")
	world := must(simworld.Open(journal, false))
	server := httptest.NewServer(world)
	t.Cleanup(server.Close)
	r := serveWith(t, sim.Options{World: server.Listener.Addr().String()})
	r.scope.Kind = kind
	return &siloRig{r, world, journal}
}

func (r *siloRig) byHand(op simworld.Op, storage simworld.Storage) {
	must(r.world.Do(r.t.Context(), simworld.Call{
		Op: op, Target: "sim", Kind: r.scope.GetKind(), Name: "a", Storage: storage,
	}))
}

func (r *siloRig) expectLosses(want ...string) {
	r.t.Helper()
	file := must(os.Open(r.journal))
	defer func() { _ = file.Close() }()
	var got []string
	must(simworld.Replay(file, func(e simworld.Entry) {
		if e.Lost > 0 {
			got = append(got, fmt.Sprint(e.Op, " ", e.Lost))
		}
	}))
	if !slices.Equal(got, want) {
		r.t.Errorf("the journal has the losses %q, want %q", got, want)
	}
}

func TestASiloSaysWhatALowerLimitWouldLose(t *testing.T) {
	r := serveSilos(t, "Silo")
	r.write("create", widget("a", `{"limit":10}`))
	r.byHand(simworld.Fill, simworld.Storage{Items: 7})
	for _, c := range []struct{ spec, loss string }{
		{`{"limit":7}`, ""},
		{`{"tag":2}`, ""},
		{`{"limit":4}`, "3 of 7 items"},
	} {
		differences := r.observe(widget("a", c.spec)).GetDifferences()
		if len(differences) != 1 || differences[0].GetLoss() != c.loss || differences[0].GetDestructive() != (c.loss != "") {
			t.Errorf("%s differs by %v, want the loss %q", c.spec, differences, c.loss)
		}
		r.write("update", widget("a", c.spec))
	}
	r.write("delete", widget("a", `{}`))
	r.expectLosses("update 3", "delete 4")
}

func TestABlindSiloOverwritesWhatItCannotSee(t *testing.T) {
	r := serveSilos(t, "BlindSilo")
	r.byHand(simworld.Create, simworld.Storage{Limit: 9, BlockSize: 1, Tag: 1, Items: 5})
	blind := &pb.Resource{Uid: "uid-a", Name: "a", IdempotencyKey: "key", ForProvider: `{}`}
	if seen := r.observe(blind); seen.GetExists() || seen.GetNameIsFree() {
		t.Errorf("before its create, it saw %v", seen)
	}
	r.write("create", blind)
	if seen := r.observe(blind); seen.GetAtProvider() != `{"blockSize":1,"items":0,"limit":100,"name":"a","tag":1}` {
		t.Errorf("after its create, it saw %v", seen)
	}
	r.expectLosses("create 5")
}
