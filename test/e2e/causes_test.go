package e2e

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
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
		if name := passes[string(s.GetParentSpanId())]; name != "" && slices.Contains([]string{"create", "update", "delete"}, s.GetName()) {
			writes = append(writes, s.GetName()+" "+name)
		}
	}
	slices.Sort(writes)
	return strings.Join(writes, ", ")
}

func TestATraceHasAllThatItsApplyCaused(t *testing.T) {
	t.Parallel()
	traces, env := startCollector(t)
	w, server := postgresWorld(t, env...)
	w.startProvider("sim")
	w.startProvider("compose")
	w.apply(pair, "--wait")

	count := 0
	applied := func(manifests string) (traceID string) {
		count++
		traceID = fmt.Sprintf("%032x", count)
		defer func(env []string) { w.Env = env }(w.Env)
		w.Env = append(slices.Clone(w.Env), "TRACEPARENT=00-"+traceID+"-0000000000000001-01")
		w.apply(manifests, "--wait")
		return traceID
	}
	expect := func(traceID, writes string) {
		t.Helper()
		w.eventually("the writes of the trace", writes, func() string { return traces.writesIn(traceID) })
	}

	expect(applied(managed("example.com/v1", "Pair", "p", "")), "create p-first, create p-first, create p-second")

	applied(widget("source", "forProvider: {data: {n: 1}}") + widget("user", "forProvider: {data: {n: {$from: widget/source, path: status.atProvider.data.n}}}"))
	expect(applied(widget("source", "forProvider: {data: {n: 2}}")), "update source, update user")

	made := applied(role("app", "forProvider: {connectionLimit: 5}"))
	server.sql("ALTER ROLE app CONNECTION LIMIT 1")
	w.awaitEvent("role/app", "corrected drift")
	repair := w.traceOfEvent("app", "UpdatedExternalResource")
	expect(repair, "update app")
	if repair == made || strings.Contains(traces.paths(repair), "cli: ") {
		t.Errorf("the repair is part of an apply's trace:\n%s", traces.paths(repair))
	}
}
