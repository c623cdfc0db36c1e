package digest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func second(n int) time.Time { return time.Unix(1e9+int64(n), 0).UTC() }

func rulesFor(events string) Rules {
	return Rules{Events: strings.Fields(events), Settle: 5 * time.Second, Interval: 10 * time.Second}
}

func stateAt(at int, name, word string) *workerv1.ResourceState {
	s := &workerv1.ResourceState{
		Ref: &apiv1.ResourceRef{Kind: "widget", Name: name, Uid: name}, Time: timestamppb.New(second(at)),
	}
	switch word {
	case "fails":
		s.Health, s.Reason, s.Message = health.Failing, status.ReconcileError, "attempt at "+strconv.Itoa(at)
	case "held", "held-again":
		s.Health, s.Reason, s.Generation = health.Failing, status.AwaitingApproval, int64(len(word))
	case "missing":
		s.Health, s.Reason = health.Failing, status.Missing
	case "ready":
		s.Health = health.Ready
	case "converging":
		s.Health = health.Converging
	}
	return s
}

func TestWhatIsReported(t *testing.T) {
	for _, c := range []struct {
		name, events string
		// script has the states of one resource by the second. No batch is taken before outageEnds.
		script     map[int]string
		outageEnds int
		want       string
	}{
		{"a failure is reported once", "", map[int]string{0: "fails", 3: "fails", 40: "fails"}, 0, "Failing"},
		{"a brief failure is not reported", "", map[int]string{0: "fails", 4: "ready"}, 0, ""},
		{"a failure that an edit ends at once is not reported", "", map[int]string{0: "fails", 2: "converging"}, 0, ""},
		{"a recovery follows a failure", "", map[int]string{0: "fails", 20: "converging", 40: "ready"}, 0,
			"Failing Recovered"},
		{"a brief recovery is not reported", "", map[int]string{0: "fails", 20: "ready", 22: "fails"}, 0, "Failing"},
		{"a failed fix is no new failure", "", map[int]string{0: "fails", 20: "converging", 40: "fails"}, 0, "Failing"},
		{"a second failure is reported", "", map[int]string{0: "fails", 20: "ready", 40: "fails"}, 0,
			"Failing Recovered Failing"},
		{"another type of problem is reported", "", map[int]string{0: "fails", 20: "missing"}, 0, "Failing Missing"},
		{"each hold is reported", "", map[int]string{0: "held", 20: "held-again"}, 0, "AwaitingApproval AwaitingApproval"},
		{"a delete is no recovery", "", map[int]string{0: "fails", 20: "gone"}, 0, "Failing"},
		{"a move is no new failure", "", map[int]string{0: "fails", 20: "gone", 21: "fails"}, 0, "Failing"},
		{"no recovery follows a problem that was not asked for", "Missing Recovered",
			map[int]string{0: "fails", 20: "ready"}, 0, ""},
		{"recoveries may be left out", "Failing", map[int]string{0: "fails", 20: "ready", 40: "fails"}, 0, "Failing Failing"},
		{"an older problem and its end are not reported", "", map[int]string{0: "old", 9: "fails", 20: "ready"}, 0, ""},
		{"a repair is reported", "", map[int]string{0: "repair"}, 0, "DriftRepaired"},
		{"repairs may be left out", "Failing", map[int]string{0: "repair"}, 0, ""},
		{"an outage loses no failure that has ended", "", map[int]string{0: "fails", 20: "ready", 30: "gone"}, 60,
			"Failing Recovered"},
		{"the last message after an outage is true", "", map[int]string{0: "fails", 20: "ready", 40: "fails"}, 60, "Failing"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rules, d := rulesFor(c.events), &Digest{}
			var got []string
			for at := range 100 {
				switch word := c.script[at]; word {
				case "":
				case "old":
					d.Ignore(stateAt(at, "a", "fails"))
				case "repair":
					d.Repair(rules, stateAt(at, "a", word))
				default:
					d.Observe(rules, stateAt(at, "a", word))
				}
				d.Advance(rules, second(at))
				if d = reloaded(t, d); at < c.outageEnds {
					continue
				}
				for _, m := range d.Batch(rules, second(at)) {
					got = append(got, string(m.Event))
					if r := m.Resources[0]; m.Count != 1 || r.Name != "a" || m.Event == Failing && r.Message == "" {
						t.Errorf("got %+v", m)
					}
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			d.Observe(rules, stateAt(100, "a", "gone"))
			if d.Advance(rules, second(200)); len(d.Entries) > 0 {
				t.Errorf("a deleted resource is still followed: %+v", d.Entries["a"])
			}
		})
	}
}

// reloaded returns a digest as it is after a restart.
func reloaded(t *testing.T, d *Digest) (again *Digest) {
	encoded, err := json.Marshal(d)
	if err == nil {
		err = json.Unmarshal(encoded, &again)
	}
	if err != nil {
		t.Fatal(err)
	}
	return again
}

func TestAReplayTellsLongFailuresFromBriefOnes(t *testing.T) {
	var d Digest
	rules := rulesFor("")
	for _, s := range []*workerv1.ResourceState{
		stateAt(0, "brief", "fails"), stateAt(0, "long", "fails"), stateAt(1, "brief", "ready"), stateAt(60, "long", "ready"),
	} {
		d.Observe(rules, s)
	}
	d.Advance(rules, second(600))
	batch := d.Batch(rules, second(600))
	if len(batch) != 2 || batch[0].Count != 1 || batch[0].Resources[0].Name != "long" || batch[1].Event != Recovered {
		t.Errorf("got %+v", batch)
	}
}

func TestAStormGivesAHandfulOfMessages(t *testing.T) {
	// A drift check reaches one sixteenth of the resources at a time.
	for _, poll := range []int{1, 60, 600} {
		var d Digest
		rules := rulesFor("")
		failed, reported, messages := 0, 0, 0
		for at := range 1000 {
			for ; failed < 1000 && failed*16/1000*poll/16 <= at; failed++ {
				d.Observe(rules, stateAt(at, fmt.Sprint("w", failed), "fails"))
			}
			d.Advance(rules, second(at))
			for _, m := range d.Batch(rules, second(at)) {
				reported, messages = reported+m.Count, messages+1
				if len(m.Resources) != maxNamed {
					t.Errorf("a message names %d resources", len(m.Resources))
				}
			}
		}
		if reported != 1000 || messages > 7 {
			t.Errorf("over %d s, %d messages report %d failures", poll, messages, reported)
		}
	}
}

func TestADigestIsBounded(t *testing.T) {
	var d Digest
	for i := range MaxTracked + 1 {
		d.Observe(rulesFor(""), stateAt(0, strconv.Itoa(i), "fails"))
		d.Repair(rulesFor(""), stateAt(0, strconv.Itoa(i), ""))
	}
	if len(d.Entries) != MaxTracked || !d.Overflowed || len(d.Repairs.Resources) != maxNamed {
		t.Errorf("it has %d entries and %d repairs", len(d.Entries), len(d.Repairs.Resources))
	}
}
