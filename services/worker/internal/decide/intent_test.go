package decide_test

import (
	"strings"
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
)

func trims(observed, loss string) fact {
	return func(w *world) {
		w.got.Differences = []*providerv1.Difference{
			{Path: "limit", Desired: "10", Observed: observed, Destructive: true, Loss: loss},
		}
	}
}
func cannotCheckName(w *world) { w.Route.Traits.CreateMayOverwrite = true }
func nameIsFree(w *world)      { w.got.NameIsFree = true }
func mayRecreate(w *world)     { w.got.MayRecreate = true }
func halfReplaced(w *world) {
	w.Generation = 2
	w.Ledger.Replacing = true
	w.Ledger.ReplaceGeneration = 2
}
func expiresData(w *world) {
	w.got.Consequences = []*providerv1.Difference{{Path: "rule", Desired: "1", Destructive: true, Loss: "old objects"}}
}
func edited(w *world) { w.Generation++ }

func intentOf(facts ...fact) *workerv1.Intent {
	var seen *world
	next(byName, append(facts, func(w *world) { seen = w })...)
	return decide.Intent(seen.Managed, seen.got, decide.Next(seen.Managed, seen.got, now))
}

func TestEveryWriteHasAnEffect(t *testing.T) {
	for name, c := range map[string]struct {
		facts []fact
		want  apiv1.Effect
	}{
		"a first create":                        {nil, effect.Create},
		"a create that has checked its name":    {[]fact{cannotCheckName, nameIsFree}, effect.Create},
		"a create that cannot check its name":   {[]fact{cannotCheckName}, effect.Overwrite},
		"a create of our own that has vanished": {[]fact{weCreated, cannotCheckName}, effect.Recreate},
		"the second half of a replacement":      {[]fact{weCreated, cannotCheckName, halfReplaced}, effect.Create},
		"that half after another edit":          {[]fact{weCreated, cannotCheckName, halfReplaced, edited}, effect.Overwrite},
		"a harmless update":                     {[]fact{weCreated, stamped, differs}, effect.Update},
		"an update that removes data":           {[]fact{weCreated, stamped, trims("100", "90 messages")}, effect.Trim},
		"a replacement":                         {[]fact{weCreated, stamped, immutable, mayReplace}, effect.Replace},
		"a delete":                              {[]fact{weCreated, stamped, deleting}, effect.Delete},
		"no write":                              {[]fact{weCreated, stamped}, apiv1.Effect_EFFECT_UNSPECIFIED},
	} {
		if got := intentOf(c.facts...).GetEffect(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestACreateThatRemovesDataIsATrim(t *testing.T) {
	for name, c := range map[string]struct {
		facts      []fact
		want       apiv1.Effect
		overwrites bool
	}{
		"a first create":                   {nil, effect.Trim, false},
		"one that cannot check its name":   {[]fact{cannotCheckName}, effect.Trim, true},
		"one of what has vanished":         {[]fact{weCreated}, effect.Trim, false},
		"after an unprotected replacement": {[]fact{weCreated, halfReplaced}, effect.Trim, false},
		"after a protected replacement":    {[]fact{weCreated, holdsData, halfReplaced}, effect.Create, false},
	} {
		got := intentOf(append(c.facts, expiresData)...)
		if got.GetEffect() != c.want || got.GetOverwrites() != c.overwrites {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
	replacement := intentOf(weCreated, stamped, holdsData, immutable, mayReplace, expiresData)
	if !strings.Contains(replacement.GetLoss(), "old objects") {
		t.Errorf("a replacement does not show what its create removes: %v", replacement)
	}
}

func TestAnIntentKeepsItsIDWhileOnlyTheLossChanges(t *testing.T) {
	id := func(facts ...fact) string { return intentOf(append([]fact{weCreated, stamped}, facts...)...).GetId() }
	shown := id(trims("100", "90 messages"))
	if id(trims("100", "91 messages")) != shown {
		t.Error("one more message voids an approval")
	}
	if id(trims("1000", "90 messages")) == shown || id(sameRow, trims("100", "90 messages")) == shown {
		t.Error("an approval covers another difference, or another incarnation")
	}
}

func TestAReplacementThatCannotCheckItsNameIsHeldBeforeItsDelete(t *testing.T) {
	checkRules(t, []providerv1.FoundBy{byNothing}, []rule{
		{"cannot check", []fact{weCreated, stamped, immutable, mayReplace, cannotCheckName}, halt(status.AwaitingApproval)},
		{"has checked", []fact{
			weCreated, stamped, immutable, mayReplace, cannotCheckName, nameIsFree,
		}, decide.Step{Action: decide.Delete, Replace: true}},
	})
}

func TestWhatHeldDataIsNotCreatedAgain(t *testing.T) {
	checkRules(t, []providerv1.FoundBy{byName, byKey, byNothing}, []rule{
		{"parks by default", []fact{weCreated, holdsData}, halt(status.Missing)},
		{"parks after a rebind", []fact{weCreated, holdsData, rebound, elsewhere}, halt(status.Missing)},
		{"is created again on request", []fact{weCreated, holdsData, recreate}, do(decide.Create)},
		{"is created again if it is not known to have held any",
			[]fact{weCreated, holdsData, mayRecreate}, do(decide.Create)},
		{"parks anyway if it was adopted", []fact{weAdopted, holdsData, mayRecreate}, halt(status.Missing)},
		{"is created for a replacement", []fact{weCreated, holdsData, halfReplaced}, do(decide.Create)},
	})
}
