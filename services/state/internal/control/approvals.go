package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const maxOverrideBytes = 500

// ListApprovals returns a page of the held steps that the caller can see.
func (s *Service) ListApprovals(
	ctx context.Context, c Caller, request *apiv1.ListApprovalsRequest,
) (*apiv1.ListApprovalsResponse, error) {
	_, selected, err := s.selection(ctx, c, request.GetSelector())
	if err != nil {
		return nil, err
	}
	size, err := pageSize(request.GetPageSize())
	if err != nil {
		return nil, err
	}
	start, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	if err != nil || bytes.ContainsFunc(start, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return nil, fault.New(fault.Invalid, "page_token is not one that ListApprovals returned")
	}
	response := &apiv1.ListApprovalsResponse{}
	return response, s.Store.View(ctx, store.Needs{}, func(tx *store.Tx) error {
		permitted := c.rulesForChange(tx)
		picked := func(r *store.Record) bool {
			return permitted.Sees(r.GetResource()) && selected.matchesKey(r.Key()) &&
				selected.labels.Matches(r.Meta().GetLabels()) && (!selected.managedOnly || tx.KindOf(r).Managed())
		}
		for after := string(start); ; {
			held := tx.Holds(after, limits.PageSize)
			if len(held) == 0 {
				return nil
			}
			loadParents(tx, held)
			for _, r := range held {
				after = r.Key()
				if !slices.ContainsFunc(ownership.Lineage(tx, r), picked) {
					continue
				}
				response.Steps = append(response.Steps, heldStep(permitted, r))
				if len(response.GetSteps()) == size {
					response.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(after))
					return nil
				}
			}
		}
	})
}

func loadParents(tx *store.Tx, records []*store.Record) {
	var needs store.Needs
	for _, r := range records {
		if r.GetParent() != "" {
			needs.UIDs = append(needs.UIDs, r.GetParent())
		}
	}
	tx.Load(needs)
}

func heldStep(permitted access.Rules, r *store.Record) *apiv1.HeldStep {
	hold := r.GetHold()
	tx := permitted.Tx
	step := &apiv1.HeldStep{
		Resource: key.Ref(r.Key()), Id: holds.ID(hold), Effect: hold.GetIntent().GetEffect(),
		ExternalName: binding.ExternalName(tx.KindOf(r), r), Loss: hold.GetIntent().GetLoss(), HoldTime: hold.GetTime(),
		Cause: &apiv1.Cause{
			Actor:       cmp.Or(hold.GetCause().GetActor(), store.SystemActor),
			Description: consent.Describe(hold.GetCause()),
			Time:        hold.GetCause().GetTime(),
		},
		MayApprove: permitted.MayConsent(r) && checkApprover(permitted, hold, "") == nil,
		Verdicts:   hold.GetVerdicts(),
	}
	if len(hold.GetVerdicts()) > 0 && permitted.Sees(r.GetResource()) {
		step.Paths = hold.GetIntent().GetChangedPaths()
	}
	step.Resource.Uid = r.UID()
	if hold.GetPastLimit() {
		step.Cause.Description += fmt.Sprintf(", past its --max-deletes %d", consent.MaxDeletes(hold.GetCause()))
	}
	if parent := ownership.Parent(tx, r); parent != nil {
		step.Owner = key.Ref(parent.Key())
	}
	// As in a plan, the caller is told of every loss, but sees no details of a kind that it may not read.
	if !permitted.Sees(r.GetResource()) && step.GetEffect() != effect.Delete && step.GetLoss() != "" {
		step.Loss = "data, of which this token cannot see the details"
	}
	return step
}

// Approve consents to held steps as they were shown.
func (s *Service) Approve(
	ctx context.Context, c Caller, request *apiv1.ApproveRequest,
) (*apiv1.ApproveResponse, error) {
	if err := checkCount("approve", len(request.GetResources())); err != nil {
		return nil, err
	}
	reason := strings.TrimSpace(request.GetOverrideReason())
	if len(reason) > maxOverrideBytes || strings.ContainsFunc(reason, unicode.IsControl) {
		return nil, fault.New(fault.Invalid, "an override's reason must be one line of up to %d bytes", maxOverrideBytes)
	}
	kinds, err := s.kindsForNames(ctx)
	if err != nil {
		return nil, err
	}
	resources := make([]requestedResource, len(request.GetResources()))
	for i, approval := range request.GetResources() {
		if resources[i], err = find(c, kinds, approval.GetRef()); err != nil {
			return refuse[*apiv1.ApproveResponse](ctx, s, c, request, err)
		}
		if approval.GetId() == "" {
			return nil, fault.New(fault.Invalid, "%s: an approval needs the id of the held step, which ListApprovals returns",
				key.Short(resources[i].key))
		}
	}
	run := func(tx *store.Tx, first, end int) (*apiv1.ApproveResponse, error) {
		var violations fault.List
		response := &apiv1.ApproveResponse{}
		w := s.writer(c, tx)
		cause := c.cause(tx, consent.Other, "approval", false)
		for i := first; i < end; i++ {
			requested := resources[i]
			v := checkApproval(c.rules(tx), requested, request.GetResources()[i].GetId())
			if v == nil {
				v = checkApprover(c.rules(tx), tx.Get(requested.key).GetHold(), reason)
			}
			if v != nil {
				violations.Add(i, key.Short(requested.key), *v)
				continue
			}
			response.Steps = append(response.Steps, heldStep(c.rulesForChange(tx), tx.Get(requested.key)))
			if err := w.ApproveAll(tx.Get(requested.key), cause, reason); err != nil {
				return nil, err
			}
		}
		return response, violations.Err()
	}
	return mutateInSlices(ctx, s, c, slicedRequest[*apiv1.ApproveResponse]{
		mutation: request, verb: "approval", keys: keysOf(resources), dryRun: request.GetValidateOnly(), run: run,
	})
}

// checkApproval returns the reason why the step with an id cannot be approved, or nil.
func checkApproval(permitted access.Rules, requested requestedResource, id string) *fault.Violation {
	r := permitted.Tx.Get(requested.key)
	// A refusal must not reveal whether a resource exists, unless the caller has access to it or to one of its owners.
	allowed := requested.matches(r) && permitted.MayConsent(r)
	switch {
	case !allowed && (requested.matches(r) || !permitted.May(permitted.Verb, requested.key)):
		refusal := permitted.Refuse("approve for %s", key.ShortWithNamespace(requested.key))
		return &fault.Violation{Reason: fault.PermissionDenied, Problem: refusal.Message}
	case !allowed:
		return &fault.Violation{Reason: fault.NotFound, Problem: requested.notFoundMessage()}
	case r.GetHold() == nil:
		return &fault.Violation{Reason: fault.NotParked, Problem: "has no step that is held for approval"}
	case holds.ID(r.GetHold()) != id || cmp.Or(r.GetHold().GetGeneration(), r.Generation()) != r.Generation():
		return &fault.Violation{
			Reason:  fault.Conflict,
			Problem: "its held step has changed since it was shown; look at it again with setpoint approvals",
		}
	default:
		return nil
	}
}

// checkApprover returns the reason why the principal may not lift the verdicts of a hold, or nil. The reason is the one
// that was given for an override.
func checkApprover(permitted access.Rules, hold *storev1.Hold, reason string) *fault.Violation {
	refuse := func(advice string) *fault.Violation {
		return &fault.Violation{
			Reason: fault.PermissionDenied, Problem: effect.DescribeVerdicts(hold.GetVerdicts()...) + "; " + advice,
		}
	}
	isAuthor := func(author *consent.Cause) bool {
		return author.GetActor() == permitted.Name || permitted.MayBe(author.GetPeople(), author.GetTime().AsTime())
	}
	switch waits := holds.Waits(hold); {
	case waits && (!permitted.Admin() || reason == ""):
		return refuse("only an admin may override that, with --override REASON")
	case !waits && slices.ContainsFunc(hold.GetAuthors(), isAuthor):
		return refuse(permitted.Name + " is, or shares a credential with, an author of the change")
	default:
		return nil
	}
}
