package store

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/testkit/proptest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

func TestDecodeForCheckOmitsOnlyTheFieldsThatChecksDoNotRead(t *testing.T) {
	proptest.Check(t, 300, func(t *rapid.T) {
		want, withStatus := drawRecord(t), rapid.Bool().Draw(t, "withStatus")
		got, err := decodeForCheck(stored(t, want), withStatus)
		if want.GetLedger().GetEstablished() {
			want.Applied = nil
			want.Authorship = nil
			want.Sweep = ""
			m := want.Meta()
			m.Labels = nil
			m.Annotations = nil
			m.Finalizers = nil
			m.ResourceVersion = ""
			m.CreationTimestamp = nil
			if !withStatus {
				want.Resource.Status = ""
			}
		}
		if err != nil || !proto.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func FuzzADamagedRecordFailsWithoutAPanic(f *testing.F) {
	encoded, err := proto.Marshal(&Record{
		Resource: &apiv1.Resource{
			Spec: "{}", Status: "{}",
			Metadata: &apiv1.Metadata{Name: "a", Annotations: map[string]string{"b": "c"}, Generation: 3},
		},
		Ledger: &workerv1.Ledger{Established: true, Digest: []byte{1}}, Sweep: "s", Paused: true,
	})
	if err != nil {
		f.Fatal(err)
	}
	for end := range len(encoded) + 1 {
		f.Add(encoded[:end])
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		_, err := decodeForCheck(encoded, true)
		if err != nil && (!errors.Is(err, pg.ErrUnreadable) || pg.Decode(encoded, &Record{}) == nil) {
			t.Errorf("decodeForCheck fails with %v, and Decode with %v", err, pg.Decode(encoded, &Record{}))
		}
	})
}
