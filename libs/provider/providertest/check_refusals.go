package providertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// The checks of writes that must not happen.

// checkTakenName sends the create of a second resource, unless Setpoint would not send it unasked.
func (t *trial) checkTakenName(ctx context.Context) error {
	th, err := t.live(ctx)
	if err != nil {
		return err
	}
	if t.traceless || len(th.seen.GetParts()) > 0 {
		return skip("resources may share the thing")
	}
	before, err := th.look(ctx)
	if err != nil {
		return err
	}
	rival := th.twin()
	if rival.reserve(); t.changed != nil {
		// With other values, a takeover shows even where there is no stamp.
		if _, err := th.edit(ctx, t.changed); err == nil {
			rival.resource.ForProvider = jsondoc.Encode(t.changed)
		}
	}
	advice := "it must fail, or the kind must set create_may_overwrite"
	if th.kind.traits.GetCreateMayOverwrite() {
		got, err := t.observe(ctx, th.kind, rival.resource)
		if err != nil || got.GetExists() || !got.GetNameIsFree() {
			return err
		}
		advice = "its observation must not say name_is_free"
	}
	end, err := rival.send(ctx, create, rival.mutation())
	if err != nil {
		return err
	}
	if !th.kind.byName() && rival.resource.GetExternalName() != th.resource.GetExternalName() {
		return th.outlasts(ctx, rival, before, advice)
	}
	// Whatever it did was done to a thing that exists, so nothing is still to show.
	rival.settles = time.Time{}
	switch {
	case end.GetDone() != nil:
		return errors.New("a create of the same name for another resource worked; " + advice)
	case !refused(end):
		return fmt.Errorf("a create of a name that is taken left its outcome unknown, so Setpoint could adopt a stranger's thing; class it as a refusal: %s", end.GetError().GetMessage())
	}
	if err := th.unchangedSince(ctx, before); err != nil {
		return fmt.Errorf("after a create that was refused, %w", err)
	}
	rival.sent = false
	return nil
}

// outlasts checks that a create that got another id, or none, has left the first external resource as it was.
func (th *thing) outlasts(ctx context.Context, rival *thing, before *pb.Observation, advice string) error {
	if !rival.made {
		// A target that refuses a duplicate need not say so in a way that Setpoint is sure of.
		rival.settles = time.Time{}
	}
	if err := rival.discard(ctx); err != nil {
		return err
	}
	if err := th.unchangedSince(ctx, before); err != nil {
		return fmt.Errorf("a create for another resource took it over (%w); %s", err, advice)
	}
	return nil
}

// reborn creates a thing, deletes it, and returns it with both mutations.
func (t *trial) reborn(ctx context.Context) (th *thing, created, deleted *pb.Mutation, err error) {
	if th, err = t.fresh(ctx); err == nil {
		created, err = th.create(ctx)
	}
	if err == nil {
		deleted, err = th.delete(ctx)
	}
	return th, created, deleted, err
}

// A repeat that writes shows best once the first write has been undone.
func (t *trial) checkRepeatedID(ctx context.Context) error {
	th, created, deleted, err := t.reborn(ctx)
	if err != nil {
		return err
	}
	echo := th.twin()
	echo.resource = created.GetResource()
	if _, err := echo.send(ctx, create, created); err != nil {
		return err
	}
	// The answer is that of the first create, and no sign that a thing exists now.
	echo.resource.Owned, echo.incarnation, echo.settles = false, "", time.Time{}
	if back, err := echo.until(ctx, th.kind.grace(), (*pb.Observation).GetExists); back || err != nil {
		return cmp.Or(err, errors.New("a create was sent again with its operation id after the thing had been deleted, and made it again"))
	}
	echo.sent = false
	if !th.kind.byName() {
		return nil
	}
	th.reserve()
	if _, err := th.create(ctx); err != nil {
		return fmt.Errorf("after its delete: %w", err)
	}
	return th.survives(ctx, remove, deleted, "a delete that was sent again with its operation id after the thing had been made again")
}

func (t *trial) checkIncarnation(ctx context.Context) error {
	if !t.subject.kind.byName() {
		return skip("the target chooses the ids")
	}
	th, _, deleted, err := t.reborn(ctx)
	if err != nil {
		return err
	}
	if deleted.GetIncarnation() == "" {
		return skip("the kind reports no incarnation")
	}
	th.reserve()
	if _, err := th.create(ctx); err != nil {
		return fmt.Errorf("after its delete: %w", err)
	}
	if th.seen.GetIncarnation() == deleted.GetIncarnation() {
		return fmt.Errorf("a new thing has the incarnation %q of the one that was deleted", deleted.GetIncarnation())
	}
	m := th.mutation()
	m.Incarnation = deleted.GetIncarnation()
	return th.survives(ctx, remove, m, "a delete for an earlier thing of the same name")
}

// survives sends a write that must leave the thing as it is, whatever it answers.
func (th *thing) survives(ctx context.Context, v verb, m *pb.Mutation, what string) error {
	before, err := th.look(ctx)
	if err != nil {
		return err
	}
	if _, err := th.send(ctx, v, m); err != nil {
		return err
	}
	th.resource.Owned = true
	if err := th.unchangedSince(ctx, before); err != nil {
		return fmt.Errorf("after %s, %w", what, err)
	}
	return nil
}

func (t *trial) checkDeadline(ctx context.Context) error {
	// Far enough back for clocks that disagree.
	return t.checkRefusal(ctx, "whose deadline had passed", func(m *pb.Mutation) { m.Deadline = timestamppb.New(time.Now().Add(-time.Minute)) })
}

func (t *trial) checkTarget(ctx context.Context) error {
	return t.checkRefusal(ctx, "for another target", func(m *pb.Mutation) { m.Target = "not " + m.GetTarget() })
}

// checkRefusal sends each sort of write after spoil has made it one to refuse.
func (t *trial) checkRefusal(ctx context.Context, spoiled string, spoil func(*pb.Mutation)) error {
	th, err := t.fresh(ctx)
	if err != nil {
		return err
	}
	attempt := func(v verb, m *pb.Mutation) error {
		before, err := th.look(ctx)
		if err != nil {
			return err
		}
		spoil(m)
		if end, err := th.send(ctx, v, m); err != nil || end.GetDone() != nil {
			return cmp.Or(err, fmt.Errorf("the %s %s worked; it must fail", v, spoiled))
		}
		if err := th.unchangedSince(ctx, before); err != nil {
			return fmt.Errorf("the %s %s failed, and yet %w", v, spoiled, err)
		}
		return nil
	}
	if err := attempt(create, th.mutation()); err != nil {
		return err
	}
	if _, err := th.create(ctx); err != nil {
		return err
	}
	if t.updates {
		build, err := th.edit(ctx, t.changed)
		if err == nil {
			err = attempt(update, build())
		}
		if err != nil {
			return err
		}
	}
	return attempt(remove, th.mutation())
}
