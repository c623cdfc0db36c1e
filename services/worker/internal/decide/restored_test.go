package decide_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
)

func restored(w *world)     { w.Ledger.Restored = true }
func freshConsent(w *world) { w.consents, w.ReplaceData = true, true }

func TestNextAfterARestore(t *testing.T) {
	refused := halt(status.ReconcileError)
	checkRules(t, []providerv1.FoundBy{byName, byKey, byNothing}, []rule{
		{"does not bring back what may have been deleted since", []fact{weCreated, restored, recreate}, halt(status.Missing)},
		{"repairs drift", []fact{weCreated, restored, stamped, differs}, do(decide.Update)},
		{"recognises what was created since by its stamp", []fact{restored, stamped}, bind(created)},
		{"orphans nothing because of an old spec", []fact{
			weCreated, restored, stamped, immutable, mayReplace, orphan,
		}, refused},
		{"replaces when told again", []fact{
			weCreated, restored, stamped, immutable, mayReplace, freshConsent,
		}, decide.Step{Action: decide.Delete, Replace: true}},
		{"deletes when told again", []fact{weCreated, restored, stamped, deleting}, do(decide.Delete)},
	})
	checkRules(t, []providerv1.FoundBy{byName}, []rule{
		{"creates if the name prevents a duplicate", []fact{restored}, do(decide.Create)},
	})
	checkRules(t, []providerv1.FoundBy{byKey, byNothing}, []rule{
		{"parks a create that may have been sent since", []fact{restored}, halt(status.CreateOutcomeUnknown)},
		{"parks one that may have been sent again since", []fact{unresolved, restored}, halt(status.CreateOutcomeUnknown)},
	})
}
