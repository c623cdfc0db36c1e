package operations_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

// pair is a composite whose first child fails once, and whose second needs the first.
const pair = `---
apiVersion: setpoint.dev/v1
kind: KindDefinition
metadata: {name: pairs.example.com}
spec:
  apiVersion: example.com/v1
  kind: Pair
  schema: {type: object}
  children: [{apiVersion: sim.setpoint.dev/v1, kind: Widget}]
  controller:
    provider: compose
    config:
      resources:
        - id: first
          template:
            apiVersion: sim.setpoint.dev/v1
            kind: Widget
            metadata: {name: "${self.metadata.name}-first"}
            spec: {forProvider: {fail: {on: create, times: 1}}}
        - id: second
          template:
            apiVersion: sim.setpoint.dev/v1
            kind: Widget
            metadata: {name: "${self.metadata.name}-second"}
            spec: {forProvider: {data: {of: "${first.status.atProvider.name}"}}}
`

// writesIn names the resources whose writes are in a trace, or in a pass that links to it.
func (c *collector) writesIn(traceID string) string {
	all := c.all()
	passes := map[string]string{}
	for _, s := range all {
		caused := hex.EncodeToString(s.GetTraceId()) == traceID
		for _, link := range s.GetLinks() {
			caused = caused || hex.EncodeToString(link.GetTraceId()) == traceID
		}
		for _, attribute := range s.GetAttributes() {
			if caused && s.GetName() == "reconcile" && attribute.GetKey() == "setpoint.name" {
				passes[string(s.GetSpanId())] = attribute.GetValue().GetStringValue()
			}
		}
	}
	var writes []string
	for _, s := range all {
		if name := passes[string(s.GetParentSpanId())]; name != "" &&
			slices.Contains([]string{"create", "update", "delete"}, s.GetName()) {
			writes = append(writes, s.GetName()+" "+name)
		}
	}
	slices.Sort(writes)
	return strings.Join(writes, ", ")
}

func TestATraceHasAllThatItsApplyCaused(t *testing.T) {
	t.Parallel()
	traces, env := startCollector(t)
	sp, server := e2e.StartWithPostgres(t, env...)
	sp.AddProvider("sim")
	sp.AddProvider("compose")
	sp.Apply(pair, "--wait")

	count := 0
	applied := func(manifests string) (traceID string) {
		count++
		traceID = fmt.Sprintf("%032x", count)
		defer func(env []string) { sp.Env = env }(sp.Env)
		sp.Env = append(slices.Clone(sp.Env), "TRACEPARENT=00-"+traceID+"-0000000000000001-01")
		sp.Apply(manifests, "--wait")
		return traceID
	}
	expect := func(traceID, writes string) {
		t.Helper()
		sp.Eventually("the writes of the trace", writes, func() string { return traces.writesIn(traceID) })
	}

	expect(applied(e2e.Manifest("example.com/v1", "Pair", "p", "")), "create p-first, create p-first, create p-second")

	applied(e2e.Widget("source", "forProvider: {data: {n: 1}}") +
		e2e.Widget("user", "forProvider: {data: {n: {$from: widget/source, path: status.atProvider.data.n}}}"))
	expect(applied(e2e.Widget("source", "forProvider: {data: {n: 2}}")), "update source, update user")

	made := applied(e2e.Role("app", "forProvider: {connectionLimit: 5}"))
	server.SQL("ALTER ROLE app CONNECTION LIMIT 1")
	sp.AwaitEvent("role/app", "corrected drift")
	repair := traceOfEvent(sp, "app", "UpdatedExternalResource")
	expect(repair, "update app")
	if repair == made || strings.Contains(traces.paths(repair), "cli: ") {
		t.Errorf("the repair is part of an apply's trace:\n%s", traces.paths(repair))
	}
}
