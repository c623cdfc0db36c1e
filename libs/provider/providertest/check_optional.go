package providertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// This file checks the optional parts of the protocol.

const errLeavesNoTrace = skip("the external resource leaves no trace in its target")

func (t *caseRun) checkList(ctx context.Context) error {
	res, err := t.existing(ctx)
	if err != nil {
		return err
	}
	if t.leavesNoTrace {
		return errLeavesNoTrace
	}
	var entries []*pb.Found
	listed, err := poll(ctx, res.kind.grace(), func() (_ bool, err error) {
		entries, err = res.list(ctx)
		return len(entries) > 0, err
	})
	switch {
	case !listed:
		return cmp.Or(err,
			fmt.Errorf("List has nothing with the target %q and the identity %q", res.seen.GetTarget(), res.identity(res.seen)))
	case len(entries) > 1 && len(res.seen.GetParts()) == 0:
		return fmt.Errorf("List has %s %d times", res, len(entries))
	}
	for _, found := range entries {
		if err := res.matchesListed(ctx, found); err != nil {
			return err
		}
	}
	return nil
}

// list returns the listed entries for this external resource, and ignores all others.
func (res *testResource) list(ctx context.Context) ([]*pb.Found, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var entries []*pb.Found
	stream, err := res.client.List(ctx, &pb.ListRequest{Scope: res.scope(res.kind)})
	for err == nil {
		var response *pb.ListResponse
		response, err = stream.Recv()
		for _, found := range response.GetThings() {
			if found.GetTarget() == res.seen.GetTarget() &&
				cmp.Or(found.GetIdentity(), found.GetExternalName()) == res.identity(res.seen) {
				res.secrets.scan("what List found", found.GetForProvider(), found.GetExternalName())
				entries = append(entries, found)
			}
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return entries, nil
	case status.Code(err) == codes.Unimplemented:
		return nil, skip("the kind cannot be listed")
	default:
		return nil, fmt.Errorf("list: %w", res.callFailed(err))
	}
}

// matchesListed observes the external resource with the spec that setpoint discover would print.
func (res *testResource) matchesListed(ctx context.Context, found *pb.Found) error {
	spec, err := jsondoc.ParseObject(found.GetForProvider())
	// A secret that is required cannot be listed.
	if err == nil && len(res.kind.forProvider.sensitive(res.spec)) == 0 {
		err = res.kind.forProvider.check(spec)
	}
	if err != nil {
		return fmt.Errorf("the listed forProvider %w", err)
	}
	observer := res.duplicate().resource
	observer.ExternalName = found.GetExternalName()
	observer.ForProvider = found.GetForProvider()
	got, err := res.observe(ctx, res.kind, observer)
	switch {
	case err != nil:
		return fmt.Errorf("with the listed forProvider: %w", err)
	case !got.GetExists() || cmp.Or(got.GetIdentity(), found.GetExternalName()) != res.identity(res.seen):
		return fmt.Errorf("the listed name %q and its forProvider do not lead to the external resource",
			found.GetExternalName())
	case len(got.GetDifferences()) > 0:
		return fmt.Errorf("the external resource does not match the listed forProvider: %s", differences(got))
	default:
		return nil
	}
}

func (t *caseRun) checkWatch(ctx context.Context) error {
	if !t.description.watches {
		return skip("the provider does not watch")
	}
	if t.leavesNoTrace {
		return errLeavesNoTrace
	}
	res, err := t.newAbsent(ctx)
	if err != nil {
		return err
	}
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := t.client.Watch(watching, &pb.WatchRequest{
		Scope: &pb.Scope{ApiVersion: res.kind.apiVersion, Config: t.Config},
	})
	if err != nil {
		return fmt.Errorf("watch: %w", t.callFailed(err))
	}
	await := func(what string, wanted func(*pb.WatchResponse) bool) error {
		timer := time.AfterFunc(t.Patience, cancel)
		defer timer.Stop()
		for {
			switch response, err := stream.Recv(); {
			case err != nil && watching.Err() != nil:
				return fmt.Errorf("within %s, Watch did not %s", t.Patience, what)
			case err != nil:
				return fmt.Errorf("watch: %w", t.callFailed(err))
			case response.GetTarget() != res.absent.GetTarget():
				return fmt.Errorf("Watch names the target %q, and Observe %q", response.GetTarget(), res.absent.GetTarget())
			case wanted(response):
				return nil
			}
		}
	}
	if err := await(`say "everything" to show that it is listening`, (*pb.WatchResponse).GetEverything); err != nil {
		return err
	}
	if _, err := res.create(ctx); err != nil {
		return err
	}
	identity := res.identity(res.seen)
	if _, err := res.delete(ctx); err != nil {
		return err
	}
	return await(fmt.Sprintf("hint at the %s %q, which was created and deleted", res.kind.name, identity),
		func(response *pb.WatchResponse) bool {
			return response.GetEverything() || slices.ContainsFunc(response.GetHints(), func(h *pb.Hint) bool {
				return h.GetKind() == res.kind.name && h.GetIdentity() == identity
			})
		})
}
