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

// The checks of what a provider need not offer.

const errTraceless = skip("the thing leaves no trace in its target")

func (t *trial) checkList(ctx context.Context) error {
	th, err := t.live(ctx)
	if err != nil {
		return err
	}
	if t.traceless {
		return errTraceless
	}
	var entries []*pb.Found
	listed, err := within(ctx, th.kind.grace(), func() (_ bool, err error) {
		entries, err = th.list(ctx)
		return len(entries) > 0, err
	})
	switch {
	case !listed:
		return cmp.Or(err, fmt.Errorf("List has nothing with the target %q and the identity %q", th.seen.GetTarget(), th.identity(th.seen)))
	case len(entries) > 1 && len(th.seen.GetParts()) == 0:
		return fmt.Errorf("List has %s %d times", th, len(entries))
	}
	for _, found := range entries {
		if err := th.matchesListed(ctx, found); err != nil {
			return err
		}
	}
	return nil
}

// list returns the entries that are about the thing. Other things are not looked at.
func (th *thing) list(ctx context.Context) ([]*pb.Found, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var entries []*pb.Found
	stream, err := th.client.List(ctx, &pb.ListRequest{Scope: th.scope(th.kind)})
	for err == nil {
		var response *pb.ListResponse
		response, err = stream.Recv()
		for _, found := range response.GetThings() {
			if found.GetTarget() == th.seen.GetTarget() && cmp.Or(found.GetIdentity(), found.GetExternalName()) == th.identity(th.seen) {
				th.secrets.scan("what List found", found.GetForProvider(), found.GetExternalName())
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
		return nil, fmt.Errorf("list: %w", th.broken(err))
	}
}

// matchesListed observes as the resource would that setpoint discover prints.
func (th *thing) matchesListed(ctx context.Context, found *pb.Found) error {
	spec, err := jsondoc.ParseObject(found.GetForProvider())
	// A secret that is required cannot be listed.
	if err == nil && len(th.kind.forProvider.sensitive(th.spec)) == 0 {
		err = th.kind.forProvider.check(spec)
	}
	if err != nil {
		return fmt.Errorf("the listed forProvider %w", err)
	}
	observer := th.twin().resource
	observer.ExternalName, observer.ForProvider = found.GetExternalName(), found.GetForProvider()
	got, err := th.observe(ctx, th.kind, observer)
	switch {
	case err != nil:
		return fmt.Errorf("with the listed forProvider: %w", err)
	case !got.GetExists() || cmp.Or(got.GetIdentity(), found.GetExternalName()) != th.identity(th.seen):
		return fmt.Errorf("the listed name %q and its forProvider do not lead to the thing", found.GetExternalName())
	case len(got.GetDifferences()) > 0:
		return fmt.Errorf("the thing does not match the listed forProvider: %s", differences(got))
	default:
		return nil
	}
}

func (t *trial) checkWatch(ctx context.Context) error {
	if !t.description.watches {
		return skip("the provider does not watch")
	}
	if t.traceless {
		return errTraceless
	}
	th, err := t.fresh(ctx)
	if err != nil {
		return err
	}
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := t.client.Watch(watching, &pb.WatchRequest{Scope: &pb.Scope{ApiVersion: th.kind.apiVersion, Config: t.Config}})
	if err != nil {
		return fmt.Errorf("watch: %w", t.broken(err))
	}
	await := func(what string, wanted func(*pb.WatchResponse) bool) error {
		timer := time.AfterFunc(t.Patience, cancel)
		defer timer.Stop()
		for {
			switch response, err := stream.Recv(); {
			case err != nil && watching.Err() != nil:
				return fmt.Errorf("within %s, Watch did not %s", t.Patience, what)
			case err != nil:
				return fmt.Errorf("watch: %w", t.broken(err))
			case response.GetTarget() != th.absent.GetTarget():
				return fmt.Errorf("Watch names the target %q, and Observe %q", response.GetTarget(), th.absent.GetTarget())
			case wanted(response):
				return nil
			}
		}
	}
	if err := await(`say "everything" to show that it is listening`, (*pb.WatchResponse).GetEverything); err != nil {
		return err
	}
	if _, err := th.create(ctx); err != nil {
		return err
	}
	identity := th.identity(th.seen)
	if _, err := th.delete(ctx); err != nil {
		return err
	}
	return await(fmt.Sprintf("hint at the %s %q, which was created and deleted", th.kind.name, identity), func(response *pb.WatchResponse) bool {
		return response.GetEverything() || slices.ContainsFunc(response.GetHints(), func(h *pb.Hint) bool {
			return h.GetKind() == th.kind.name && h.GetIdentity() == identity
		})
	})
}
