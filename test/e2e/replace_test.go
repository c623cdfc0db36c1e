package e2e

import (
	"strings"
	"testing"
)

func TestReplacingNeedsThePolicyAndConsent(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	w.apply(crateOf("box", ""), "--wait")
	w.mentions(w.apply(crateOf("box", "forProvider: {shape: cube}"), "--wait"), "configured")
	w.mentions(w.refused(crateOf("box", "forProvider: {shape: tube}"), "apply", "-f", "-"), "spec.forProvider.shape", "immutable", "replacePolicy")
	w.mentions(w.refused("", "patch", "crate/box", "-p", `{"spec":{"forProvider":{"zone":"b"}}}`), "spec.forProvider.zone", "immutable")

	tube := crateOf("box", "replacePolicy: Replace, forProvider: {shape: tube}")
	w.mentions(w.refused(tube, "apply", "-f", "-"), "holds data", "--delete-data")
	w.mentions(w.feed(tube, "plan", "-f", "-", "--delete-data"), "replace", "destructive", "shape")
	w.equal("the writes so far", d.writes("box"), "create")
	w.apply(tube, "--delete-data", "--wait")
	w.equal("the crate", d.thing("a/box").Shape+" "+d.writes("box"), "tube create delete create")

	// That consent is spent, and a rollback is an edit like any other.
	w.mentions(w.refused("", "rollback", "crate/box"), "immutable")

	// The old thing is deleted where it is, not where the spec now points.
	d.edit(func(things map[string]crate) { things["c/box"] = crate{ID: "by-hand", Zone: "c", Shape: "tube"} })
	w.apply(crateOf("box", "replacePolicy: Replace, deletionPolicy: Delete, forProvider: {shape: tube, zone: b}"), "--wait")
	w.equal("the crates", d.addresses(), "b/box c/box")
	w.apply(crateOf("box", "replacePolicy: Replace, deletionPolicy: Orphan, forProvider: {shape: tube, zone: d}"), "--wait")
	w.equal("the crates, with the old one orphaned", d.addresses(), "b/box c/box d/box")
	w.apply(crateOf("box", "replacePolicy: Replace, deletionPolicy: Orphan, forProvider: {shape: cube, zone: d}"))
	w.mentions(w.awaitSynced("crate/box", "ReconcileError"), "its policies keep the thing")
}

func TestReplacementIsNotRepeatedForADifferenceThatItCannotClose(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	w.apply(crateOf("ball", "replacePolicy: Replace, deletionPolicy: Delete, forProvider: {shape: sphere}"))
	w.mentions(w.awaitSynced("crate/ball", "NotConverging"), "shape")
	w.refused("", "reconcile", "crate/ball")
	w.equal("the writes", d.writes("ball"), "create")
}

func TestReplacementSurvivesTheLossOfItsWorker(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	d.put("box", 1)
	box := func(shape string) string {
		return crateOf(named("box", "box"), "replacePolicy: Replace, deletionPolicy: Delete, forProvider: {shape: "+shape+"}")
	}
	w.apply(box("cube"), "--wait")
	w.crashAt("worker/after-delete", func() { w.apply(box("tube")) })
	w.run("wait", "--for=condition=Ready", "crate/box")
	w.equal("the writes", d.writes("box"), "delete create")
}

func TestUsersFollowAnIDThatChanges(t *testing.T) {
	t.Parallel()
	w, d := depotWorld(t)
	const id = "{$from: tag/first, path: status.atProvider.id}"
	w.apply(tagOf("first", ""), "--wait")
	w.apply(crateOf("noted", "forProvider: {note: "+id+"}")+crateOf("gone", "ifMissing: Recreate, forProvider: {zone: "+id+"}")+crateOf("stays", "forProvider: {zone: "+id+"}"), "--wait")
	d.edit(func(things map[string]crate) { delete(things, "id-1") })
	w.eventually("the note", "id-5", func() string { return d.thing("a/noted").Note })
	w.awaitEvent("crate/noted", `updated note: observed "id-1", desired "id-5"`)

	// A thing that holds data is not left behind, or destroyed, because a reference has moved.
	w.mentions(w.awaitSynced("crate/stays", "ReconcileError"), "zone", "replacePolicy")
	d.remove("id-1/gone")
	w.eventually("the things", "a/noted id-1/stays id-5 id-5/gone", d.addresses)
	w.run("delete", "crate/stays", "--delete-data")
	w.equal("the things", d.addresses(), "a/noted id-5 id-5/gone")
}

func TestWhatLiesInsideAThingIsNotLostUnawares(t *testing.T) {
	t.Parallel()
	w, server := natsWorld(t)
	stream := func(name, forProvider string) string {
		return natsResource("Stream", name, "replacePolicy: Replace, deletionPolicy: Delete, forProvider: {"+forProvider+"}")
	}
	consumer := func(name, stream, policy string) string {
		return natsResource("Consumer", name, "deletionPolicy: "+policy+", forProvider: {stream: {$from: stream/"+stream+", path: status.atProvider.name}}")
	}
	w.apply(stream("s", "maxMsgs: 100")+consumer("c", "s", "Delete"), "--set", "app", "--wait")
	writes := server.writes()
	w.equal("the plan of a lower limit that the messages fit", w.planned(stream("s", "maxMsgs: 1")), "update s maxMsgs")
	for range 2 {
		_, err := server.Publish(t.Context(), "s", nil)
		w.check(err)
	}
	w.equal("the plan of a lower limit", w.planned(stream("s", "maxMsgs: 1")), "update! s maxMsgs")
	w.equal("the plan of a higher limit", w.planned(stream("s", "maxMsgs: 200")), "update s maxMsgs")
	inMemory := stream("s", "maxMsgs: 100, storage: memory")
	w.equal("the plan of a replacement", w.planned(inMemory), "replace! s storage\nreplace! c stream?")

	renamed := stream(named("s2", "s"), "") + consumer(named("c2", "c"), "s2", "Delete")
	w.mentions(w.refused(renamed, "apply", "-f", "-", "--set", "app", "--prune"), "setpoint move consumer/c c2")
	elsewhere := strings.ReplaceAll(server.config()+stream("s", ""), "metadata: {", "metadata: {namespace: team, ")
	w.mentions(w.refused(elsewhere, "apply", "-f", "-", "--set", "app", "--prune"), "setpoint move stream/s s --to-namespace team")

	w.apply(consumer("c", "s", "Orphan"), "--wait")
	w.mentions(w.refused(inMemory, "apply", "-f", "-"), "consumer/c", "inside")
	w.mentions(w.refused("", "delete", "stream/s", "consumer/c", "--delete-data"), "consumer/c", "inside")
	w.equal("the writes", server.writes(), writes)
}
