package store

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func FuzzOmittingFieldsKeepsAllOthers(f *testing.F) {
	for _, size := range []int{0, 100, 200, 20_000} {
		long := strings.Repeat("x", size)
		encoded, err := proto.Marshal(&Record{
			Resource: &apiv1.Resource{Spec: "{}", Status: long, Metadata: &apiv1.Metadata{Name: "a", Annotations: map[string]string{"b": long}, Generation: 3}},
			Ledger:   &workerv1.Ledger{Established: true, CreatePendingTime: timestamppb.Now(), Digest: []byte{1}}, Sweep: "s", Paused: true,
		})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(encoded)
		f.Add(encoded[:len(encoded)/2])
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		short := unchecked.copy(nil, encoded)
		got, want, lenient := &Record{}, &Record{}, proto.UnmarshalOptions{DiscardUnknown: true}
		if lenient.Unmarshal(encoded, want) != nil {
			return
		}
		want.Applied, want.Authorship, want.Sweep = nil, nil, ""
		if m := want.GetResource().GetMetadata(); m != nil {
			m.Labels, m.Annotations, m.Finalizers, m.ResourceVersion, m.CreationTimestamp = nil, nil, nil, "", nil
		}
		if l := want.GetLedger(); l != nil {
			l.CreatePendingTime, l.CreateSucceededTime, l.DoubtAbsenceUntil = nil, nil, nil
		}
		if err := lenient.Unmarshal(short, got); err != nil || !proto.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	})
}
