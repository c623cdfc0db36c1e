package consent_test

import (
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestReplacingNeedsThePolicyAndConsent(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	sp.Apply(e2e.CrateManifest("box", ""), "--wait")
	sp.Mentions(sp.Apply(e2e.CrateManifest("box", "forProvider: {shape: cube}"), "--wait"), "configured")
	sp.Mentions(sp.RunFailing(e2e.CrateManifest("box", "forProvider: {shape: tube}"), "apply", "-f", "-"),
		"spec.forProvider.shape", "immutable", "replacePolicy")
	sp.Mentions(sp.RunFailing("", "patch", "crate/box", "-p", `{"spec":{"forProvider":{"zone":"b"}}}`),
		"spec.forProvider.zone", "immutable")

	tube := e2e.CrateManifest("box", "replacePolicy: Replace, forProvider: {shape: tube}")
	sp.Mentions(sp.RunFailing(tube, "apply", "-f", "-"), "holds data", "--delete-data")
	sp.Mentions(sp.RunWithInput(tube, "plan", "-f", "-", "--delete-data"), "replace", "destructive", "shape")
	sp.Equal("the writes so far", d.Writes("box"), "create")
	sp.Apply(tube, "--delete-data", "--wait")
	sp.Equal("the crate", d.Crate("a/box").Shape+" "+d.Writes("box"), "tube create delete create")

	// That consent has been used up, and a rollback is an edit like any other.
	sp.Mentions(sp.RunFailing("", "rollback", "crate/box"), "immutable")

	// The old external resource is deleted at its old location, not at the one that the spec now names.
	d.Edit(func(crates map[string]e2e.Crate) {
		crates["c/box"] = e2e.Crate{ID: "by-hand", Zone: "c", Shape: "tube"}
	})
	sp.Apply(e2e.CrateManifest("box",
		"replacePolicy: Replace, deletionPolicy: Delete, forProvider: {shape: tube, zone: b}"), "--wait")
	sp.Equal("the crates", d.Addresses(), "b/box c/box")
	sp.Apply(e2e.CrateManifest("box",
		"replacePolicy: Replace, deletionPolicy: Orphan, forProvider: {shape: tube, zone: d}"), "--wait")
	sp.Equal("the crates, with the old one orphaned", d.Addresses(), "b/box c/box d/box")
	sp.Apply(e2e.CrateManifest("box",
		"replacePolicy: Replace, deletionPolicy: Orphan, forProvider: {shape: cube, zone: d}"))
	sp.Mentions(sp.AwaitSynced("crate/box", "ReconcileError"), "its policies keep the external resource")
}

func TestReplacementIsNotRepeatedForADifferenceThatItCannotClose(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	sp.Apply(e2e.CrateManifest("ball", "replacePolicy: Replace, deletionPolicy: Delete, forProvider: {shape: sphere}"))
	sp.Mentions(sp.AwaitSynced("crate/ball", "NotConverging"), "shape")
	sp.RunFailing("", "reconcile", "crate/ball")
	sp.Equal("the writes", d.Writes("ball"), "create")
}

func TestReplacementSurvivesTheLossOfItsWorker(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	d.Put("box", 1)
	box := func(shape string) string {
		return e2e.CrateManifest(e2e.WithExternalName("box", "box"),
			"replacePolicy: Replace, deletionPolicy: Delete, forProvider: {shape: "+shape+"}")
	}
	sp.Apply(box("cube"), "--wait")
	sp.CrashAt("worker/after-delete", func() { sp.Apply(box("tube")) })
	sp.Run("wait", "--for=condition=Ready", "crate/box")
	sp.Equal("the writes", d.Writes("box"), "delete create")
}

func TestDependentsFollowAnIDThatChanges(t *testing.T) {
	t.Parallel()
	sp, d := e2e.StartWithDepot(t)
	const id = "{$from: tag/first, path: status.atProvider.id}"
	sp.Apply(e2e.TagManifest("first", ""), "--wait")
	sp.Apply(e2e.CrateManifest("noted", "forProvider: {note: "+id+"}")+
		e2e.CrateManifest("gone", "ifMissing: Recreate, forProvider: {zone: "+id+"}")+
		e2e.CrateManifest("stays", "forProvider: {zone: "+id+"}"), "--wait")
	d.Edit(func(crates map[string]e2e.Crate) { delete(crates, "id-1") })
	sp.Eventually("the note", "id-5", func() string { return d.Crate("a/noted").Note })
	sp.AwaitEvent("crate/noted", `updated note: observed "id-1", desired "id-5"`)

	// An external resource that holds data is neither orphaned nor destroyed because a referenced value has changed.
	sp.Mentions(sp.AwaitSynced("crate/stays", "ReconcileError"), "zone", "replacePolicy")
	d.Remove("id-1/gone")
	sp.Eventually("the external resources", "a/noted id-1/stays id-5 id-5/gone", d.Addresses)
	sp.Run("delete", "crate/stays", "--delete-data")
	sp.Equal("the external resources", d.Addresses(), "a/noted id-5 id-5/gone")
}

func TestTheContentsOfAnExternalResourceAreNotLostSilently(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithNATS(t)
	stream := func(name, forProvider string) string {
		return e2e.NATSManifest("Stream", name,
			"replacePolicy: Replace, deletionPolicy: Delete, forProvider: {"+forProvider+"}")
	}
	consumer := func(name, stream, policy string) string {
		return e2e.NATSManifest("Consumer", name,
			"deletionPolicy: "+policy+", forProvider: {stream: {$from: stream/"+stream+", path: status.atProvider.name}}")
	}
	sp.Apply(stream("s", "maxMsgs: 100")+consumer("c", "s", "Delete"), "--set", "app", "--wait")
	writes := server.Writes()
	sp.Equal("the plan of a lower limit that the messages fit",
		sp.PlanSteps(stream("s", "maxMsgs: 1")), "update s maxMsgs")
	for range 2 {
		_, err := server.Publish(t.Context(), "s", nil)
		sp.Must(err)
	}
	sp.Equal("the plan of a lower limit", sp.PlanSteps(stream("s", "maxMsgs: 1")), "update! s maxMsgs")
	sp.Equal("the plan of a higher limit", sp.PlanSteps(stream("s", "maxMsgs: 200")), "update s maxMsgs")
	inMemory := stream("s", "maxMsgs: 100, storage: memory")
	sp.Equal("the plan of a replacement", sp.PlanSteps(inMemory), "replace! s storage\nreplace! c stream?")

	renamed := stream(e2e.WithExternalName("s2", "s"), "") + consumer(e2e.WithExternalName("c2", "c"), "s2", "Delete")
	sp.Mentions(sp.RunFailing(renamed, "apply", "-f", "-", "--set", "app", "--prune"), "setpoint move consumer/c c2")
	elsewhere := strings.ReplaceAll(server.Config()+stream("s", ""), "metadata: {", "metadata: {namespace: team, ")
	sp.Mentions(sp.RunFailing(elsewhere, "apply", "-f", "-", "--set", "app", "--prune"),
		"setpoint move stream/s s --to-namespace team")

	sp.Apply(consumer("c", "s", "Orphan"), "--wait")
	sp.Mentions(sp.RunFailing(inMemory, "apply", "-f", "-"), "consumer/c", "inside")
	sp.Mentions(sp.RunFailing("", "delete", "stream/s", "consumer/c", "--delete-data"), "consumer/c", "inside")
	sp.Equal("the writes", server.Writes(), writes)
}
