package sim_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/setpoint/setpoint/libs/provider/providertest"
	"github.com/setpoint/setpoint/services/providers/sim"
)

func TestConformance(t *testing.T) {
	p, err := sim.New(sim.Options{Journal: filepath.Join(t.TempDir(), "journal"), Grace: 50 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	providertest.Test(t, p, providertest.Suite{Cases: []providertest.Case{
		{
			Kind: "Widget", Name: "plain",
			ForProvider: `{"data": {"colour": "blue", "serial": 9007199254740993, "box": {"a": 1, "b": 2}},
				"password": "first-password"}`,
			Changed: `{"data": {"colour": "red", "box": {"a": 1}}, "password": "second-password"}`,
		},
		{Kind: "Gadget", Name: "keyed", ForProvider: `{"data": {"a": 1}}`, Changed: `{"data": {"a": 2}}`},
		{Kind: "Gizmo", Name: "unfindable", ForProvider: `{"data": {"a": 1}}`, Changed: `{"data": {"a": 2}}`},
		{
			Kind: "Silo", Name: "stocked", ForProvider: `{"limit": 5, "blockSize": 2}`,
			Changed: `{"limit": 3, "blockSize": 2, "tag": 7}`,
		},
		{Kind: "BlindSilo", Name: "blind", ForProvider: `{"limit": 5}`, Changed: `{"tag": 7}`},
		{
			Kind: "Widget", Name: "slow",
			ForProvider: `{"data": {"beside": {"$from": "widget/plain", "path": "status.atProvider.name"}},
				"latency": "20ms", "readyAfter": "50ms"}`,
		},
	}})
}
