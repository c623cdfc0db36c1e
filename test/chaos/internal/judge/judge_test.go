package judge_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/setpoint/setpoint/services/providers/sim/simworld"
	"github.com/setpoint/setpoint/test/chaos/internal/judge"
)

func second(n int) time.Time { return time.Unix(int64(1000+n), 0) }

// expect fails unless err breaks that promise, or with "" unless it is nil.
func expect(t *testing.T, name string, err error, promise string) {
	t.Helper()
	if v, broken := errors.AsType[*judge.Violation](err); broken && v.Promise != promise ||
		!broken && (err != nil || promise != "") {
		t.Errorf("%s: got %v, want %q broken", name, err, promise)
	}
}

func request(at int, verb judge.Verb, value string, result judge.Seen) judge.Op {
	return judge.Op{Began: second(2 * at), End: second(2*at + 1), Verb: verb, Key: "gizmo/a", Value: value, Result: result}
}

func TestAHistoryThatLosesAWriteIsRefused(t *testing.T) {
	one := judge.Seen{UID: "u", Generation: 1, Value: "one"}
	two := judge.Seen{UID: "u", Generation: 2, Value: "two"}
	then := func(read judge.Op) error {
		return judge.History([]judge.Op{request(0, judge.Apply, "one", one), request(1, judge.Apply, "two", two), read})
	}
	gone := request(2, judge.Get, "", judge.Seen{})
	gone.Refusal = "NOT_FOUND"
	expect(t, "the latest value", then(request(2, judge.Get, "", two)), "")
	expect(t, "an earlier value while it is being replaced", then(request(1, judge.Get, "", one)), "")
	expect(t, "an earlier value", then(request(2, judge.Get, "", one)), judge.Linearizable)
	expect(t, "nothing", then(gone), judge.Linearizable)
}

func TestEachWrongJournalIsRefused(t *testing.T) {
	seen := judge.Seen{UID: "u", Generation: 1, Value: "one"}
	call := func(at int, op simworld.Op, name, value string, token int) simworld.Entry {
		return simworld.Entry{
			Target: judge.Target,
			Op:     op, Tried: op, Kind: "Gizmo", Name: name, UID: "u", Data: map[string]any{"value": value},
			Time: second(at), Deadline: second(at + 1), Token: fmt.Sprint("epoch-", token),
		}
	}
	made := call(1, simworld.Create, "id-1", "one", 1)
	ignored := call(2, simworld.Delete, "id-9", "", 1)
	ignored.Op = simworld.Ignored
	ready := []judge.Declared{{Key: "gizmo/a", Seen: seen, Ready: true}}
	parked := []judge.Declared{{Key: "gizmo/a", Seen: seen, Reason: "CreateOutcomeUnknown"}}
	for name, c := range map[string]struct {
		entries  []simworld.Entry
		declared []judge.Declared
		promise  string
	}{
		"a correct run": {[]simworld.Entry{made}, ready, ""},
		"a lost answer": {[]simworld.Entry{made}, parked, ""},
		"a forgotten id": {[]simworld.Entry{
			made, call(2, simworld.Update, "id-1", "one", 2),
		}, parked, judge.Converges},
		"no external resource": {nil, ready, judge.Converges},
		"a leak":               {[]simworld.Entry{made}, nil, judge.Converges},
		"two external resources": {[]simworld.Entry{
			made, call(2, simworld.Create, "id-2", "one", 2),
		}, ready, judge.NeverTwice},
		"a value from nowhere": {[]simworld.Entry{
			made, call(2, simworld.Update, "id-1", "other", 2),
		}, ready, judge.NoHarm},
		"a delete that missed": {[]simworld.Entry{made, ignored}, ready, judge.NoHarm},
		"a write by an old claim": {[]simworld.Entry{
			made, call(2, simworld.Observe, "id-1", "", 2), call(3, simworld.Update, "id-1", "one", 1),
		}, ready, judge.OnePass},
	} {
		external, err := judge.Journal(c.entries, []judge.Op{request(0, judge.Apply, "one", seen)}, time.Second)
		if err == nil {
			_, err = external.Matches(c.declared)
		}
		expect(t, name, err, c.promise)
	}
}

func TestAGapOrAStaleStatusIsRefused(t *testing.T) {
	revision := func(number int64, generation int) judge.Revision {
		return judge.Revision{
			Number: number, Status: fmt.Sprintf(`{"conditions":[{"type":"Ready","observedGeneration":%d}]}`, generation),
		}
	}
	var log judge.Log
	expect(t, "in order", log.Add(0, []judge.Revision{revision(1, 1), revision(2, 2)}, 2), "")
	expect(t, "a gap", log.Add(2, []judge.Revision{revision(4, 2)}, 4), judge.NoGap)
	expect(t, "a cursor that jumps", log.Add(2, nil, 3), judge.NoGap)
	expect(t, "a different revision with the same number", log.Add(1, []judge.Revision{revision(2, 1)}, 2), judge.NoGap)
	_, err := log.Contains(nil, false)
	expect(t, "rising generations", err, "")

	expect(t, "the next", log.Add(2, []judge.Revision{revision(3, 1)}, 3), "")
	_, err = log.Contains(nil, false)
	expect(t, "a falling generation", err, judge.OnePass)
}
