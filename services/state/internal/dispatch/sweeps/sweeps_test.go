package sweeps

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
)

func TestCompactPageKeepsOwnershipAndDropsTheTimesOfACompletedCreate(t *testing.T) {
	for _, established := range []bool{true, false} {
		want := &workerv1.Ledger{
			Target: "cluster", Incarnation: "7", Origin: workerv1.Origin_ORIGIN_CREATED, Established: established,
			IdempotencyKey: "key", CreateUnresolved: !established, Digest: []byte("digest"),
		}
		got, now := want.CloneVT(), timestamppb.Now()
		got.Identity, got.ExternalName, got.BornWith = "identity", "name", []byte("spec")
		got.CreatePendingTime, got.CreateSucceededTime, got.DoubtAbsenceUntil = now, now, now
		if !established {
			want.CreatePendingTime, want.CreateSucceededTime, want.DoubtAbsenceUntil = now, now, now
		}
		compactPage([]*workerv1.Managed{{Ledger: got}})
		if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
			t.Errorf("established %v (-want +got):\n%s", established, diff)
		}
	}
}
