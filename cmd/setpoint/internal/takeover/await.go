package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// afterFailure is how long Await goes on after an observer has failed. Those that depend on it would wait for ever.
const afterFailure = 3 * time.Second

// Await waits until the observers have seen their external resources, so that a plan knows the values of their
// references. It adds a note for each that fails, or whose takeover would change something.
func (r *Result) Await(ctx context.Context, c *client.Client, timeout time.Duration) error {
	waiting, giveUp := context.WithTimeout(ctx, timeout)
	defer giveUp()
	var grace *time.Timer
	observed := 0
	problems := map[string]string{}
	err := c.Wait(waiting, r.Observers, func(given, now *apiv1.Resource) (bool, error) {
		source := r.sources[given.GetMetadata().GetUid()]
		address := source.Address
		s, _ := status.Parse(now.GetStatus()) // A status that cannot be read has no conditions.
		synced := s.Get(status.Synced)
		switch {
		case now == nil:
			problems[address] = "its observer has been deleted"
			return true, nil
		case synced.ObservedGeneration < given.GetMetadata().GetGeneration() || synced.Reason == status.WaitingForDependency:
			return false, nil
		case synced.Status != status.True:
			problems[address] = "it cannot be observed: " + synced.Message
			if grace == nil {
				grace = time.AfterFunc(afterFailure, giveUp)
			}
			return false, nil
		}
		delete(problems, address)
		var paths []string
		for _, drift := range s.Drift {
			paths = append(paths, drift.Path)
		}
		if len(paths) > 0 && Allows(source.spec(), "Update") {
			problems[address] = "it differs from its manifest in " + strings.Join(paths, ", ") +
				", which the takeover would change"
		}
		observed++
		return true, nil
	})
	if grace != nil {
		grace.Stop()
	}
	if ctx.Err() != nil || err != nil && waiting.Err() == nil {
		return errors.Join(ctx.Err(), err)
	}
	r.Notes = append(r.Notes, summarize(problems)...)
	if left := len(r.Observers) - observed; left > 0 {
		r.Notes = append(r.Notes, fmt.Sprint(left, " resources are not observed yet; `setpoint get managed` shows why"))
	}
	return nil
}

// summarize returns one note for each problem, since a ProviderConfig without credentials fails all its users alike.
func summarize(problems map[string]string) (notes []string) {
	addresses := map[string][]string{}
	for address, problem := range problems {
		addresses[problem] = append(addresses[problem], address)
	}
	for problem, all := range addresses {
		subject := slices.Min(all)
		if len(all) > 1 {
			subject += fmt.Sprintf(" and %d more", len(all)-1)
		}
		notes = append(notes, subject+": "+problem)
	}
	slices.Sort(notes)
	return notes
}
