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

// Target is that of the resources whose requests are Ops. Of the writes to another, Ledger checks only the fencing.
const Target = "sim"

// Outside is the world as its ledger leaves it.
type Outside struct {
	// things has, by kind and name, the entry that made each thing, with its latest data.
	things map[string]simworld.Entry
	// known has the UIDs whose present thing has had an update or a drift check, which need its id in the store.
	known map[string]bool
	// Writes counts those that Setpoint has sent, whatever became of them.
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

// Ledger replays the world's calls, and checks each write against what clients had
// asked for by then. A write's deadline is timeout after its pass asked leave for it.
func Ledger(entries []simworld.Entry, ops []Op, timeout time.Duration) (Outside, error) {
	// written has, by value, the UID that a client was told it had written it to.
	deleted, written := map[string]time.Time{}, map[string]string{}
	for _, op := range ops {
		if op.Value != "" && op.Refusal == "" {
			written[op.Value] = op.Result.UID
		}
		if at, known := deleted[op.Result.UID]; op.Verb == Delete && op.Refusal == "" && (!known || op.Began.Before(at)) {
			deleted[op.Result.UID] = op.Began
		}
	}
	o := Outside{things: map[string]simworld.Entry{}, known: map[string]bool{}}
	// owned has, by UID, the address of its thing, and passes the first call of each of its passes.
	owned, passes := map[string]string{}, map[string]map[int64]time.Time{}
	var violations []error
	for _, e := range entries {
		if e.Token != "" {
			if passes[e.UID] == nil {
				passes[e.UID] = map[int64]time.Time{}
			}
			passes[e.UID][Number(e.Token)] = cmp.Or(passes[e.UID][Number(e.Token)], e.Time)
		}
		at := address(e)
		thing := o.things[at]
		if e.UID != "" && thing.UID == e.UID && (e.Op == simworld.Update || e.Op == simworld.Observe && e.Token == "") {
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
			violations = append(violations, Broken(NoHarm, "%s was sent %v, which no client had written to %s", at, e.Data, e.UID))
		}
		if asked, known := deleted[e.UID]; e.UID != "" && e.Tried == simworld.Delete && (!known || e.Time.Before(asked)) {
			violations = append(violations, Broken(NoHarm, "%s was sent a delete for %s, which no client had deleted", at, e.UID))
		}
		if e.UID != "" && (e.Op == simworld.Delete || e.Op == simworld.Update) && thing.UID != e.UID {
			violations = append(violations, Broken(NoHarm, "%s is %s's, and got the %s of %s", at, cmp.Or(thing.UID, "a person"), e.Op, e.UID))
		}
		switch e.Op {
		case simworld.Create:
			if first := owned[e.UID]; first != "" && e.UID != "" {
				violations = append(violations, Broken(NeverTwice, "%s has both %s and %s", e.UID, first, at))
			}
			o.things[at], owned[e.UID] = e, at
		case simworld.Update:
			thing.Data = e.Data
			o.things[at] = thing
		case simworld.Delete:
			delete(owned, thing.UID)
			delete(o.known, thing.UID)
			delete(o.things, at)
		}
	}
	return o, errors.Join(violations...)
}

// fenced allows a write to land late, but not to be allowed after a newer pass has begun.
func fenced(write simworld.Entry, passes map[int64]time.Time, timeout time.Duration) error {
	for token, began := range passes {
		if token > Number(write.Token) && began.Before(write.Deadline.Add(-timeout)) {
			return Broken(OnePass, "pass %d over %s decided on a write after pass %d had begun", Number(write.Token), write.UID, token)
		}
	}
	return nil
}

// Declared is a resource that clients can still get.
type Declared struct {
	Key string
	Seen
	// Ready and Reason are Setpoint's own word. It can excuse a resource, and never clear one.
	Ready  bool
	Reason string
}

// Matches checks that each declared resource has its thing, and that there is no other
// but those of people. It returns how many creates Setpoint has reported as unknown.
func (o Outside) Matches(declared []Declared) (unknown int, err error) {
	left := map[string]simworld.Entry{}
	for _, thing := range o.things {
		if thing.UID != "" {
			left[thing.UID] = thing
		}
	}
	for _, d := range declared {
		thing, exists := left[d.UID]
		delete(left, d.UID)
		stranger, taken := o.things[d.Key]
		switch {
		case d.Reason == "CreateOutcomeUnknown" && strings.HasPrefix(d.Key, "gizmo/") && !o.known[d.UID]:
			unknown++
		case d.Deleting:
			return 0, Broken(Converges, "%s is still being deleted (%s)", d.Key, d.Reason)
		case d.Reason == "AlreadyExists" && taken && stranger.UID == "" && !exists:
		case !exists:
			return 0, Broken(Converges, "%s has no thing (%s)", d.Key, d.Reason)
		case len(thing.Data) != 1 || thing.Data["value"] != d.Value:
			return 0, Broken(Converges, "%s should hold %s, and holds %v (%s)", d.Key, d.Value, thing.Data, d.Reason)
		case !d.Ready:
			return 0, Broken(Converges, "%s matches, and does not say so (%s)", d.Key, d.Reason)
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(left)) {
		return 0, Broken(Converges, "%s was created for %s, and has outlived it", address(left[uid]), uid)
	}
	return unknown, nil
}
