// Command team is a provider of one composite kind: a Team has a Postgres Role for each
// of its members.
package main

import (
	"context"
	"log"

	"github.com/setpoint/setpoint/libs/monitoring"
	"github.com/setpoint/setpoint/libs/provider"
)

type teamSpec struct {
	Members         []string `json:"members" description:"Each gets a Role, and a Secret with its password."`
	ConnectionLimit int      `json:"connectionLimit" default:"5" minimum:"1" description:"For each member."`
}

type teamStatus struct {
	ReadyMembers int `json:"readyMembers"`
}

type roleSpec struct {
	ForProvider struct {
		Login           bool `json:"login"`
		ConnectionLimit int  `json:"connectionLimit"`
	} `json:"forProvider"`
	Secret struct {
		Name string `json:"name"`
	} `json:"writeConnectionSecretToRef"`
}

var role = provider.KindName{APIVersion: "postgres.setpoint.dev/v1", Kind: "Role"}

func syncTeam(
	_ context.Context, team *provider.Parent[teamSpec, teamStatus],
) (want provider.Desired[teamStatus], _ error) {
	for _, member := range team.Spec.Members {
		var spec roleSpec
		spec.ForProvider.Login = true
		spec.ForProvider.ConnectionLimit = team.Spec.ConnectionLimit
		spec.Secret.Name = team.Name + "-" + member
		want.Children = append(want.Children, provider.Child{KindName: role, Name: team.Name + "-" + member, Spec: spec})
	}
	for _, child := range team.Children {
		if child.Ready {
			want.Status.ReadyMembers++
		} else {
			want.Message = "role/" + child.Name + " is not Ready: " + child.Message
		}
	}
	want.Ready = want.Status.ReadyMembers == len(team.Spec.Members)
	return want, nil
}

func main() {
	teams, err := provider.NewControllers(provider.Controller[teamSpec, teamStatus]{
		APIVersion: "example.com/v1", Name: "Team", Description: "People who each have a Postgres login.",
		Children: []provider.KindName{role},
		Columns:  []provider.Column{{Name: "Members", Path: "status.readyMembers"}},
		Sync:     syncTeam,
	})
	if err != nil {
		log.Fatal(err)
	}
	provider.Main(teams, monitoring.Enable)
}
