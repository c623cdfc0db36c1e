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

// member is a Pod that a parent owns.
type member struct {
	provider.Object
	status pod.Status
	// availableIn is how much longer a Ready Pod must stay so.
	availableIn time.Duration
}

func (m member) live() bool       { return !m.Deleting && !m.status.Finished() }
func (m member) available() bool  { return m.Ready && m.availableIn == 0 }
func (m member) revision() string { return m.Labels[revisionLabel] }

// readMembers returns the Pods, the one that would be missed most first: available
// before Ready before neither, and then the oldest.
func readMembers(children []provider.Object, minReadySeconds int32, now time.Time) []member {
	members := make([]member, len(children))
	for i, child := range children {
		var text json.RawMessage
		_ = child.Decode(nil, &text) // The SDK has read this manifest already.
		m := member{Object: child, status: pod.ParseStatus(string(text))}
		if m.Ready = m.Ready && m.live(); m.Ready && minReadySeconds > 0 {
			// ReadySince is rounded down to a second.
			m.availableIn = max(0, m.ReadySince.Add(seconds(minReadySeconds)+time.Second).Sub(now))
		}
		members[i] = m
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(one(b.available())-one(a.available()), one(b.Ready)-one(a.Ready), a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
	})
	return members
}

// roster is the Pods of a parent as a Sync leaves them. Those that it does not keep are deleted.
type roster struct {
	children         []provider.Child
	kept             map[string]bool
	ready, available int
	requeueAfter     time.Duration
}

func (r *roster) keep(m member) {
	if r.kept == nil {
		r.kept = map[string]bool{}
	}
	r.kept[m.Name] = true
	r.children = append(r.children, m.Keep())
	r.ready += one(m.Ready)
	r.available += one(m.available())
	r.requeueAfter = sooner(r.requeueAfter, m.availableIn)
}

func (r *roster) add(c provider.Child) { r.children = append(r.children, c) }

// trouble says what keeps the Pods from being that many, all available, or returns "".
// It names the oldest Pod with a reason, so that Pods which come and go do not change it.
func (r *roster) trouble(members []member, wanted int) string {
	var reason string
	if i := slices.IndexFunc(members, func(m member) bool { return r.kept[m.Name] && !m.Ready && m.Message != "" }); i >= 0 {
		reason = blame(members[i].Object)
	} else if i := slices.IndexFunc(members, func(m member) bool { return !r.kept[m.Name] }); i >= 0 {
		reason = fmt.Sprintf("waiting for pod/%s to stop", members[i].Name)
	}
	if r.available >= wanted {
		return reason
	}
	return because(fmt.Sprintf("%d of %d Pods are available", r.available, wanted), reason)
}

// answer is Ready unless there is trouble.
func answer[Status any](r roster, status Status, trouble string) provider.Desired[Status] {
	return provider.Desired[Status]{Children: r.children, Status: status, Ready: trouble == "", Message: trouble, RequeueAfter: r.requeueAfter}
}

// blame returns a child's message after its name, or "" if it has none.
func blame(child provider.Object) string {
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

// sooner returns the shorter wait, where zero is none.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

func one(counts bool) int {
	if counts {
		return 1
	}
	return 0
}
