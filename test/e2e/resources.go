package e2e

import (
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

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
	c := client.ConditionOf(sp.Get(name), condition)
	return c.Status + "/" + c.Reason
}

func (sp *Setpoint) AwaitCondition(name, condition, want string) {
	sp.T.Helper()
	sp.Eventually(condition+" of "+name, want, func() string { return sp.Condition(name, condition) })
}

func (sp *Setpoint) UID(name string) string { return sp.Get(name).GetMetadata().GetUid() }

func Ref(name string) *apiv1.ResourceRef {
	kind, name, _ := strings.Cut(name, "/")
	return &apiv1.ResourceRef{Kind: kind, Name: name}
}

func (sp *Setpoint) Get(name string) *apiv1.Resource {
	sp.T.Helper()
	response, err := sp.Client.Get(sp.T.Context(), &apiv1.GetRequest{Ref: Ref(name), Reveal: true})
	sp.Must(err)
	return response.GetResource()
}

// AwaitSynced waits for a reason at the resource's current generation, and returns its message.
func (sp *Setpoint) AwaitSynced(name, reason string) (message string) {
	sp.T.Helper()
	sp.Eventually("Synced of "+name, reason, func() string {
		r := sp.Get(name)
		synced := client.ConditionOf(r, "Synced")
		if message = synced.Message; synced.Reason == reason && synced.ObservedGeneration == r.GetMetadata().GetGeneration() {
			return reason
		}
		return r.GetStatus()
	})
	return message
}

// AwaitEvent waits until the events of a resource mention all the words in one line.
func (sp *Setpoint) AwaitEvent(name string, words ...string) {
	sp.T.Helper()
	sp.Eventually(fmt.Sprintf("the events of %s, searched for %q,", name, words), "found", func() string {
		events := sp.Run("events", name)
		for line := range strings.Lines(events) {
			if ContainsAll(line, words...) {
				return "found"
			}
		}
		return events
	})
}
