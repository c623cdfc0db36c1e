package workload

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/model/oracle"
)

// pause pauses the focus, or all that a source or a definition could change.
func (r *Run) pause(ctx context.Context) error {
	chosen := r.live(isMember)
	what := "pause the set"
	if r.chance(40) || len(chosen) == 0 {
		d := r.focusOn(func(d *document) bool { return !d.role.isDefinition() })
		chosen = []*document{d}
		what = "pause " + d.name
	}
	request := &apiv1.PauseRequest{RequestId: uuid.NewString()}
	for _, d := range chosen {
		d.paused = true
		request.Resources = append(request.Resources, r.ref(d))
	}
	return r.send(what, &oracle.Request{}, func() error {
		_, err := call(ctx, r, r.Client.Pause, request)
		return err
	})
}

// resume ends every pause.
func (r *Run) resume(ctx context.Context) error {
	for _, d := range r.documents {
		if !d.paused {
			continue
		}
		d.paused = false
		request := &apiv1.ResumeRequest{Resources: []*apiv1.ResourceRef{r.ref(d)}, RequestId: uuid.NewString()}
		err := r.send("resume "+d.name, &oracle.Request{}, func() error {
			_, err := call(ctx, r, r.Client.Resume, request)
			return err
		}, client.ErrNotFound)
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) freezeScope() *apiv1.FreezeScope {
	return &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_Namespace{Namespace: r.namespace}}
}

func (r *Run) freeze(ctx context.Context) error {
	r.frozen = true
	return r.send("freeze", &oracle.Request{}, func() error {
		_, err := call(ctx, r, r.Client.Freeze, &apiv1.FreezeRequest{Scope: r.freezeScope(), RequestId: uuid.NewString()})
		return err
	})
}

func (r *Run) unfreeze(ctx context.Context) error {
	if !r.frozen {
		return nil
	}
	r.frozen = false
	return r.send("unfreeze", &oracle.Request{}, func() error {
		_, err := call(ctx, r, r.Client.Unfreeze, &apiv1.UnfreezeRequest{Scope: r.freezeScope(), RequestId: uuid.NewString()})
		return err
	})
}

func (r *Run) heldSteps(ctx context.Context) ([]*apiv1.HeldStep, error) {
	return call(ctx, r, r.Client.HeldSteps, &apiv1.Selector{Namespace: r.namespace})
}

func effectOf(step *apiv1.HeldStep) oracle.Effect {
	return oracle.Effect(strings.ToLower(strings.TrimPrefix(step.GetEffect().String(), "EFFECT_")))
}

func (r *Run) approve(ctx context.Context) error { return r.approveSome(ctx, 75) }

// approveSome approves each held step with a chance. Unless it approves all, someone may edit
// between the listing and the approval.
func (r *Run) approveSome(ctx context.Context, percent int) error {
	steps, err := r.heldSteps(ctx)
	if err = errors.Join(err, r.readJournal()); err != nil {
		return err
	}
	shown := make([]oracle.Shown, len(steps))
	for i, step := range steps {
		shown[i] = r.oracle.Show(oracle.ID(step.GetResource().GetName()), effectOf(step))
	}
	if percent < 100 && r.chance(20) {
		r.Log("list the held steps")
		r.focus = r.pick(func(d *document) bool { return r.last[d.id()].Reason == awaitingApproval })
		if err := r.edit(ctx); err != nil {
			return err
		}
	}
	for i, step := range steps {
		if !r.chance(percent) {
			continue
		}
		if err := r.approveOne(ctx, step, shown[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) approveOne(ctx context.Context, step *apiv1.HeldStep, shown oracle.Shown) error {
	if err := r.readJournal(); err != nil {
		return err
	}
	what := fmt.Sprintf("approve the %s of %s", effectOf(step), step.GetResource().GetName())
	_, err := call(ctx, r, r.Client.Approve, &apiv1.ApproveRequest{
		Resources: []*apiv1.Approval{{Ref: step.GetResource(), Id: step.GetId()}}, RequestId: uuid.NewString(),
	})
	switch {
	case err == nil:
		r.Log("%s", what)
		r.oracle.Approve(shown)
	case errors.Is(err, client.ErrConflict), errors.Is(err, client.ErrNotParked), errors.Is(err, client.ErrNotFound):
		r.Log("  refused: %s: %v", what, err)
	default:
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}
