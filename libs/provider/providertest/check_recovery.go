package providertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func (t *caseRun) checkLostReply(ctx context.Context) error {
	k := t.subject.kind
	if !k.byName() && !k.byKey() {
		return skip("the kind says that only a person can find it")
	}
	// double represents a second external resource with the same idempotency key. It is registered first, and so is
	// cleaned up last.
	second := t.newResource(t.subject, t.spec)
	res, err := t.newAbsent(ctx)
	if err != nil {
		return err
	}
	m := res.mutation()
	second.resource = proto.CloneOf(m.GetResource())
	second.absent = res.absent
	second.sent = k.byKey()
	// This is all that a worker has if the provider has forgotten the call too.
	find := func() (*pb.Observation, error) { return t.observe(ctx, k, m.GetResource()) }
	if err := res.createWithLostReply(ctx, m, find); err != nil {
		return err
	}
	if t.leavesNoTrace {
		// Such a resource is recovered by creating it again.
		res.resource.Owned = false
		_, err := res.create(ctx)
		return err
	}
	var found *pb.Observation
	there, err := poll(ctx, k.grace(), func() (_ bool, err error) {
		found, err = find()
		return found.GetExists(), err
	})
	id := cmp.Or(m.GetResource().GetExternalName(), found.GetExternalName())
	switch {
	case err != nil:
		return err
	case !there:
		return errors.New("the external resource was created, and is not found without the create's answer")
	case id == "" || id != cmp.Or(res.resource.GetExternalName(), id):
		return fmt.Errorf("the external resource that its key finds has the id %q, and the create made %q",
			id, res.resource.GetExternalName())
	}
	if err := res.awaitAvailable(ctx); err != nil {
		return err
	}
	if _, err := res.delete(ctx); err != nil {
		return err
	}
	if got, err := second.refresh(ctx); err != nil || got.GetExists() {
		return cmp.Or(err, errors.New("the external resource was made twice: after its delete, its key finds another"))
	}
	return nil
}

// createWithLostReply sends a create and cancels the call as soon as the provider has received it. It then acts as
// a worker would, until the external resource has been created.
func (res *testResource) createWithLostReply(
	ctx context.Context, m *pb.Mutation, find func() (*pb.Observation, error),
) error {
	uncancelled := context.WithoutCancel(ctx)
	answer, err := res.createAndCancel(uncancelled, m)
	end, followErr := res.follow(uncancelled, res.kind, m, nil)
	if end == nil && answer.GetRunning() == nil {
		end = answer // The cleanup needs it, though a worker would not have it.
	}
	res.record(create, m, end)
	if err != nil || followErr != nil {
		return cmp.Or(err, followErr)
	}
	if end.GetDone() != nil {
		return nil
	}
	// The provider may abort a write when its call is cancelled.
	waitTime := time.Until(res.effectDeadline)
	if refused(end) {
		waitTime = res.kind.grace()
	}
	there, err := poll(ctx, waitTime, func() (bool, error) {
		got, err := find()
		return got.GetExists(), err
	})
	switch {
	case there && refused(end):
		return fmt.Errorf("the create counts as refused, and yet it made the external resource: %s",
			end.GetError().GetMessage())
	case there || err != nil:
		return err
	}
	_, err = res.write(ctx, create, res.mutation)
	return err
}

// createAndCancel sends a create and cancels the call. It returns the response if that arrived first.
func (res *testResource) createAndCancel(ctx context.Context, m *pb.Mutation) (*pb.Operation, error) {
	call, cancel := context.WithCancel(ctx)
	defer cancel()
	answered := make(chan *pb.Operation, 1)
	go func() {
		results, _ := res.call(call, res.kind, create, m) // The call is expected to be cancelled.
		answered <- results[0].GetOperation()
	}()
	_, err := poll(ctx, res.kind.timeout(), func() (bool, error) {
		state, err := res.getOperation(ctx, m)
		return state != nil || len(answered) > 0, err
	})
	cancel()
	return <-answered, err
}

// The bad item has a truncated forProvider, because no single value is invalid forevery kind.
func (t *caseRun) checkBatch(ctx context.Context) error {
	res, err := t.newAbsent(ctx)
	if err != nil {
		return err
	}
	bad := t.newResource(t.subject, t.spec)
	if err := bad.confirmAbsent(ctx); err != nil {
		return err
	}
	cut := bad.mutation()
	whole := res.mutation()
	cut.Resource.ForProvider = cut.GetResource().GetForProvider()[:len(cut.GetResource().GetForProvider())-1]
	ends, err := t.mutateAll(ctx, res.kind, create, cut, whole)
	res.record(create, whole, ends[1])
	// If both items name the same external resource, the good item cleans it up.
	if res.identity(res.absent) != bad.identity(bad.absent) || !res.kind.byName() {
		bad.record(create, cut, ends[0])
		if !bad.created {
			bad.effectDeadline = time.Time{}
		}
	}
	switch {
	case err != nil:
		return err
	case ends[1].GetDone() == nil:
		return fmt.Errorf("a create failed beside a bad item: %s", ends[1].GetError().GetMessage())
	}
	if err := res.awaitAvailable(ctx); err != nil {
		return err
	}
	results, err := t.observeAll(ctx, res.kind, res.resource, cut.GetResource(), res.resource)
	if err != nil {
		return fmt.Errorf("observe: %w", err)
	}
	for _, i := range []int{0, 2} {
		if got := results[i].GetObservation(); !got.GetExists() || res.identity(got) != res.identity(res.seen) {
			return fmt.Errorf("%s was not observed beside a bad item: %s", res,
				cmp.Or(results[i].GetError().GetMessage(), "the answer is for another external resource"))
		}
	}
	return nil
}
