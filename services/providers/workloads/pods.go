package workloads

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/libs/provider"
)

// revisionLabel holds the hash of the template that made a DaemonSet's or StatefulSet's Pod.
const revisionLabel = "controller-revision-hash"

// ownedPod is a Pod that a parent owns.
type ownedPod struct {
	provider.Object
	status pod.Status
	// availableIn is how much longer a Ready Pod must stay so.
	availableIn time.Duration
}

func (m ownedPod) live() bool       { return !m.Deleting && !m.status.Finished() }
func (m ownedPod) available() bool  { return m.Ready && m.availableIn == 0 }
func (m ownedPod) revision() string { return m.Labels[revisionLabel] }

// readPods returns the Pods in the order in which to keep them: available, then Ready, then the rest, and
// within each the oldest first.
func readPods(children []provider.Object, minReadySeconds int32, now time.Time) []ownedPod {
	members := make([]ownedPod, len(children))
	for i, child := range children {
		var text json.RawMessage
		_ = child.Decode(nil, &text) // The SDK has read this manifest already.
		m := ownedPod{Object: child, status: pod.ParseStatus(string(text))}
		m.Ready = m.Ready && m.live()
		if m.Ready && minReadySeconds > 0 {
			// ReadySince is rounded down to a second.
			m.availableIn = max(0, m.ReadySince.Add(seconds(minReadySeconds)+time.Second).Sub(now))
		}
		members[i] = m
	}
	slices.SortFunc(members, func(a, b ownedPod) int {
		return cmp.Or(oneIf(b.available())-oneIf(a.available()), oneIf(b.Ready)-oneIf(a.Ready),
			a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
	})
	return members
}

// podSet is the Pods that a parent has after a Sync. Any that it does not keep are deleted.
type podSet struct {
	children         []provider.Child
	kept             map[string]bool
	ready, available int
	requeueAfter     time.Duration
}

func (r *podSet) keep(m ownedPod) {
	if r.kept == nil {
		r.kept = map[string]bool{}
	}
	r.kept[m.Name] = true
	r.children = append(r.children, m.Keep())
	r.ready += oneIf(m.Ready)
	r.available += oneIf(m.available())
	r.requeueAfter = sooner(r.requeueAfter, m.availableIn)
}

func (r *podSet) add(c provider.Child) { r.children = append(r.children, c) }

// notReadyMessage says why the set does not have the wanted number of available Pods, or returns "". It
// names the oldest Pod that has a reason, so that short-lived Pods do not keep changing the message.
func (r *podSet) notReadyMessage(members []ownedPod, wanted int) string {
	var reason string
	hasReason := func(m ownedPod) bool { return r.kept[m.Name] && !m.Ready && m.Message != "" }
	if i := slices.IndexFunc(members, hasReason); i >= 0 {
		reason = childMessage(members[i].Object)
	} else if i := slices.IndexFunc(members, func(m ownedPod) bool { return !r.kept[m.Name] }); i >= 0 {
		reason = fmt.Sprintf("waiting for pod/%s to stop", members[i].Name)
	}
	if r.available >= wanted {
		return reason
	}
	return because(fmt.Sprintf("%d of %d Pods are available", r.available, wanted), reason)
}

// syncResult returns the result of a Sync, which is Ready if the message is empty.
func syncResult[Status any](r podSet, status Status, message string) provider.Desired[Status] {
	return provider.Desired[Status]{
		Children: r.children, Status: status, Ready: message == "", Message: message, RequeueAfter: r.requeueAfter,
	}
}

// childMessage returns a child's message prefixed with its name, or "" if it has none.
func childMessage(child provider.Object) string {
	if child.Message == "" {
		return ""
	}
	return strings.ToLower(child.Kind) + "/" + child.Name + ": " + child.Message
}

func because(what, reason string) string {
	if reason == "" {
		return what
	}
	return what + "; " + reason
}

// sooner returns the shorter of two waits. Zero means that there is no wait to consider.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

func oneIf(counts bool) int {
	if counts {
		return 1
	}
	return 0
}
