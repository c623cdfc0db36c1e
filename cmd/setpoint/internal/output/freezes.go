package output

import (
	"io"
	"time"

	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Freeze is the JSON form of a freeze.
type Freeze struct {
	// Scope is "all", "namespace" or "providerConfig".
	Scope          string `json:"scope"`
	Namespace      string `json:"namespace,omitempty"`
	ProviderConfig *Ref   `json:"providerConfig,omitempty"`
	Reason         string `json:"reason"`
	Actor          string `json:"actor"`
	Time           string `json:"time"`
}

// FreezesOf converts freezes to their JSON form, in order.
func FreezesOf(freezes []*apiv1.Freeze) []Freeze {
	all := make([]Freeze, len(freezes))
	for i, f := range freezes {
		all[i] = Freeze{Scope: "all", Reason: f.GetReason(), Actor: f.GetActor(), Time: manifest.Time(f.GetTime())}
		switch scope := f.GetScope(); {
		case scope.GetProviderConfig() != nil:
			all[i].Scope = "providerConfig"
			all[i].ProviderConfig = new(refOf(scope.GetProviderConfig()))
		case scope.GetNamespace() != "":
			all[i].Scope = "namespace"
			all[i].Namespace = scope.GetNamespace()
		}
	}
	return all
}

// Scope names what a freeze covers.
func Scope(scope *apiv1.FreezeScope) string { return Clean(human.Scope(scope)) }

// FreezeLine says on one line what is frozen, by whom and why.
func FreezeLine(f *apiv1.Freeze) string { return Clean(human.Freeze(f)) }

// FreezeTable prints a row for each freeze.
func FreezeTable(w io.Writer, freezes []*apiv1.Freeze) error {
	rows := [][]string{{"SCOPE", "ACTOR", "AGE", "REASON"}}
	now := time.Now()
	for _, f := range freezes {
		rows = append(rows, []string{Scope(f.GetScope()), f.GetActor(), ageOf(f.GetTime(), now), f.GetReason()})
	}
	return new(grid).write(w, rows)
}
