package state_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// The applies are large and many enough that the writer prepares batches. Now and then one has the same resources as
// the one before, or another replica commits in between.
func TestNoEditIsLostBetweenBatchesThatOverlapInTime(t *testing.T) {
	p := newControlPlane(t)
	other := p.replica()
	const clients, rounds, size = 4, 16, 70
	// The Secret makes each apply search for users, and each is sent twice at once, as by an impatient client.
	edit := func(through *controlPlane, namespace, color string) error {
		request := &apiv1.ApplyRequest{RequestId: color, Resources: numbered(size, func(name string) *apiv1.Resource {
			return inNamespace(namespace, widget(name, `{"color":"`+color+`"}`))
		})}
		request.Resources = append(request.Resources, inNamespace(namespace, secret("s", map[string]string{"k": color})))
		var both errgroup.Group
		for range 2 {
			both.Go(func() error {
				_, err := through.api.Apply(p.ctx, request)
				return err
			})
		}
		return both.Wait()
	}
	var group errgroup.Group
	var sharedEdits atomic.Int64
	for client := range clients {
		group.Go(func() error {
			for round := range rounds {
				through, namespace := p, fmt.Sprint("own", client)
				if round >= rounds/2 && client < 3 {
					namespace = "shared"
					sharedEdits.Add(1)
				}
				if round == rounds/4 && client == 0 || round == rounds-2 && client == 1 {
					through = other
				}
				if err := edit(through, namespace, fmt.Sprint(client, "-", round)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, group.Wait())
	for namespace, want := range map[string]int64{"own0": rounds / 2, "own3": rounds, "shared": sharedEdits.Load()} {
		last := p.get(inNamespace(namespace, widget(fmt.Sprint("n", size-1), "{}")))
		equal(t, "the generation in "+namespace, last.GetMetadata().GetGeneration(), want)
	}
	equal(t, "the revisions that the change log lacks",
		p.count(`SELECT revision - (SELECT sum(count) FROM changes) FROM store`), 0)
}
