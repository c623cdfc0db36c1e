package providertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// The checks of what a provider tells Setpoint before a write: that it would remove data, or is of no use.

const errNoData = skip("the case has no way to store data")

// withData returns a new external resource, which the caller is free to change.
func (t *trial) withData(ctx context.Context) (*thing, error) {
	if t.subject.data == nil {
		return nil, errNoData
	}
	th, err := t.fresh(ctx)
	if err == nil {
		_, err = th.create(ctx)
	}
	return th, err
}

// store adds data, and returns how much there is afterwards.
func (th *thing) store(ctx context.Context) (int, error) {
	if err := th.of.data.Store(ctx, th.resource.GetExternalName()); err != nil {
		return 0, fmt.Errorf("store data: %w", err)
	}
	stored, err := th.count(ctx)
	if err == nil && stored == 0 {
		err = errors.New("data was stored, and Count finds none")
	}
	return stored, err
}

func (th *thing) count(ctx context.Context) (int, error) {
	count, err := th.of.data.Count(ctx, th.resource.GetExternalName())
	if err != nil {
		return 0, fmt.Errorf("count the data: %w", err)
	}
	return count, nil
}

func (th *thing) stillHolds(ctx context.Context, stored int, after string) error {
	left, err := th.count(ctx)
	if err == nil && left < stored {
		return fmt.Errorf("%s removed %d of %d items, and none of its differences was destructive", after, stored-left, stored)
	}
	return err
}

// harmlessEdit is edit for a spec that what is stored fits.
func (th *thing) harmlessEdit(ctx context.Context, spec map[string]any, although string) (func() *pb.Mutation, error) {
	build, err := th.edit(ctx, spec)
	if err != nil {
		return nil, err
	}
	if flagged := destructive(build()); len(flagged) > 0 {
		return nil, fmt.Errorf("the change to %s is destructive although %s", flagged[0].GetPath(), although)
	}
	return build, nil
}

func destructive(m *pb.Mutation) []*pb.Difference {
	return slices.DeleteFunc(slices.Clone(m.GetDifferences()), func(d *pb.Difference) bool { return !d.GetDestructive() })
}

func (t *trial) checkLateData(ctx context.Context) error {
	th, err := t.withData(ctx)
	if err != nil {
		return err
	}
	build, err := th.harmlessEdit(ctx, t.trims, "nothing is stored")
	if err != nil {
		return err
	}
	stored, err := th.store(ctx)
	if err != nil {
		return err
	}
	end, err := th.send(ctx, update, build())
	if err != nil {
		return err
	}
	if err := th.stillHolds(ctx, stored, "an update that was observed before the data arrived"); err != nil {
		return err
	}
	if failure := end.GetError(); failure != nil && failure.GetClass() != pb.ErrorClass_ERROR_CLASS_RETRY {
		return fmt.Errorf("the update must be refused for now, so that it is observed again and held: %s", failure.GetMessage())
	}
	return nil
}

func (t *trial) checkDataFits(ctx context.Context) error {
	th, err := t.withData(ctx)
	if err != nil {
		return err
	}
	stored, err := th.store(ctx)
	if err != nil {
		return err
	}
	build, err := th.harmlessEdit(ctx, t.fits, "the data fits")
	if err != nil {
		return err
	}
	return cmp.Or(th.carryOut(ctx, build), th.stillHolds(ctx, stored, "the update"))
}

func (t *trial) checkTrim(ctx context.Context) error {
	th, err := t.withData(ctx)
	if err != nil {
		return err
	}
	_, first, _, err := th.announcedTrim(ctx)
	if err != nil {
		return err
	}
	build, second, stored, err := th.announcedTrim(ctx)
	if err != nil {
		return err
	}
	if first != second {
		return fmt.Errorf("as data arrived the destructive differences went from (%s) to (%s), "+
			"so no approval would hold; only their loss may change", first, second)
	}
	if err := th.carryOut(ctx, build); err != nil {
		return err
	}
	trimmed, err := within(ctx, t.Patience, func() (bool, error) {
		left, err := th.count(ctx)
		return left < stored, err
	})
	if err == nil && !trimmed {
		return errors.New("the update was destructive, and removed nothing")
	}
	return err
}

// announcedTrim stores data, and returns the update that would remove some, with what an approval is tied to.
func (th *thing) announcedTrim(ctx context.Context) (build func() *pb.Mutation, approved string, stored int, err error) {
	if stored, err = th.store(ctx); err != nil {
		return nil, "", 0, err
	}
	if build, err = th.edit(ctx, th.trims); err != nil {
		return nil, "", 0, err
	}
	flagged := destructive(build())
	if len(flagged) == 0 {
		return nil, "", 0, errors.New("the data does not fit the spec that trims it, and no difference is destructive")
	}
	for _, d := range flagged {
		if d.GetLoss() == "" {
			return nil, "", 0, fmt.Errorf("the change to %s is destructive, and does not say what would be lost", d.GetPath())
		}
	}
	return build, differences(&pb.Observation{Differences: flagged}), stored, nil
}

// checkRefusedSpec looks before the create too, since a replacement must not begin for a spec that is of no use.
func (t *trial) checkRefusedSpec(ctx context.Context) error {
	if t.refused == nil {
		return skip("the case has no forProvider to refuse")
	}
	th, err := t.fresh(ctx)
	if err != nil {
		return err
	}
	if err := th.isRefused(ctx, "before the create"); err != nil {
		return err
	}
	if _, err := th.create(ctx); err != nil {
		return err
	}
	if err := th.isRefused(ctx, "after the create"); err != nil {
		return err
	}
	sound := th.resource.GetForProvider()
	th.resource.ForProvider = jsondoc.Encode(t.refused)
	_, err = th.delete(ctx)
	th.resource.ForProvider = sound
	if err != nil {
		return fmt.Errorf("a refusal must not stand in the way of a delete: %w", err)
	}
	return nil
}

func (th *thing) isRefused(ctx context.Context, when string) error {
	edited := proto.CloneOf(th.resource)
	edited.ForProvider = jsondoc.Encode(th.refused)
	got, err := th.observe(ctx, th.kind, edited)
	if err == nil && got.GetRefusal() == "" {
		return fmt.Errorf("the observation has no refusal %s, so Setpoint would try the write", when)
	}
	return err
}
