package output

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func widget(name string, generation int64, conditions string) *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: "sim.setpoint.dev/v1", Kind: "Widget", Status: `{"conditions":[` + conditions + `]}`,
		Metadata: &apiv1.Metadata{
			Name: name, Generation: generation, CreationTimestamp: timestamppb.New(time.Now().Add(-5 * time.Hour)),
		},
	}
}

const readyAtOne = `{"type":"Ready","status":"True","reason":"Available","observedGeneration":1},` +
	`{"type":"Synced","status":"True"}`

func TestReadyIsFalseUntilTheLatestEditIsLive(t *testing.T) {
	var b strings.Builder
	table := Table{Wide: true}
	if err := table.Print(&b, []*apiv1.Resource{
		widget("live", 1, readyAtOne), widget("edited", 2, readyAtOne), widget("new", 1, ""),
	}); err != nil {
		t.Fatal(err)
	}
	if err := table.PrintDeleted(&b, widget("live", 1, readyAtOne)); err != nil {
		t.Fatal(err)
	}
	want := `NAME     READY   SYNCED    EXTERNAL-NAME   AGE   REASON      MESSAGE
live     True    True      -               5h    Available   -
edited   False   True      -               5h    Updating    the latest edit is not live yet
new      False   Unknown   -               5h    Pending     no pass has ended yet
live     Deleted   True      -               5h    Available   -
`
	if diff := cmp.Diff(want, b.String()); diff != "" {
		t.Error(diff)
	}
}

func TestTextForPeopleHoldsNoControlCharactersOrSecrets(t *testing.T) {
	const hostile = "a\x1b[2J\r\u009b\u202e\nforged"
	r := widget("w", 1, `{"type":"Synced","status":"False","message":"a\u001b[2J\r\nforged"}`)
	r.Metadata.Annotations = map[string]string{"setpoint.dev/external-name": hostile}
	r.Spec = `{"v":"\u001b[2J"}`
	r.StringData = map[string]string{"password": "hunter2"}
	events := []*apiv1.Event{{Reason: hostile, Message: hostile}}
	freezes := []*apiv1.Freeze{{Reason: hostile, Actor: hostile}}
	changes := []*apiv1.FieldChange{
		{Path: hostile, After: hostile}, {Path: "password", Before: `"hunter2"`, Sensitive: true},
	}
	for name, show := range map[string]func(io.Writer) error{
		"table":    func(w io.Writer) error { return (&Table{Wide: true}).Print(w, []*apiv1.Resource{r}) },
		"describe": func(w io.Writer) error { return Describe(w, r, freezes, events) },
		"plan": NewPlan([]*apiv1.PlanStep{
			{Resource: &apiv1.ResourceRef{Name: hostile}, ExternalName: hostile, Message: hostile, Changes: changes},
		}).Print,
		"history": func(w io.Writer) error {
			return History(w, HistoryOf([]*apiv1.Generation{{Actor: hostile, Changes: changes}}))
		},
		"drift":   func(w io.Writer) error { return DriftTable(w, []Drifted{{Contested: []string{hostile}}}, true, false) },
		"freezes": func(w io.Writer) error { return FreezeTable(w, freezes) },
		"tree":    func(w io.Writer) error { return Tree(w, &Node{Resource: r}) },
		"events":  func(w io.Writer) error { return new(EventTable).Print(w, events) },
	} {
		var b strings.Builder
		err := show(&b)
		got := b.String()
		if err != nil || strings.ContainsAny(got, "\x1b\r\u009b\u202e") ||
			strings.Contains(got, "\nforged") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %v\n%q", name, err, got)
		}
	}
}

func TestProgressInALogPrintsOnlyChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log, results strings.Builder
		p := StartProgress(&log, "ready", []string{"role/a", "role/b"})
		p.Waiting(0, "Creating")
		p.Waiting(1, "Creating")
		time.Sleep(time.Minute + time.Millisecond)
		p.Done(0, &results, "a is done")
		p.Waiting(1, "ReconcileError: refused")
		time.Sleep(time.Minute)
		left := p.Stop()

		want := "waiting: 0 of 2 ready\n  role/a: Creating\n  role/b: Creating\nwaiting: 1 of 2 ready\n  role/b: " +
			"ReconcileError: refused\n"
		if diff := cmp.Diff([]string{want, "a is done\n", "role/b: ReconcileError: refused"},
			append([]string{log.String(), results.String()}, left...)); diff != "" {
			t.Error(diff)
		}
	})
}
