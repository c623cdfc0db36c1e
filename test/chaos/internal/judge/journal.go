package judge

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

// Target is the sim target of the resources whose requests are recorded as Ops. For writes to other targets, Journal
// checks only the fencing.
const Target = "sim"

// ExternalState is the state of the simulated external system after its journal has been replayed.
type ExternalState struct {
	// resources maps the kind and name of each external resource to the entry that created it, with its latest data.
	resources map[string]simworld.Entry
	// known has the UIDs whose current external resource has had an update or a drift check. Both show that the store
	// has its ID.
	known map[string]bool
	// Writes counts the writes that Setpoint has sent, whether or not they took effect.
	Writes int
}

func address(e simworld.Entry) string {
	return strings.ToLower(cmp.Or(e.Kind, "widget")) + "/" + e.Name
}

// Number returns the number in a fencing token or a version.
func Number(token string) int64 {
	n, _ := strconv.ParseInt(token[strings.LastIndexByte(token, '-')+1:], 10, 64)
	return n
}

// Journal replays the simulated system's calls, and checks each write against what clients had requested by then. A
// write's deadline is timeout after its pass asked for permission to write.
func Journal(entries []simworld.Entry, ops []Op, timeout time.Duration) (ExternalState, error) {
	// written maps each acknowledged value to the UID of the resource that it was written to.
	deleted := map[string]time.Time{}
	written := map[string]string{}
	for _, op := range ops {
		if op.Value != "" && op.Refusal == "" {
			written[op.Value] = op.Result.UID
		}
		if at, known := deleted[op.Result.UID]; op.Verb == Delete && op.Refusal == "" && (!known || op.Began.Before(at)) {
			deleted[op.Result.UID] = op.Began
		}
	}
	o := ExternalState{resources: map[string]simworld.Entry{}, known: map[string]bool{}}
	// owned maps a UID to the address of its external resource. passes has the time of the first call of each of its
	// passes.
	owned := map[string]string{}
	passes := map[string]map[int64]time.Time{}
	var violations []error
	for _, e := range entries {
		if e.Token != "" {
			if passes[e.UID] == nil {
				passes[e.UID] = map[int64]time.Time{}
			}
			passes[e.UID][Number(e.Token)] = cmp.Or(passes[e.UID][Number(e.Token)], e.Time)
		}
		at := address(e)
		resource := o.resources[at]
		if e.UID != "" && resource.UID == e.UID && (e.Op == simworld.Update || e.Op == simworld.Observe && e.Token == "") {
			o.known[e.UID] = true
		}
		if e.Op == simworld.Observe {
			continue
		}
		if e.UID != "" {
			o.Writes++
			violations = append(violations, fenced(e, passes[e.UID], timeout))
		}
		if e.Target != Target {
			continue
		}
		if value, _ := e.Data["value"].(string); e.UID != "" && e.Tried != simworld.Delete && written[value] != e.UID {
			violations = append(violations,
				Broken(NoHarm, "%s was sent %v, which no client had written to %s", at, e.Data, e.UID))
		}
		if asked, known := deleted[e.UID]; e.UID != "" && e.Tried == simworld.Delete && (!known || e.Time.Before(asked)) {
			violations = append(violations,
				Broken(NoHarm, "%s was sent a delete for %s, which no client had deleted", at, e.UID))
		}
		if e.UID != "" && (e.Op == simworld.Delete || e.Op == simworld.Update) && resource.UID != e.UID {
			violations = append(violations,
				Broken(NoHarm, "%s is %s's, and got the %s of %s", at, cmp.Or(resource.UID, "a person"), e.Op, e.UID))
		}
		switch e.Op {
		case simworld.Create:
			if first := owned[e.UID]; first != "" && e.UID != "" {
				violations = append(violations, Broken(NeverTwice, "%s has both %s and %s", e.UID, first, at))
			}
			o.resources[at], owned[e.UID] = e, at
		case simworld.Update:
			resource.Data = e.Data
			o.resources[at] = resource
		case simworld.Delete:
			delete(owned, resource.UID)
			delete(o.known, resource.UID)
			delete(o.resources, at)
		}
	}
	return o, errors.Join(violations...)
}

// fenced allows a write to take effect late, but not to be permitted after a newer pass has begun.
func fenced(write simworld.Entry, passes map[int64]time.Time, timeout time.Duration) error {
	for token, began := range passes {
		if token > Number(write.Token) && began.Before(write.Deadline.Add(-timeout)) {
			return Broken(OnePass, "pass %d over %s decided on a write after pass %d had begun",
				Number(write.Token), write.UID, token)
		}
	}
	return nil
}

// Declared is a resource that clients can still get.
type Declared struct {
	Key string
	Seen
	// Ready and Reason are what Setpoint reports. They can explain a mismatch, but never count as proof of a match.
	Ready  bool
	Reason string
}

// Matches checks that each declared resource has its external resource, and that all others were made by hand. It
// returns the number of creates whose outcome Setpoint reports as unknown.
func (o ExternalState) Matches(declared []Declared) (unknown int, err error) {
	left := map[string]simworld.Entry{}
	for _, resource := range o.resources {
		if resource.UID != "" {
			left[resource.UID] = resource
		}
	}
	for _, d := range declared {
		resource, exists := left[d.UID]
		delete(left, d.UID)
		stranger, taken := o.resources[d.Key]
		switch {
		case d.Reason == "CreateOutcomeUnknown" && strings.HasPrefix(d.Key, "gizmo/") && !o.known[d.UID]:
			unknown++
		case d.Deleting:
			return 0, Broken(Converges, "%s is still being deleted (%s)", d.Key, d.Reason)
		case d.Reason == "AlreadyExists" && taken && stranger.UID == "" && !exists:
		case !exists:
			return 0, Broken(Converges, "%s has no external resource (%s)", d.Key, d.Reason)
		case len(resource.Data) != 1 || resource.Data["value"] != d.Value:
			return 0, Broken(Converges, "%s should hold %s, and holds %v (%s)", d.Key, d.Value, resource.Data, d.Reason)
		case !d.Ready:
			return 0, Broken(Converges, "%s matches, but is not Ready (%s)", d.Key, d.Reason)
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(left)) {
		return 0, Broken(Converges, "%s was created for %s, and has outlived it", address(left[uid]), uid)
	}
	return unknown, nil
}
