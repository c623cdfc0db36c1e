package console_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestALongListOfObjectsIsComparedByElement(t *testing.T) {
	p := newPlane(t)
	rulesFrom := func(first int) (rules []any) {
		for i := range 200 {
			rules = append(rules, map[string]any{"port": first + i, "protocol": "tcp"})
		}
		return rules
	}
	declared := func(first int) string {
		text, err := json.Marshal(map[string]any{"data": map[string]any{"rules": rulesFrom(first)}})
		check(t, err)
		return string(text)
	}
	rule := func(port int) string { return fmt.Sprintf(`{"port":%d,"protocol":"tcp"}`, port) }

	edited := widget("edited", declared(1))
	kept := widget("kept", declared(1))
	kept.Spec = `{"managementPolicies":["Observe","Create","Delete"],"forProvider":` + declared(1) + `}`
	p.live(edited, kept)
	p.live(widget("edited", declared(2)))
	p.tamper(kept, map[string]any{"rules": rulesFrom(2)})
	p.await(kept, health.Drifted)

	v := p.signedIn(adminToken)
	v.get(pathOf(kept)).says(rule(1) + " (199 unchanged) " + rule(201) + " (199 unchanged)")
	v.get(pathOf(edited)+"/history").says(
		"− "+rule(1)+" + "+rule(201)+" (199 unchanged)", // The edit.
		"− "+rule(201)+" + "+rule(1)+" (199 unchanged)", // A rollback.
	)
	v.get(pathOf(edited) + "/events").says("observed [" + rule(1) + "], desired [" + rule(201) + "] (199 unchanged)")
}

func TestTheHistoryCountsTheChangesThatItLeavesOut(t *testing.T) {
	p := newPlane(t)
	var r *apiv1.Resource
	for value := range 2 {
		data := map[string]any{}
		for i := range 130 {
			data[fmt.Sprint("k", i)] = value
		}
		text, err := json.Marshal(map[string]any{"data": data})
		check(t, err)
		r = widget("map", string(text))
		p.live(r)
	}
	history := p.signedIn(adminToken).get(pathOf(r) + "/history")
	history.says("And 30 more. setpoint history", "And 30 more. setpoint rollback")
}
