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

// This file checks what a provider tells Setpoint before a write: that it would remove data, or cannot succeed.

const errNoData = skip("the case has no way to store data")

// withData returns a new external resource, which the caller is free to change.
func (t *caseRun) withData(ctx context.Context) (*testResource, error) {
	if t.subject.data == nil {
		return nil, errNoData
	}
	res, err := t.newAbsent(ctx)
	if err == nil {
		_, err = res.create(ctx)
	}
	return res, err
}

// store adds data, and returns how much there is afterwards.
func (res *testResource) store(ctx context.Context) (int, error) {
	if err := res.testCase.data.Store(ctx, res.resource.GetExternalName()); err != nil {
		return 0, fmt.Errorf("store data: %w", err)
	}
	stored, err := res.count(ctx)
	if err == nil && stored == 0 {
		err = errors.New("data was stored, and Count finds none")
	}
	return stored, err
}

func (res *testResource) count(ctx context.Context) (int, error) {
	count, err := res.testCase.data.Count(ctx, res.resource.GetExternalName())
	if err != nil {
		return 0, fmt.Errorf("count the data: %w", err)
	}
	return count, nil
}

func (res *testResource) stillHolds(ctx context.Context, stored int, after string) error {
	left, err := res.count(ctx)
	if err == nil && left < stored {
		return fmt.Errorf("%s removed %d of %d items, and none of its differences was destructive",
			after, stored-left, stored)
	}
	return err
}

// harmlessEdit is like edit, for a spec that the stored data fits. It fails if a difference is destructive.
func (res *testResource) harmlessEdit(
	ctx context.Context, spec map[string]any, although string,
) (func() *pb.Mutation, error) {
	build, err := res.edit(ctx, spec)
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

func (t *caseRun) checkLateData(ctx context.Context) error {
	res, err := t.withData(ctx)
	if err != nil {
		return err
	}
	build, err := res.harmlessEdit(ctx, t.trims, "nothing is stored")
	if err != nil {
		return err
	}
	stored, err := res.store(ctx)
	if err != nil {
		return err
	}
	end, err := res.send(ctx, update, build())
	if err != nil {
		return err
	}
	if err := res.stillHolds(ctx, stored, "an update that was observed before the data arrived"); err != nil {
		return err
	}
	if failure := end.GetError(); failure != nil && failure.GetClass() != pb.ErrorClass_ERROR_CLASS_RETRY {
		return fmt.Errorf("the update must be refused for now, so that it is observed again and held: %s",
			failure.GetMessage())
	}
	return nil
}

func (t *caseRun) checkDataFits(ctx context.Context) error {
	res, err := t.withData(ctx)
	if err != nil {
		return err
	}
	stored, err := res.store(ctx)
	if err != nil {
		return err
	}
	build, err := res.harmlessEdit(ctx, t.fits, "the data fits")
	if err != nil {
		return err
	}
	return cmp.Or(res.applyUpdate(ctx, build), res.stillHolds(ctx, stored, "the update"))
}

func (t *caseRun) checkTrim(ctx context.Context) error {
	res, err := t.withData(ctx)
	if err != nil {
		return err
	}
	_, first, _, err := res.announcedTrim(ctx)
	if err != nil {
		return err
	}
	build, second, stored, err := res.announcedTrim(ctx)
	if err != nil {
		return err
	}
	if first != second {
		return fmt.Errorf("as data arrived the destructive differences went from (%s) to (%s), "+
			"so no approval would hold; only their loss may change", first, second)
	}
	if err := res.applyUpdate(ctx, build); err != nil {
		return err
	}
	trimmed, err := poll(ctx, t.Patience, func() (bool, error) {
		left, err := res.count(ctx)
		return left < stored, err
	})
	if err == nil && !trimmed {
		return errors.New("the update was destructive, and removed nothing")
	}
	return err
}

// announcedTrim stores data, and returns the update that would remove some of it, together with the differences
// that an approval would cover.
func (res *testResource) announcedTrim(
	ctx context.Context,
) (build func() *pb.Mutation, approved string, stored int, err error) {
	if stored, err = res.store(ctx); err != nil {
		return nil, "", 0, err
	}
	if build, err = res.edit(ctx, res.trims); err != nil {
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

// checkRefusedSpec also checks before the create, because a replacement must not start for a spec that cannot work.
func (t *caseRun) checkRefusedSpec(ctx context.Context) error {
	if t.refused == nil {
		return skip("the case has no forProvider to refuse")
	}
	res, err := t.newAbsent(ctx)
	if err != nil {
		return err
	}
	if err := res.isRefused(ctx, "before the create"); err != nil {
		return err
	}
	if _, err := res.create(ctx); err != nil {
		return err
	}
	if err := res.isRefused(ctx, "after the create"); err != nil {
		return err
	}
	sound := res.resource.GetForProvider()
	res.resource.ForProvider = jsondoc.Encode(t.refused)
	_, err = res.delete(ctx)
	res.resource.ForProvider = sound
	if err != nil {
		return fmt.Errorf("a refusal must not stand in the way of a delete: %w", err)
	}
	return nil
}

func (res *testResource) isRefused(ctx context.Context, when string) error {
	edited := proto.CloneOf(res.resource)
	edited.ForProvider = jsondoc.Encode(res.refused)
	got, err := res.observe(ctx, res.kind, edited)
	if err == nil && got.GetRefusal() == "" {
		return fmt.Errorf("the observation has no refusal %s, so Setpoint would try the write", when)
	}
	return err
}
