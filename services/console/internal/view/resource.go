package view

import (
	"context"
	"fmt"
	"time"

	"github.com/setpoint/setpoint/internal/present/relations"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/cause"
	"github.com/setpoint/setpoint/services/console/internal/related"
)

// Heading is the top of each of a resource's pages.
type Heading struct {
	Name Name
	// Tab is the last part of the page's path, or "".
	Tab          string
	Kind, UID    string
	Generation   int64
	Created      time.Time
	ExternalName string
	Health       Health
	Cause        Cause
	Actions      *apiv1.ListActionsResponse
	// Held has the steps of the resource, and of all that it owns, that wait for approval.
	Held      Approvals
	CSRFToken string

	reader *related.Reader
}

// Title names the page.
func (h Heading) Title() string { return h.Name.String() + " · " + h.Health.Label() }

// NoticeKey changes whenever a notice about an action on the resource may have become untrue.
func (h Heading) NoticeKey() string {
	paused := h.Health == healthOf(health.Paused)
	failing := h.Health == healthOf(health.Failing)
	return fmt.Sprint(h.UID, " ", h.Generation, paused, failing, h.Actions.GetResume())
}

// Cause is the sentence "[NAME Because] Culprit Predicate: Message".
type Cause struct {
	// Because is empty if the culprit is the resource itself.
	Because            string
	Culprit            Name
	Health             Health
	Predicate, Message string
	// Path leads from the resource to the culprit.
	Path []Hop
}

// Hop is one step towards a culprit.
type Hop struct {
	Relation relations.Relation
	Name     Name
	Health   Health
}

func (s Source) heading(ctx context.Context, name Name, tab string) (h Heading, err error) {
	reader, err := related.Open(ctx, s.API, name.Ref())
	if err != nil {
		return h, err
	}
	r := reader.Root
	meta := reader.Root.GetMetadata()
	h = Heading{
		Name: nameOf(r), Tab: tab, Kind: r.GetKind(), UID: meta.GetUid(), Generation: meta.GetGeneration(),
		Created:      meta.GetCreationTimestamp().AsTime(),
		ExternalName: meta.GetAnnotations()[manifest.ExternalName], Health: healthOf(health.Of(r)),
		CSRFToken: s.CSRFToken, reader: reader,
	}
	path, err := cause.Find(ctx, reader)
	if err != nil {
		return h, err
	}
	h.Cause = causeOf(r, path)
	h.Held, err = s.heldSteps(ctx, manifest.Selector(r), headingSteps, h.Name.TabURL(tab))
	if err != nil {
		return h, err
	}
	h.Actions, err = s.API.ListActions(ctx, &apiv1.ListActionsRequest{Ref: h.ref()})
	return h, err
}

// ref includes the UID, which keeps the events and history of an earlier resource of the same name off the
// page.
func (h Heading) ref() *apiv1.ResourceRef { return client.RefOf(h.reader.Root) }

func causeOf(r *apiv1.Resource, path []relations.Link) Cause {
	c := Cause{Culprit: nameOf(r)}
	culprit := r
	for _, l := range path {
		c.Because = cause.Because(r)
		c.Culprit = nameOfLink(l)
		culprit = l.Resource
		c.Path = append(c.Path, Hop{l.Relation, c.Culprit, healthOf(related.Health(l))})
	}
	state := cause.StateOf(culprit)
	c.Health = healthOf(state.Health)
	c.Predicate = state.Predicate
	c.Message = state.Message
	return c
}

// Button asks for an action on a resource.
type Button struct {
	Heading
	Action, Label string
}

// Buttons returns the actions that the viewer may take, except rollbacks.
func (h Heading) Buttons() (all []Button) {
	if h.Actions.GetReconcile() {
		all = append(all, Button{h, "reconcile", "Reconcile now"})
	}
	if h.Actions.GetPause() {
		all = append(all, Button{h, "pause", "Pause"})
	}
	if h.Actions.GetResume() {
		all = append(all, Button{h, "resume", "Resume"})
	}
	return all
}
