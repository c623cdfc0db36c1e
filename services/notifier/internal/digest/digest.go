// Package digest decides which messages a Notifier sends, from the states that its resources go through.
//
// It does no I/O and reads no clock. Every time comes from the store, so a replay of the change log leads to the same
// decisions as following it live. A Digest has a bounded size, and can be stored as JSON.
package digest

import (
	"cmp"
	"slices"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
)

const (
	// MaxTracked is the most resources with a problem that a Digest follows.
	MaxTracked = 20_000
	// maxNamed is the most resources that a message names.
	maxNamed = 10
	// A message waits for others to join it for at most gatherIntervals times the interval.
	gatherIntervals = 3
	// During a storm, the pause between batches doubles up to stormIntervals times the interval.
	stormIntervals = 30
)

// Event is what a message reports.
type Event string

// The events, as a Notifier's spec names them.
const (
	Failing          Event = "Failing"
	AwaitingApproval Event = "AwaitingApproval"
	Missing          Event = "Missing"
	DriftRepaired    Event = "DriftRepaired"
	Recovered        Event = "Recovered"
)

// Two more states of a resource, which are never reported.
const (
	// undecided is neither a problem nor a recovery. The resource is converging or paused.
	undecided Event = ""
	gone      Event = "Gone"
)

// Rules say what to report, and when.
type Rules struct {
	// Events is empty for all.
	Events []string
	// Settle is how long a state must last before it is reported.
	Settle time.Duration
	// Interval is the shortest time between two batches of messages.
	Interval time.Duration
}

func (r Rules) wants(e Event) bool { return len(r.Events) == 0 || slices.Contains(r.Events, string(e)) }

// Resource is what a message says about one resource.
type Resource struct {
	// Kind is the full name.
	Kind    string    `json:"kind"`
	Name    string    `json:"name"`
	UID     string    `json:"uid"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	Time    time.Time `json:"time"`
}

func resourceOf(s *workerv1.ResourceState) Resource {
	return Resource{
		Kind: s.GetRef().GetKind(), Name: s.GetRef().GetName(), UID: s.GetRef().GetUid(),
		Reason: s.GetReason(), Message: s.GetMessage(), Time: s.GetTime().AsTime(),
	}
}

// Message reports one event for any number of resources, and names the first of them.
type Message struct {
	// ID is the same in every attempt to deliver the message. Whoever sends it chooses the ID.
	ID        string     `json:"id,omitempty"`
	Event     Event      `json:"event"`
	Time      time.Time  `json:"time"`
	Count     int        `json:"count"`
	Resources []Resource `json:"resources"`
}

func (m *Message) add(r Resource) {
	m.Count++
	if len(m.Resources) < maxNamed {
		m.Resources = append(m.Resources, r)
	}
}

// state is a resource's state, as far as a change of it is worth a message.
type state struct {
	Event Event `json:"event,omitempty"`
	// Generation is set for a hold, since the hold of a later change needs an approval of its own.
	Generation int64 `json:"generation,omitempty"`
}

func stateOf(s *workerv1.ResourceState) state {
	switch h, reason := s.GetHealth(), s.GetReason(); {
	case h == health.Failing && reason == status.AwaitingApproval:
		return state{Event: AwaitingApproval, Generation: s.GetGeneration()}
	case h == health.Failing && reason == status.Missing:
		return state{Event: Missing}
	case h == health.Failing:
		return state{Event: Failing}
	case h == health.Ready, h == health.Drifted && reason == status.Available:
		return state{Event: Recovered}
	case !slices.Contains(health.All(), h):
		return state{Event: gone}
	default:
		return state{Event: undecided}
	}
}

func (s state) isProblem() bool {
	return s.Event == Failing || s.Event == AwaitingApproval || s.Event == Missing
}

// entry follows one resource from the start of a problem until its end has been reported.
type entry struct {
	// Seen is the latest state. Latest has its cause, and the time at which it began.
	Seen   state    `json:"seen"`
	Latest Resource `json:"latest"`
	// Settled is the latest state, other than undecided, that has lasted long enough.
	Settled state `json:"settled,omitzero"`
	// Due is a problem that waits for the next batch, and Reported is the latest one that a batch had.
	Due      *problem `json:"due,omitempty"`
	Reported state    `json:"reported,omitzero"`
}

type problem struct {
	State    state    `json:"state"`
	Resource Resource `json:"resource"`
}

func (e *entry) unsettled() bool { return e.Seen.Event != undecided && e.Seen != e.Settled }

// open reports whether the receiver knows of a problem, or is about to.
func (e *entry) open() bool { return e.Due != nil || e.Reported.isProblem() }

func (e *entry) pending() bool { return e.Due != nil || e.Settled.Event == Recovered && e.open() }

// Digest is what one Notifier has reported, and what it has yet to report. The zero value is empty.
type Digest struct {
	Entries map[string]*entry `json:"entries,omitempty"`
	Repairs Message           `json:"repairs,omitzero"`
	// Overflowed says that a problem was ignored because of MaxTracked.
	Overflowed bool `json:"overflowed,omitempty"`

	// FirstDue and LastDue are the times of the first and the latest addition to the next batch.
	FirstDue time.Time `json:"firstDue,omitzero"`
	LastDue  time.Time `json:"lastDue,omitzero"`
	// LastBatch is the time of the latest batch, and Pause is the least time from that to the next.
	LastBatch time.Time     `json:"lastBatch,omitzero"`
	Pause     time.Duration `json:"pause,omitempty"`
}

// Observe records a resource's state.
func (d *Digest) Observe(rules Rules, s *workerv1.ResourceState) {
	seen, latest := stateOf(s), resourceOf(s)
	if e := d.Entries[latest.UID]; e != nil {
		d.settle(rules, e, latest.Time)
	}
	e := d.Entries[latest.UID]
	switch {
	case e == nil && !seen.isProblem():
		return
	case e == nil && len(d.Entries) >= MaxTracked:
		d.Overflowed = true
		return
	case e == nil:
		e = &entry{}
		if d.Entries == nil {
			d.Entries = map[string]*entry{}
		}
		d.Entries[latest.UID] = e
	case seen.Event == gone && e.Settled.Event == Recovered:
		// Its recovery is still to be reported.
		seen, latest = e.Settled, e.Latest
	case e.Seen == seen:
		latest.Time = e.Latest.Time
	}
	e.Seen, e.Latest = seen, latest
	d.tidy(e)
}

// Ignore records a problem that is older than the Notifier. Neither it nor its end is reported.
func (d *Digest) Ignore(s *workerv1.ResourceState) {
	d.Observe(Rules{}, s)
	if e := d.Entries[s.GetRef().GetUid()]; e != nil {
		e.Settled = e.Seen
		d.tidy(e)
	}
}

// Repair records a drift repair.
func (d *Digest) Repair(rules Rules, s *workerv1.ResourceState) {
	if rules.wants(DriftRepaired) {
		d.Repairs.add(resourceOf(s))
		d.noteDue(s.GetTime().AsTime())
	}
}

// Advance says that every change before a time has been observed.
func (d *Digest) Advance(rules Rules, now time.Time) {
	for _, e := range d.Entries {
		d.settle(rules, e, now)
	}
}

// settle accepts an entry's latest state, if that has lasted long enough by now.
func (d *Digest) settle(rules Rules, e *entry, now time.Time) {
	at := e.Latest.Time.Add(rules.Settle)
	if !e.unsettled() || now.Before(at) {
		return
	}
	e.Settled = e.Seen
	switch {
	case e.Seen == e.Reported:
		e.Due = nil // What the receiver was told last is true again.
	case e.Seen.isProblem() && rules.wants(e.Seen.Event):
		e.Due = &problem{e.Seen, e.Latest}
	}
	if e.pending() {
		d.noteDue(at)
	}
	d.tidy(e)
}

// tidy drops an entry, or its message, once no batch can need it.
func (d *Digest) tidy(e *entry) {
	if !e.unsettled() {
		e.Latest.Message = ""
	}
	if !e.Seen.isProblem() && !e.Settled.isProblem() && !e.pending() && (!e.open() || !e.unsettled()) {
		delete(d.Entries, e.Latest.UID)
	}
}

func (d *Digest) noteDue(at time.Time) {
	if d.FirstDue.IsZero() || at.Before(d.FirstDue) {
		d.FirstDue = at
	}
	if at.After(d.LastDue) {
		d.LastDue = at
	}
}

// batchDue reports whether it is time for a batch. One waits while more is about to join it.
func (d *Digest) batchDue(rules Rules, now time.Time) bool {
	// If the store's clock has stepped back, the pause is over.
	if since := now.Sub(d.LastBatch); d.FirstDue.IsZero() || since >= 0 && since < d.Pause {
		return false
	}
	if now.Sub(d.FirstDue) >= gatherIntervals*rules.Interval {
		return true
	}
	for _, e := range d.Entries {
		if e.unsettled() {
			return false
		}
	}
	return now.Sub(d.LastDue) >= rules.Settle/2
}

// Batch returns the next messages if it is time for them: at most one for each event, with the recoveries last. From
// then on they count as reported.
func (d *Digest) Batch(rules Rules, now time.Time) []Message {
	if !d.batchDue(rules, now) {
		return nil
	}
	var pending []*entry
	for _, e := range d.Entries {
		if e.pending() {
			pending = append(pending, e)
		}
	}
	slices.SortFunc(pending, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Latest.Kind, b.Latest.Kind), cmp.Compare(a.Latest.Name, b.Latest.Name))
	})
	messages := map[Event]*Message{
		Failing: {}, AwaitingApproval: {}, Missing: {}, DriftRepaired: new(d.Repairs), Recovered: {},
	}
	for _, e := range pending {
		if e.Due != nil {
			messages[e.Due.State.Event].add(e.Due.Resource)
			e.Reported, e.Due = e.Due.State, nil
		}
		if e.Settled.Event == Recovered {
			messages[Recovered].add(Resource{Kind: e.Latest.Kind, Name: e.Latest.Name, UID: e.Latest.UID, Time: e.Latest.Time})
			e.Reported = state{}
		}
		d.tidy(e)
	}
	var batch []Message
	for _, event := range []Event{Missing, AwaitingApproval, Failing, DriftRepaired, Recovered} {
		if m := messages[event]; m.Count > 0 && rules.wants(event) {
			m.Event, m.Time = event, now
			batch = append(batch, *m)
		}
	}
	d.Repairs, d.FirstDue, d.LastDue = Message{}, time.Time{}, time.Time{}
	if len(batch) > 0 {
		d.pauseAfter(rules, batch, now)
	}
	return batch
}

// pauseAfter sets the pause before the next batch. It grows while batch after batch is too large to name all.
func (d *Digest) pauseAfter(rules Rules, batch []Message, now time.Time) {
	longest := stormIntervals * rules.Interval
	large := slices.ContainsFunc(batch, func(m Message) bool { return m.Count > maxNamed })
	if large && now.Sub(d.LastBatch) < 2*longest {
		d.Pause = min(max(2*d.Pause, rules.Interval), longest)
	} else {
		d.Pause = rules.Interval
	}
	d.LastBatch = now
}
