package oracle_test

import (
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/setpoint/setpoint/services/providers/sim/simworld"
	"github.com/setpoint/setpoint/test/model/oracle"
)

// scenario is a history with the silo "own", and the silos "top-a" and "top-b" below the composite "top". Each starts
// full, with the limit 10.
type scenario struct {
	*oracle.Oracle
	declared map[string]oracle.Resource
	stored   map[string]simworld.Storage
	now      time.Time
	err      error
}

func newScenario() *scenario {
	silo := oracle.Resource{Class: oracle.Silo, Limit: oracle.Value{Number: 10}, BlockSize: oracle.Value{Number: 1}}
	child := silo
	child.Owner = "top"
	s := &scenario{
		Oracle: oracle.New(), stored: map[string]simworld.Storage{}, now: time.Unix(1, 0),
		declared: map[string]oracle.Resource{"own": silo, "top": {}, "top-a": child, "top-b": child},
	}
	s.accept(oracle.Request{}, nil)
	for _, id := range []string{"own", "top-a", "top-b"} {
		s.write(simworld.Create, id, simworld.Storage{Limit: 10, BlockSize: 1, Items: 10})
	}
	s.quiet(nil)
	return s
}

func (s *scenario) tick() time.Time {
	s.now = s.now.Add(time.Second)
	return s.now
}

type change func(*oracle.Resource)

func limit(n int) change      { return func(r *oracle.Resource) { r.Limit.Number = n } }
func blockSize(n int) change  { return func(r *oracle.Resource) { r.BlockSize.Number = n } }
func policy(p string) change  { return func(r *oracle.Resource) { r.Policy = p } }
func drop(r *oracle.Resource) { r.Dropped = true }

func limitFromOwn(r *oracle.Resource) { r.Limit.From = "own:limit" }
func literalLimit(r *oracle.Resource) { r.Limit.From = "" }

func (s *scenario) accept(q oracle.Request, ids []string, changes ...change) {
	s.declared = maps.Clone(s.declared)
	for _, id := range ids {
		r := s.declared[id]
		for _, change := range changes {
			change(&r)
		}
		s.declared[id] = r
	}
	q.End = s.tick()
	q.After = oracle.Declared{Target: "sim", Resources: s.declared}
	s.Accept(q)
}

func (s *scenario) own(verb oracle.Verb, deleteData bool, changes ...change) {
	s.accept(oracle.Request{Verb: verb, Names: []string{"own"}, Edited: "own", DeleteData: deleteData},
		[]string{"own"}, changes...)
}

func (s *scenario) parent(deleteData bool, changes ...change) {
	q := oracle.Request{Verb: oracle.Edit, Names: []string{"top"}, Edited: "top", DeleteData: deleteData}
	s.accept(q, []string{"top-a"}, changes...)
}

func (s *scenario) record(e simworld.Entry) {
	e.Target = "sim"
	e.Tried = e.Op
	e.Time = s.tick()
	s.err = errors.Join(s.err, s.Record(e))
}

// write records a pass that observes and then writes the requested state.
func (s *scenario) write(op simworld.Op, id string, asked simworld.Storage) {
	s.record(simworld.Entry{Op: simworld.Observe, Name: id, UID: id, Storage: asked})
	s.record(simworld.Entry{Op: op, Name: id, UID: id, Storage: asked, Lost: max(0, s.stored[id].Items-asked.Items)})
	s.stored[id] = asked
}

func (s *scenario) trim(id string, to int) {
	s.write(simworld.Update, id, simworld.Storage{Limit: to, BlockSize: 1, Items: to})
}

func (s *scenario) delete(id string, blockSize int) {
	s.write(simworld.Delete, id, simworld.Storage{Limit: 10, BlockSize: blockSize})
}

func (s *scenario) drift(id string, to int) {
	s.stored[id] = simworld.Storage{Limit: to, BlockSize: 1, Items: to}
	s.record(simworld.Entry{Op: simworld.Update, Name: id, Storage: s.stored[id]})
}

func (s *scenario) quiet(held map[string]oracle.Effect) {
	snapshot := oracle.Snapshot{}
	for id := range s.declared {
		snapshot[id] = oracle.Status{UID: id, Held: held[id]}
	}
	s.err = errors.Join(s.err, s.Check(snapshot))
	s.Quiet(snapshot, s.tick())
}

func TestTheOracleJudges(t *testing.T) {
	trimHeld := map[string]oracle.Effect{"own": oracle.Trim}
	for name, c := range map[string]struct {
		play func(*scenario)
		want error
	}{
		"a trim with the flag": {func(s *scenario) {
			s.own(oracle.Edit, true, limit(3))
			s.trim("own", 3)
			s.quiet(nil)
		}, nil},
		"a trim without consent": {func(s *scenario) {
			s.own(oracle.Edit, false, limit(3))
			s.trim("own", 3)
		}, oracle.ErrNoConsent},
		"a consent that is used twice": {func(s *scenario) {
			s.own(oracle.Edit, true, limit(3))
			s.trim("own", 3)
			s.drift("own", 20)
			s.trim("own", 3)
		}, oracle.ErrNoConsent},
		"a consent that outlives a harmless edit": {func(s *scenario) {
			s.own(oracle.Edit, true, limit(12))
			s.trim("own", 12)
			s.quiet(nil)
			s.drift("own", 20)
			s.trim("own", 12)
		}, oracle.ErrNoConsent},
		"a consent to a trim that is used to replace": {func(s *scenario) {
			s.own(oracle.Edit, true, limit(3))
			s.own(oracle.Edit, false, blockSize(2))
			s.delete("own", 2)
		}, oracle.ErrNoConsent},
		"a rollback that rests on a policy": {func(s *scenario) {
			s.own(oracle.Rollback, false, blockSize(2), policy(oracle.PolicyDelete))
			s.delete("own", 2)
		}, oracle.ErrNoConsent},
		"a policy that has been taken back": {func(s *scenario) {
			s.own(oracle.Edit, false, limit(3), policy(oracle.PolicyDelete))
			s.own(oracle.Edit, false, policy(""))
			s.trim("own", 3)
		}, oracle.ErrNoConsent},
		"a parent's edit that rests on the child's policy": {func(s *scenario) {
			s.parent(false, drop, policy(oracle.PolicyDelete))
			s.delete("top-a", 1)
		}, oracle.ErrNoConsent},
		"a parent's edit that arrives after the next was made": {func(s *scenario) {
			s.parent(true, limit(5))
			s.parent(false, limit(3))
			s.trim("top-a", 5)
			s.quiet(map[string]oracle.Effect{"top-a": oracle.Trim})
		}, nil},
		"a flag on a source that a child may still refer to": {func(s *scenario) {
			s.parent(false, limitFromOwn)
			s.parent(false, literalLimit)
			s.own(oracle.Edit, true, limit(3))
			s.trim("top-a", 3)
		}, nil},
		"an edit without the flag of a source that a child may still refer to": {func(s *scenario) {
			s.parent(false, limitFromOwn)
			s.parent(false, literalLimit)
			s.own(oracle.Edit, false, limit(3))
			s.trim("top-a", 3)
		}, oracle.ErrNoConsent},
		"more deletes than the limit": {func(s *scenario) {
			q := oracle.Request{Verb: oracle.Edit, Definition: "tops", DeleteData: true, MaxDeletes: 1}
			s.accept(q, []string{"top-a", "top-b"}, drop)
			s.delete("top-a", 1)
			s.delete("top-b", 1)
		}, oracle.ErrNoConsent},
		"an approval of what was shown": {func(s *scenario) {
			s.own(oracle.Edit, false, limit(3))
			s.quiet(trimHeld)
			s.Approve(s.Show("own", oracle.Trim))
			s.trim("own", 3)
		}, nil},
		"an approval of another step": {func(s *scenario) {
			s.own(oracle.Edit, false, limit(3))
			shown := s.Show("own", oracle.Trim)
			s.own(oracle.Edit, false, limit(2))
			s.Approve(shown)
			s.trim("own", 2)
		}, oracle.ErrNoConsent},
		"an approved step that stays held": {func(s *scenario) {
			s.own(oracle.Edit, false, limit(3))
			s.quiet(trimHeld)
			s.Approve(s.Show("own", oracle.Trim))
			s.quiet(trimHeld)
		}, oracle.ErrNotDone},
		"a step that is neither taken nor held": {func(s *scenario) {
			s.own(oracle.Edit, false, limit(3))
			s.quiet(nil)
		}, oracle.ErrNotDone},
		"a hold that outlives its edit": {func(s *scenario) {
			s.own(oracle.Edit, false, limit(3))
			s.own(oracle.Edit, false, limit(10))
			s.quiet(trimHeld)
		}, oracle.ErrStaleHold},
		"a trim that is audited as something else": {func(s *scenario) {
			s.own(oracle.Edit, true, limit(3))
			s.trim("own", 3)
			s.err = s.Audited([]oracle.AuditEntry{{UID: "own", Action: "changed", Actor: "admin"}})
		}, oracle.ErrNoAudit},
	} {
		s := newScenario()
		c.play(s)
		if !errors.Is(s.err, c.want) {
			t.Errorf("%s: got %v, want %v", name, s.err, c.want)
		}
	}
}
