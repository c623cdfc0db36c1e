package provider_test

import (
	"context"
	"io"
	"strings"
	"testing"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
)

func TestAFailedParentDoesNotAffectTheOthers(t *testing.T) {
	type spec struct {
		Reads string `json:"reads"`
	}
	secrets := provider.KindName{APIVersion: "v1", Kind: "Secret"}
	r := newRig(t).serve(must(provider.NewControllers(provider.Controller[spec, struct{ Read string }]{
		APIVersion: "example.com/v1", Name: "Kit", Related: []provider.KindName{secrets},
		Sync: func(
			_ context.Context, kit *provider.Parent[spec, struct{ Read string }],
		) (want provider.Desired[struct{ Read string }], _ error) {
			want.Status.Read = kit.Related(provider.Selection{KindName: secrets, Name: kit.Spec.Reads})[0].Name
			return want, nil
		},
	})))
	selection := &pb.Selection{Kind: &pb.KindName{ApiVersion: "v1", Kind: "Secret"}, Name: "a"}
	stream := must(r.client.Sync(t.Context(), &pb.SyncRequest{
		Definition: &pb.Definition{Kind: &pb.CompositeKind{ApiVersion: "example.com/v1", Kind: "Kit"}},
		Parents: []*pb.Parent{
			{
				Manifest: `{"spec":{"reads":"a"}}`, Related: []*pb.Related{
					{Selection: selection, Manifests: []string{`{"metadata":{"name":"a"}}`}},
				},
			},
			{Manifest: `{"spec":{"reads":"b"}}`},
			{Manifest: `{"spec":{"raeds":"a"}}`},
		},
	}))
	results := map[int32]*pb.SyncResult{}
	//nolint:errorlint // gRPC does not wrap it.
	for response, err := stream.Recv(); err != io.EOF; response, err = stream.Recv() {
		for _, result := range must(response, err).GetResults() {
			results[result.GetIndex()] = result
		}
	}
	if got := results[0].GetDesired().GetStatus(); got != `{"Read":"a"}` {
		t.Errorf("the valid parent got %v", results[0])
	}
	// This parent panics on the related resource that it has not received yet. Its selection must still be returned.
	if got := results[1]; !strings.Contains(got.GetError().GetMessage(), "panicked") ||
		len(got.GetRelated()) != 1 || got.GetRelated()[0].GetName() != "b" {
		t.Errorf("the parent that lacks a related resource got %v", got)
	}
	expectError(t, results[2].GetError(), pb.ErrorClass_ERROR_CLASS_TERMINAL, "did you mean reads")
}
