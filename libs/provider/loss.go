package provider

import (
	"context"
	"fmt"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// parallelLosses limits the concurrent calls of Kind.Loss for one batch.
const parallelLosses = 16

func differenceOf(wire *providerv1.Difference) Difference {
	return Difference{
		Path: wire.GetPath(), Desired: wire.GetDesired(), Observed: wire.GetObserved(),
		RequiresReplace: wire.GetRequiresReplace(), Destructive: wire.GetDestructive(), Loss: wire.GetLoss(),
		LossID: wire.GetLossId(),
	}
}

// unreportedLoss returns the data that correcting d would remove, unless d is already known to need consent.
func (k *compiledKind[C, Spec, Observed]) unreportedLoss(
	ctx context.Context, client C, r *Resource[Spec], d Difference,
) string {
	if k.Loss == nil || d.Destructive || d.RequiresReplace {
		return ""
	}
	var loss string
	err := recovering(func() (err error) {
		loss, err = k.Loss(ctx, client, r, d)
		return err
	})
	if err != nil {
		return fmt.Sprintf("an unknown amount of data (%v)", err)
	}
	return loss
}

// markLosses marks the differences whose update would remove data.
func (k *compiledKind[C, Spec, Observed]) markLosses(
	client C, o *observeItem[Spec], observation *providerv1.Observation,
) {
	for _, d := range observation.GetDifferences() {
		if loss := k.unreportedLoss(o.traced, client, &o.resource, differenceOf(d)); loss != "" {
			d.Destructive = true
			d.Loss = o.masked(loss)
		}
	}
}

// checkLosses refuses an update that was harmless when it was observed and no longer is.
func (k *compiledKind[C, Spec, Observed]) checkLosses(ctx context.Context, client C, m *Mutation[Spec]) error {
	for _, d := range m.Differences {
		if loss := k.unreportedLoss(ctx, client, &m.Resource, d); loss != "" {
			return Retry(fmt.Errorf("the change to %s would now remove %s, which needs consent; nothing was changed",
				d.Path, loss))
		}
	}
	return nil
}
