package pause_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
)

func TestPause(t *testing.T) {
	s := statetest.New(t, statetest.Managed("role/running", ""),
		statetest.Managed("role/idle", "", `"managementPolicies":[]`),
		statetest.Annotated(statetest.Managed("role/top", ""), manifest.Paused, "true"),
		statetest.Owned(statetest.Managed("role/child", ""), "role/top"),
		statetest.Owned(statetest.Managed("role/leaf", ""), "role/child"))
	for _, c := range []struct {
		name, resource  string
		direct          bool
		source, message string
	}{
		{"an ordinary resource is not paused", "role/running", false, "", ""},
		{"the annotation pauses", "role/top", true, statetest.Key("role/top"), "setpoint resume"},
		{"an empty list of policies pauses", "role/idle", true, statetest.Key("role/idle"), "empty spec.managementPolicies"},
		{"a pause reaches every descendant", "role/leaf", false, statetest.Key("role/top"), status.WithOwner + "role/top"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := s.Record(c.resource)
			statetest.Equal(t, "paused directly", pause.Direct(s, r), c.direct)
			statetest.Equal(t, "the source", pause.Source(s, r), c.source)
			statetest.Expect(t, r.Condition(status.Synced).Message, c.message)
		})
	}
}

func TestFreezeMessage(t *testing.T) {
	r := statetest.New(t, statetest.Managed("role/r@team", "")).Record("role/r@team")
	config := func(name string) *apiv1.FreezeScope {
		return &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_ProviderConfig{ProviderConfig: key.Ref(statetest.Key(name))}}
	}
	namespace := func(name string) *apiv1.FreezeScope {
		return &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_Namespace{Namespace: name}}
	}
	for _, c := range []struct {
		name  string
		scope *apiv1.FreezeScope
		want  string
	}{
		{"a freeze of everything applies", &apiv1.FreezeScope{Scope: &apiv1.FreezeScope_All{All: true}}, "unfreeze --all"},
		{"a freeze of its namespace applies", namespace("team"),
			"frozen (incident); to go on, run `setpoint unfreeze -n team`"},
		{"a freeze of another namespace does not", namespace("other"), ""},
		{"a freeze of its config applies", config("providerconfig/default@team"), "example.com/default -n team"},
		{"a freeze of a namesake config does not", config("providerconfig/default"), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			statetest.Expect(t, pause.FreezeMessage([]*apiv1.Freeze{{Scope: c.scope, Reason: "incident"}}, r), c.want)
		})
	}
}
