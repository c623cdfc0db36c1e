package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/session"
)

// The hidden fields of a form. The script adds the second.
const (
	csrfField       = "csrf"
	browserKeyField = "browserKey"
)

// action acts on a resource with the viewer's session, and returns a notice about the result.
type action func(
	ctx context.Context, api *client.Client, ref *apiv1.ResourceRef, r *http.Request,
) (notice string, err error)

func (s *server) perform(act action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := nameIn(r)
		back := returnPath(r)
		viewer, signedIn := s.Sessions.Of(r)
		if !signedIn {
			toSignIn(w, r, back)
			return
		}
		if !viewer.CheckCSRFToken(r.PostFormValue(csrfField)) {
			s.refuseForgery(w, r)
			return
		}
		if !viewer.BelongsTo(r.PostFormValue(browserKeyField)) {
			session.End(w, r)
			session.SetNotice(w, r, "Nothing was done: this session was started in another browser or at another address.")
			toSignIn(w, r, back)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
		defer cancel()
		// The UID keeps a page that was left open from acting on a newer resource of the same name.
		ref := name.Ref()
		ref.Uid = r.PostFormValue("uid")
		notice, err := act(ctx, s.API.As(viewer.Secret), ref, r)
		// A pause waits for the writes under way, and a reconcile for its pass.
		if errors.Is(err, context.DeadlineExceeded) {
			notice = fmt.Sprintf("That has not finished within %s, and may still take effect. This page shows it if it does.",
				callTimeout)
			err = nil
		}
		switch {
		case errors.Is(err, client.ErrUnauthenticated):
			s.expire(w, r, back, err)
		case err != nil:
			p := problemOf(err)
			p.Back = back
			s.sendProblem(w, p)
		default:
			session.SetNotice(w, r, notice)
			http.Redirect(w, r, back, http.StatusSeeOther)
		}
	}
}

// returnPath returns the path of the page that sent a form.
func returnPath(r *http.Request) string {
	if back := r.PostFormValue("back"); back != "" {
		return localPath(back)
	}
	if tab := r.PostFormValue("tab"); slices.Contains([]string{"passes", "events", "history"}, tab) {
		return nameIn(r).TabURL(tab)
	}
	return nameIn(r).URL()
}

// approve sends the id of the step that the page showed, so that one which has changed since is refused.
func approve(ctx context.Context, api *client.Client, ref *apiv1.ResourceRef, r *http.Request) (string, error) {
	approval := &apiv1.Approval{Ref: ref, Id: r.PostFormValue("step")}
	response, err := api.Approve(ctx, &apiv1.ApproveRequest{Resources: []*apiv1.Approval{approval}})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Approved the %s of %s.", effect.Name(response.GetSteps()[0].GetEffect()), nameIn(r)), nil
}

func pause(ctx context.Context, api *client.Client, ref *apiv1.ResourceRef, _ *http.Request) (string, error) {
	response, err := api.Pause(ctx, &apiv1.PauseRequest{Resources: []*apiv1.ResourceRef{ref}})
	notice := "Paused, with all that it owns."
	if unchanged(response.GetResults()...) {
		notice = "Nothing was changed: it was paused already."
	}
	return withWarnings(notice, response.GetResults()...), err
}

func resume(ctx context.Context, api *client.Client, ref *apiv1.ResourceRef, _ *http.Request) (string, error) {
	response, err := api.Resume(ctx, &apiv1.ResumeRequest{Resources: []*apiv1.ResourceRef{ref}})
	notice := "Resumed."
	if unchanged(response.GetResults()...) {
		notice = "Nothing was changed: it had no pause of its own."
	}
	return withWarnings(notice, response.GetResults()...), err
}

// unchanged reports whether a request changed nothing, as when someone else has just done the same.
func unchanged(results ...*apiv1.Result) bool {
	return !slices.ContainsFunc(results, func(r *apiv1.Result) bool {
		return r.GetOutcome() != apiv1.Outcome_OUTCOME_UNCHANGED
	})
}

func reconcile(ctx context.Context, api *client.Client, ref *apiv1.ResourceRef, _ *http.Request) (string, error) {
	response, err := api.Reconcile(ctx, &apiv1.ReconcileRequest{Ref: ref})
	if synced := client.ConditionOf(response.GetResource(), status.Synced); synced.Status == status.False {
		return "The pass has not succeeded: " + synced.Reason + ".", err
	}
	return "The pass has ended.", err
}

func withWarnings(notice string, results ...*apiv1.Result) string {
	for _, result := range results {
		if result.GetWarning() != "" {
			notice += " Warning: " + result.GetWarning() + "."
		}
	}
	return notice
}
