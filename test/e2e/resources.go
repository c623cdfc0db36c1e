package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/internal/testkit/wait"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Exists reports whether a resource, given as "kind/name", exists.
func (sp *Setpoint) Exists(name string) bool {
	return sp.Run("get", name, "--ignore-not-found", "-o", "name") != ""
}

// Field returns what a JSONPath picks from a resource.
func (sp *Setpoint) Field(name, path string) string {
	sp.T.Helper()
	return sp.Run("get", name, "-o", "jsonpath={"+path+"}")
}

// Condition returns a condition as "True/Available".
func (sp *Setpoint) Condition(name, condition string) string {
	sp.T.Helper()
	return statusAndReason(sp.Get(name), condition)
}

func statusAndReason(r *apiv1.Resource, condition string) string {
	c := client.ConditionOf(r, condition)
	return c.Status + "/" + c.Reason
}

// AwaitResource watches a resource until it satisfies done, and returns it. The resource must exist throughout.
func (sp *Setpoint) AwaitResource(name, what string, done func(*apiv1.Resource) bool) *apiv1.Resource {
	sp.T.Helper()
	last := sp.Get(name)
	if done(last) {
		return last
	}
	ctx, cancel := context.WithTimeout(sp.T.Context(), Patience)
	defer cancel()
	err := sp.Client.Wait(ctx, []*apiv1.Resource{last}, func(_, now *apiv1.Resource) (bool, error) {
		if now == nil {
			return false, errors.New("it was deleted")
		}
		last = now
		return done(now), nil
	})
	if err != nil {
		sp.T.Fatalf("gave up waiting for %s to have %s: %v; its last status was:\n%s", name, what, err, last.GetStatus())
	}
	return last
}

// AwaitCondition waits until a condition has a status and a reason, given as "True/Available".
func (sp *Setpoint) AwaitCondition(name, condition, want string) {
	sp.T.Helper()
	sp.AwaitResource(name, condition+"="+want,
		func(r *apiv1.Resource) bool { return statusAndReason(r, condition) == want })
}

// AwaitStatus waits until the JSON of a resource's status contains all the words.
func (sp *Setpoint) AwaitStatus(name string, words ...string) {
	sp.T.Helper()
	sp.AwaitResource(name, fmt.Sprintf("a status that mentions %q", words), func(r *apiv1.Resource) bool {
		return ContainsAll(r.GetStatus(), words...)
	})
}

// UID returns the UID of a resource.
func (sp *Setpoint) UID(name string) string { return sp.Get(name).GetMetadata().GetUid() }

// Ref turns "kind/name" into a reference.
func Ref(name string) *apiv1.ResourceRef {
	kind, name, _ := strings.Cut(name, "/")
	return &apiv1.ResourceRef{Kind: kind, Name: name}
}

// Get returns a resource, given as "kind/name", with its secret values revealed.
func (sp *Setpoint) Get(name string) *apiv1.Resource {
	sp.T.Helper()
	response, err := sp.Client.Get(sp.T.Context(), &apiv1.GetRequest{Ref: Ref(name), Reveal: true})
	sp.Must(err)
	return response.GetResource()
}

// AwaitSynced waits until Synced has a reason at the resource's current generation, and returns its message.
func (sp *Setpoint) AwaitSynced(name, reason string) (message string) {
	sp.T.Helper()
	r := sp.AwaitResource(name, "Synced with the reason "+reason, func(r *apiv1.Resource) bool {
		synced := client.ConditionOf(r, "Synced")
		return synced.Reason == reason && synced.ObservedGeneration == r.GetMetadata().GetGeneration()
	})
	return client.ConditionOf(r, "Synced").Message
}

// AwaitEvent waits until one line of a resource's events contains all the words.
func (sp *Setpoint) AwaitEvent(name string, words ...string) {
	sp.T.Helper()
	wait.Until(sp.T, fmt.Sprintf("an event of %s that mentions %q", name, words), func() error {
		events := sp.Run("events", name)
		for line := range strings.Lines(events) {
			if ContainsAll(line, words...) {
				return nil
			}
		}
		return fmt.Errorf("got:\n%s", events)
	})
}
