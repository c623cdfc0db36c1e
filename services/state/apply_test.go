package state_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestApplyIsAllOrNothing(t *testing.T) {
	p := newControlPlane(t)
	old, outdated := p.put(widget("old", `{"size":1}`)), widget("old", `{"size":3}`)
	outdated.Metadata.ResourceVersion = version(old)
	p.apply(widget("old", `{"size":2}`))
	head := p.head()

	for _, c := range []struct {
		name          string
		bad           *apiv1.Resource
		reason, field string
		words         string
	}{
		{"unknown field", widget("b", `{"colour":"red"}`), "INVALID", "spec.forProvider.colour", "did you mean color?"},
		{"wrong type", widget("b", `{"size":"big"}`), "INVALID", "spec.forProvider.size", "whole number"},
		{"unknown kind", toy("Widgit", "b", ""), "INVALID", "kind", "did you mean Widget?"},
		{"name given twice", widget("good", `{}`), "INVALID", "metadata.name", "twice"},
		{"stale version", outdated, "CONFLICT", "metadata.resourceVersion", "get it again"},
		{"cycle", toy("Widget", "b", `{"dependsOn":["widget/b"]}`), "INVALID", "spec", "cycle"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, good := p.in(t), widget("good", `{}`)
			equal(t, "fields", refused(t, p.tryApply(good, c.bad), c.reason, c.words), []string{"resources[1]." + c.field})
			equal(t, "the good one exists", p.exists(good), false)
			equal(t, "head", p.head(), head)
		})
	}
}

func TestApplyThatChangesNothingMakesNoRevision(t *testing.T) {
	p := newControlPlane(t)
	original := widget("a", `{"size":1,"color":"red"}`)
	exported := p.makeReady(original)
	password := secret("s", map[string]string{"k": "v"})
	exportedSecret := p.put(password)
	head := p.head()

	equivalent := widget("a", `{ "color": "red", "size": 1 }`)
	for _, r := range []*apiv1.Resource{equivalent, exported, original, exportedSecret, password} {
		equal(t, "outcome for "+manifest.ShortName(r), p.apply(r).GetOutcome(), unchanged)
	}
	equal(t, "head", p.head(), head)
	equal(t, "external name", p.get(original).GetMetadata().GetAnnotations()[manifest.ExternalName], "a")
	equal(t, "values", p.get(password).GetStringData(), password.GetStringData())
	p.expectIdle(exported)
}

func TestApplyRemovesFieldsItNoLongerSetsAndKeepsThoseOfOthers(t *testing.T) {
	p := newControlPlane(t)
	r := p.makeReady(labelled(widget("a", `{"size":1}`), map[string]string{"applied": "yes"}))
	p.patch(r, `{"metadata":{"labels":{"patched":"yes"}},`+
		`"spec":{"deletionPolicy":"Orphan","forProvider":{"color":"red"}}}`)

	result := p.apply(widget("a", `{}`))
	equal(t, "outcome", result.GetOutcome(), configured)
	equal(t, "spec", result.GetResource().GetSpec(), `{"deletionPolicy":"Orphan","forProvider":{"color":"red"}}`)
	equal(t, "labels", result.GetResource().GetMetadata().GetLabels(), map[string]string{"patched": "yes"})

	c := p.claim(r)
	equal(t, "removed paths", c.GetManaged().GetRemoved(), []string{"size"})
	p.report(c, converged(c))
	equal(t, "removed paths once converged", p.forceClaim(r).GetManaged().GetRemoved(), nil)
}

func TestUnchangedApplyStillCountsAsTheLastApply(t *testing.T) {
	p := newControlPlane(t)
	t.Run("what it declared is removed when the next omits it", func(t *testing.T) {
		p := p.in(t)
		p.patch(p.put(widget("a", `{}`)), `{"spec":{"deletionPolicy":"Delete"}}`)
		equal(t, "outcome", p.apply(toy("Widget", "a", `{"deletionPolicy":"Delete"}`)).GetOutcome(), unchanged)
		equal(t, "spec", p.put(widget("a", `{}`)).GetSpec(), `{"forProvider":{}}`)
	})
	t.Run("what it omitted is left to others", func(t *testing.T) {
		p := p.in(t)
		r := p.put(toy("Widget", "b", `{"deletionPolicy":"Delete"}`))
		p.patch(r, `{"spec":{"deletionPolicy":null}}`)
		equal(t, "outcome", p.apply(widget("b", `{}`)).GetOutcome(), unchanged)
		p.patch(r, `{"spec":{"deletionPolicy":"Orphan"}}`)
		equal(t, "spec", p.put(widget("b", `{}`)).GetSpec(), `{"deletionPolicy":"Orphan","forProvider":{}}`)
	})
}

func TestGenerationFollowsTheSpecAndNotTheLabels(t *testing.T) {
	p := newControlPlane(t)
	r := p.makeReady(widget("a", `{}`))
	relabelled := p.put(labelled(widget("a", `{}`), map[string]string{"a": "b"}))
	equal(t, "after a label", relabelled.GetMetadata().GetGeneration(), 1)
	p.expectIdle(r)
	equal(t, "after an edit", p.put(widget("a", `{"size":1}`)).GetMetadata().GetGeneration(), 2)
}

func TestValidateOnlyReportsOutcomesAndStoresNothing(t *testing.T) {
	p := newControlPlane(t)
	r := p.makeReady(widget("a", `{"size":1}`))
	head := p.head()

	applied, err := p.api.Apply(p.ctx, &apiv1.ApplyRequest{
		ValidateOnly: true, Resources: []*apiv1.Resource{widget("a", `{"size":2}`), widget("b", `{}`)},
	})
	check(t, err)
	equal(t, "outcome of an edit", applied.GetResults()[0].GetOutcome(), configured)
	equal(t, "outcome of a new one", applied.GetResults()[1].GetOutcome(), created)
	patched, err := p.api.Patch(p.ctx, &apiv1.PatchRequest{
		ValidateOnly: true, Ref: manifest.Ref(r), Patch: `{"spec":{"forProvider":{"size":3}}}`,
	})
	check(t, err)
	equal(t, "patched spec", patched.GetResult().GetResource().GetSpec(), `{"forProvider":{"size":3}}`)
	request := deletion(r)
	request.ValidateOnly = true
	removed, err := p.api.Delete(p.ctx, request)
	check(t, err)
	equal(t, "outcome of a delete", removed.GetResults()[0].GetOutcome(), deleting)

	equal(t, "head", p.head(), head)
	equal(t, "resource", p.get(r), r)
	p.expectIdle(r)
}

func TestExactlyOneOfConcurrentWritersWithTheSameVersionWins(t *testing.T) {
	p := newControlPlane(t)
	replicas := []*controlPlane{p, p.replica()}
	read := p.put(widget("a", `{}`))
	errs := make([]error, 8)
	var writers sync.WaitGroup
	for i := range errs {
		r := widget("a", fmt.Sprintf(`{"size":%d}`, i))
		r.Metadata.ResourceVersion = version(read)
		writers.Go(func() { errs[i] = replicas[i%2].tryApply(r) })
	}
	writers.Wait()
	var winners []string
	for i, err := range errs {
		if err == nil {
			winners = append(winners, fmt.Sprintf(`{"forProvider":{"size":%d}}`, i))
		} else {
			refused(t, err, "CONFLICT")
		}
	}
	equal(t, "specs that were accepted", winners, []string{p.get(read).GetSpec()})
}

func TestValuesArriveAsWritten(t *testing.T) {
	p := newControlPlane(t)
	const forProvider = `{"color":"a\u0000<ç>","free":[1.10,1e2,123456789012345678901234567890,null],` +
		`"size":9007199254740993}`
	r := p.put(widget("a", forProvider))
	p.patch(r, `{"metadata":{"annotations":{"note":"\u0000"}}}`)
	_, err := p.api.Patch(p.ctx, &apiv1.PatchRequest{
		Ref: manifest.Ref(r), Type: apiv1.PatchType_PATCH_TYPE_JSON,
		Patch: `[{"op":"add","path":"/metadata/labels","value":{"a":"b"}}]`,
	})
	check(t, err)
	equal(t, "stored", p.get(r).GetSpec(), `{"forProvider":`+forProvider+`}`)
	equal(t, "annotation", p.get(r).GetMetadata().GetAnnotations()["note"], "\x00")
	equal(t, "claimed", p.claim(r).GetManaged().GetForProvider(), forProvider)
}

func TestPatchCannotChangeServerSetFields(t *testing.T) {
	p := newControlPlane(t)
	r := p.makeReady(widget("a", `{}`))
	for field, patch := range map[string]string{
		"metadata.name":              `{"metadata":{"name":"b"}}`,
		"metadata.uid":               `{"metadata":{"uid":"other"}}`,
		"metadata.finalizers":        `{"metadata":{"finalizers":null}}`,
		"metadata.deletionTimestamp": `{"metadata":{"deletionTimestamp":"2030-01-01T00:00:00Z"}}`,
		"status":                     `{"status":null}`,
		"external-create-failed":     `{"metadata":{"annotations":{"crossplane.io/external-create-failed":"now"}}}`,
	} {
		refused(t, p.tryPatch(r, patch), "INVALID", field)
	}
	equal(t, "resource", p.get(r), r)
}

func TestBadRequestDoesNotFailOthersInItsBatch(t *testing.T) {
	p := newControlPlane(t)
	c := p.claim(p.put(widget("claimed", `{}`)))
	unstorable := converged(c)
	unstorable.Progress.Events = []*workerv1.Event{{Reason: "Postgres refuses \x00 in text"}}
	w := p.watch(nil, "")

	// While the store's row is locked, the writes queue up, so they share a batch.
	lock, err := p.database().Begin(p.ctx)
	check(t, err)
	_, err = lock.Exec(p.ctx, `SELECT FROM store FOR UPDATE`)
	check(t, err)
	var writers errgroup.Group
	const good = 12
	for i := range good {
		name := fmt.Sprint("w", i)
		writers.Go(func() error { return p.tryApply(widget(name, `{}`)) })
		writers.Go(func() error {
			if p.tryApply(widget(name+"-half", `{}`), toy("Widget", "loop", `{"dependsOn":["widget/loop"]}`)) == nil {
				return errors.New("a cycle was accepted")
			}
			return nil
		})
		if i == good/2 {
			writers.Go(func() error {
				_, _ = p.work.Report(p.ctx, &workerv1.ReportRequest{Reports: []*workerv1.Report{reportOf(c, unstorable)}})
				return nil
			})
		}
		p.head() // The round trip of a read gives those calls time to reach the queue.
	}
	check(t, lock.Rollback(p.ctx))
	check(t, writers.Wait())

	for _, change := range w.take(good) {
		if name := change.GetResource().GetMetadata().GetName(); strings.HasSuffix(name, "-half") {
			t.Errorf("%s was stored, though its apply was refused", name)
		}
	}
	equal(t, "widgets", len(p.list(&apiv1.Selector{Kind: "widget"}, 0)), good+1)
}

func TestReplicaCacheSeesWritesOfOtherReplicas(t *testing.T) {
	p := newControlPlane(t)
	other, a := p.replica(), secret("a", nil)
	label := func(through *controlPlane, name string) {
		through.patch(a, fmt.Sprintf(`{"metadata":{"labels":{%q:""}}}`, name))
	}
	p.apply(a)
	for i, through := range []*controlPlane{p, p, p, other, p, other, other, other, p, p, other} {
		label(through, fmt.Sprint("l", i))
		equal(t, "labels", len(p.get(a).GetMetadata().GetLabels()), i+1)
	}
	label(other, "m")
	label(other, "n")
	p.delete(a)
	refused(t, other.tryPatch(a, `{"metadata":{"labels":{"late":""}}}`), "NOT_FOUND")
}
