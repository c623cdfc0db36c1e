package control

import (
	"context"
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Pause stops all provider calls for resources.
func (s *Service) Pause(ctx context.Context, c Caller, request *apiv1.PauseRequest) (*apiv1.PauseResponse, error) {
	response, err := mutateEach(ctx, s, c, request, "pause", request.GetResources(),
		func(w *write.Writer, r *store.Record) (*apiv1.Result, *fault.Violation, error) {
			return setPaused(w, r, true)
		},
		func(_ *write.Writer, results []*apiv1.Result) (*apiv1.PauseResponse, error) {
			return &apiv1.PauseResponse{Results: results}, nil
		})
	if err != nil {
		return nil, err
	}
	results := map[string]*apiv1.Result{}
	for _, result := range response.GetResults() {
		results[key.Of(result.GetResource())] = result
	}
	// A write below another paused owner is waited for too, which costs only time.
	running, err := s.awaitWrites(ctx, func(r *store.Record) bool { return results[r.Key()] != nil || r.GetPausedAncestor() != "" })
	for _, r := range running {
		if result := results[r.Key()]; result != nil {
			result.Warning = stillRunning(r)
		} else if result := results[r.GetPausedAncestor()]; result != nil {
			result.Warning = r.ShortName() + ": " + stillRunning(r)
		}
	}
	return response, err
}

// Resume ends pauses.
func (s *Service) Resume(ctx context.Context, c Caller, request *apiv1.ResumeRequest) (*apiv1.ResumeResponse, error) {
	return mutateEach(ctx, s, c, request, "resume", request.GetResources(),
		func(w *write.Writer, r *store.Record) (*apiv1.Result, *fault.Violation, error) {
			return setPaused(w, r, false)
		},
		func(_ *write.Writer, results []*apiv1.Result) (*apiv1.ResumeResponse, error) {
			return &apiv1.ResumeResponse{Results: results}, nil
		})
}

// setPaused does not go through the editor: nothing that has become wrong with a
// stored manifest may keep its resource from being paused.
func setPaused(w *write.Writer, live *store.Record, paused bool) (*apiv1.Result, *fault.Violation, error) {
	if kind := w.KindOf(live); kind.IsConfig() {
		return nil, new(fault.Field("", "is not a managed resource; the writes through a ProviderConfig are stopped by setpoint freeze")), nil
	} else if !kind.Pausable() {
		return nil, new(fault.Field("", "is not a managed resource, and nothing acts on it that could be paused")), nil
	}
	next := live.Clone()
	meta := next.Meta()
	if paused {
		meta.Annotations = merge.Map(meta.GetAnnotations(), nil, map[string]string{manifest.Paused: "true"})
	} else if pause.Direct(w, live) {
		if delete(meta.GetAnnotations(), manifest.Paused); pause.Direct(w, next) {
			return nil, new(fault.Field("spec.managementPolicies", "is empty, which pauses the resource; give it a policy to resume it")), nil
		}
	}
	next.Paused, next.PausedByCommand = paused || live.GetPausedAncestor() != "", paused
	if err := w.Update(live, next, write.Cause{}); err != nil {
		return nil, nil, err
	}
	result := &apiv1.Result{Resource: next.GetResource(), Outcome: apiv1.Outcome_OUTCOME_CONFIGURED}
	if pause.Direct(w, live) == paused {
		result.Outcome = apiv1.Outcome_OUTCOME_UNCHANGED
	}
	if next.GetPaused() && !paused {
		result.Warning = "it stays paused with its owner " + key.Short(next.GetPausedAncestor())
	}
	return result, nil, nil
}

// awaitWrites waits until each write that was allowed for a covered resource has been
// sent or given up. A worker may be between its mark and its call, and only the end
// of its claim says that it no longer is. It returns those whose writes still run.
func (s *Service) awaitWrites(ctx context.Context, covered func(*store.Record) bool) (running []*store.Record, err error) {
	writes, err := s.Store.WritesInFlight(ctx)
	var tokens []int64
	for _, w := range writes {
		if !covered(w.Record) {
			continue
		}
		if running = append(running, w.Record); w.Token != 0 {
			tokens = append(tokens, w.Token)
		}
	}
	if err != nil || len(tokens) == 0 {
		return running, err
	}
	if err := s.poll(ctx, func() (bool, error) { return s.Store.ClaimsReleased(ctx, tokens) }); err != nil {
		return nil, err
	}
	// The work of a paused resource is dropped, so each is looked at itself.
	var needs store.Needs
	for _, r := range running {
		needs.UIDs = append(needs.UIDs, r.UID())
	}
	running = nil
	err = s.Store.View(ctx, needs, func(tx *store.Tx) error {
		for _, uid := range needs.UIDs {
			if r := tx.ByUID(uid); r.GetLedger().GetCall() != nil {
				running = append(running, r)
			}
		}
		return nil
	})
	return running, err
}

func stillRunning(r *store.Record) string {
	verb := strings.ToLower(strings.TrimPrefix(r.GetLedger().GetCall().GetVerb().String(), "VERB_"))
	return fmt.Sprintf("its %s began earlier, and may go on until %s", verb, manifest.Time(r.GetLedger().GetCall().GetDeadline()))
}
