package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Pause stops all provider calls for resources.
func (s *Service) Pause(ctx context.Context, c Caller, request *apiv1.PauseRequest) (*apiv1.PauseResponse, error) {
	response, err := s.setAllPaused(ctx, c, request, request.GetResources(), true)
	if err != nil {
		return nil, err
	}
	results := map[string]*apiv1.Result{}
	for _, result := range response.GetResults() {
		results[key.Of(result.GetResource())] = result
	}
	// A write is covered by the nearest resource that the request has paused.
	covering := map[string]*apiv1.Result{}
	running, err := s.awaitWrites(ctx, func(tx *store.Tx, r *store.Record) bool {
		for _, owner := range slices.Backward(ownership.Lineage(tx, r)) {
			covering[r.UID()] = cmp.Or(results[owner.Key()], covering[r.UID()])
		}
		return covering[r.UID()] != nil
	})
	for _, r := range running {
		covering[r.UID()].Warning = stillRunning(r)
		if results[r.Key()] == nil {
			covering[r.UID()].Warning = r.ShortName() + ": " + stillRunning(r)
		}
	}
	return response, err
}

// Resume restarts provider calls for paused resources.
func (s *Service) Resume(ctx context.Context, c Caller, request *apiv1.ResumeRequest) (*apiv1.ResumeResponse, error) {
	response, err := s.setAllPaused(ctx, c, request, request.GetResources(), false)
	return &apiv1.ResumeResponse{Results: response.GetResults()}, err
}

// setAllPaused pauses or resumes resources. The responses to Pause and to Resume have the same fields.
func (s *Service) setAllPaused(
	ctx context.Context, c Caller, request mutation, refs []*apiv1.ResourceRef, paused bool,
) (*apiv1.PauseResponse, error) {
	verb := "resume"
	if paused {
		verb = "pause"
	}
	resources, err := s.findAllToChange(ctx, c, verb, refs)
	if err != nil {
		return refuse[*apiv1.PauseResponse](ctx, s, c, request, err)
	}
	change := func(w *write.Writer, r *store.Record) (*apiv1.Result, *fault.Violation, error) {
		return setPaused(w, r, paused)
	}
	return mutateInSlices(ctx, s, c, slicedRequest[*apiv1.PauseResponse]{
		mutation: request, verb: verb, keys: keysOf(resources),
		run: func(tx *store.Tx, first, end int) (*apiv1.PauseResponse, error) {
			results, err := changeEach(s.writer(c, tx), c, first, resources[first:end], change)
			return &apiv1.PauseResponse{Results: results}, err
		},
	})
}

// setPaused pauses or resumes a resource. It skips validation, so that a resource can be paused even if its stored
// manifest has become invalid.
func setPaused(w *write.Writer, live *store.Record, paused bool) (*apiv1.Result, *fault.Violation, error) {
	switch kind := w.KindOf(live); {
	case kind.IsConfig():
		const problem = "is not a managed resource; the writes through a ProviderConfig are stopped by setpoint freeze"
		return nil, new(fault.Field("", problem)), nil
	case !kind.Pausable():
		return nil, new(fault.Field("", "is not a managed resource, and nothing acts on it that could be paused")), nil
	}
	next := live.Clone()
	meta := next.Meta()
	if paused {
		meta.Annotations = merge.Map(meta.GetAnnotations(), nil, map[string]string{manifest.Paused: "true"})
	} else if pause.Direct(w, live) {
		delete(meta.GetAnnotations(), manifest.Paused)
		if pause.Direct(w, next) {
			const problem = "is empty, which pauses the resource; give it a policy to resume it"
			return nil, new(fault.Field("spec.managementPolicies", problem)), nil
		}
	}
	next.Paused = paused || live.GetPausedAncestor() != ""
	next.PausedByCommand = paused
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

// awaitWrites waits until each marked write of a covered resource has been sent or abandoned. A worker may be between
// its mark and its provider call, and only the end of its claim shows that it no longer is. It returns the resources
// whose writes may still be running at the provider.
func (s *Service) awaitWrites(
	ctx context.Context, covered func(*store.Tx, *store.Record) bool,
) (running []*store.Record, err error) {
	writes, err := s.Store.WritesInFlight(ctx)
	if err != nil || len(writes) == 0 {
		return nil, err
	}
	var tokens []int64
	err = s.Store.View(ctx, store.Needs{}, func(tx *store.Tx) error {
		records := make([]*store.Record, len(writes))
		for i, w := range writes {
			records[i] = w.Record
		}
		ownership.LoadAncestors(tx, records)
		for _, w := range writes {
			if !covered(tx, w.Record) {
				continue
			}
			running = append(running, w.Record)
			if w.Token != 0 {
				tokens = append(tokens, w.Token)
			}
		}
		return nil
	})
	if err != nil || len(tokens) == 0 {
		return running, err
	}
	if err := s.poll(ctx, func() (bool, error) { return s.Store.ClaimsReleased(ctx, tokens) }); err != nil {
		return nil, err
	}
	// A paused resource has no work item any more, so its own ledger is read instead.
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
	call := r.GetLedger().GetCall()
	verb := strings.ToLower(strings.TrimPrefix(call.GetVerb().String(), "VERB_"))
	return fmt.Sprintf("its %s began earlier, and may go on until %s", verb, manifest.Time(call.GetDeadline()))
}
