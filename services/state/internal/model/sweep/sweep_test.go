package sweep_test

import (
	"maps"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
)

const role = "role.db.example"

var now = time.Date(2030, 1, 1, 0, 0, 0, 1, time.UTC)

func catalogWith(own time.Duration) *catalog.Catalog {
	record := &storev1.KindRecord{Kind: &apiv1.Kind{Group: "db.example", Kind: "Role"}, Traits: &providerv1.Traits{}}
	if own > 0 {
		record.Traits.PollInterval = durationpb.New(own)
	}
	return catalog.New().WithRegistered([]*storev1.KindRecord{record})
}

func TestInterval(t *testing.T) {
	for _, c := range []struct {
		name         string
		server, kind time.Duration
		annotation   string
		want         time.Duration
	}{
		{"a minute by default", 0, 0, "", time.Minute},
		{"the server's where the kind has none", time.Second, 0, "", time.Second},
		{"the kind's own", 0, time.Hour, "", time.Hour},
		{"the operator's before the kind's", time.Second, time.Hour, "", time.Second},
		{"the resource's before all", time.Second, time.Hour, "7s", 7 * time.Second},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, id := sweep.Schedule{Poll: c.server}, sweep.ID(role, c.annotation, "uid-f", "")
			first := s.Next(id, catalogWith(c.kind), now)
			if !first.After(now) || first.Sub(now) > c.want {
				t.Errorf("the first sweep is due in %s", first.Sub(now))
			}
			if got := s.Next(id, catalogWith(c.kind), first).Sub(first); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestSlicesSpreadOverTheIntervalAndKeepTheirOffsets(t *testing.T) {
	var s sweep.Schedule
	quarters := map[time.Duration]int{}
	for _, digit := range "0123456789abcdef" {
		id := sweep.ID(role, "", "uid-"+string(digit), "")
		due := s.Next(id, catalogWith(0), now)
		quarters[due.Sub(now)/(15*time.Second)]++
		if next := s.Next(id, catalogWith(0), due.Add(20*time.Second)); next.Sub(due) != time.Minute {
			t.Errorf("after a slow sweep, %s is due %s later", id, next.Sub(due))
		}
	}
	if !maps.Equal(quarters, map[time.Duration]int{0: 4, 1: 4, 2: 4, 3: 4}) {
		t.Errorf("slices by quarter: %v", quarters)
	}
}

func TestEqualIntervalsShareASlice(t *testing.T) {
	a, b := sweep.ID(role, "60s", "uid-1", ""), sweep.ID(role, "1m", "other-1", "")
	if a != b || work.Parse(a.String()).Type != work.Sweep {
		t.Errorf("got %s and %s", a, b)
	}
}
