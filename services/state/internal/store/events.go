package store

import (
	"crypto/sha256"
	"strings"

	"github.com/setpoint/setpoint/internal/platform/telemetry"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
)

const (
	fingerprintBytes = 16
	// keptPasses is how many passes an event keeps. It is a string because it is part of a statement.
	keptPasses = "5"
)

// Event is an event about the resource with the given Key and UID.
type Event struct {
	Key     string
	UID     string
	Type    apiv1.EventType
	Reason  string
	Message string
	// Repair is true if the event reports a successful drift repair.
	Repair bool
}

type occurrence struct {
	Event
	traceparent string
	pass        *storev1.Pass
}

// RecordEvent stores an event, or increments its count if it is a repeat.
func (tx *Tx) RecordEvent(e Event) {
	e.Message = asText(e.Message)
	tx.events = append(tx.events, occurrence{Event: e, traceparent: tx.traceparent})
}

// asText escapes NUL characters, which a text column cannot hold.
func asText(s string) string { return strings.ReplaceAll(s, "\x00", `\0`) }

// EventIndex is a position in the list of a batch's events.
type EventIndex int

// NextEvent returns the position that the next event will have.
func (tx *Tx) NextEvent() EventIndex { return EventIndex(len(tx.events)) }

// AttachPass attaches a pass to the last event about a resource, among the events from position since on. It reports
// whether there was such an event.
func (tx *Tx) AttachPass(since EventIndex, uid string, pass *storev1.Pass) bool {
	for i := len(tx.events) - 1; i >= int(since); i-- {
		if tx.events[i].UID == uid {
			tx.events[i].pass = pass
			return true
		}
	}
	return false
}

func (f *flush) eventLog() {
	var keys, uids, reasons, messages, traces []string
	var fingerprints, encodedPasses [][]byte
	var serials, counts []int64
	var types []int32
	var repairs []bool
	// One statement cannot update a row twice, so repeats within the batch are merged here.
	rows := make(map[Event]int, len(f.events))
	for _, e := range f.events {
		// The resource may have been moved later in the batch.
		if r := f.records.changed[e.UID]; r != nil {
			e.Key = r.Key()
		}
		var pass []byte
		if e.pass != nil {
			pass = f.encode(e.pass)
		}
		if row, repeat := rows[e.Event]; repeat {
			counts[row]++
			if pass != nil {
				encodedPasses[row] = pass
			}
			continue
		}
		encodedPasses = append(encodedPasses, pass)
		rows[e.Event] = len(keys)
		sum := sha256.Sum256([]byte(e.UID + e.Type.String() + e.Reason + "\n" + e.Message))
		keys = append(keys, e.Key)
		uids = append(uids, e.UID)
		fingerprints = append(fingerprints, sum[:fingerprintBytes])
		reasons = append(reasons, e.Reason)
		messages = append(messages, e.Message)
		traces = append(traces, telemetry.TraceID(e.traceparent))
		repairs = append(repairs, e.Repair)
		serials = append(serials, f.NextSerial())
		counts = append(counts, 1)
		types = append(types, int32(e.Type))
	}
	f.exec(len(keys), `INSERT INTO events AS e
		(key, fingerprint, uid, serial, type, reason, message, count, trace_id, passes, first_at, last_at, repair)
		SELECT unnest($1::text[]), unnest($2::bytea[]), unnest($3::text[]::uuid[]), unnest($4::bigint[]),
			unnest($5::int[]), unnest($6::text[]), unnest($7::text[]),
			unnest($8::bigint[]), unnest($9::text[]), array_remove(ARRAY[unnest($11::bytea[])], NULL),
				$10, $10, unnest($12::bool[])
		ON CONFLICT (key, fingerprint) DO UPDATE
		SET serial = excluded.serial, count = e.count + excluded.count, last_at = excluded.last_at,
			trace_id = excluded.trace_id, repair = e.repair OR excluded.repair,
			passes = (e.passes || excluded.passes)[cardinality(e.passes || excluded.passes) + 1 - `+keptPasses+`:]`,
		keys, fingerprints, uids, serials, types, reasons, messages, counts, traces, f.Now(), encodedPasses, repairs)
}

// movedEvents moves the events of renamed resources to their new keys.
func (f *flush) movedEvents() {
	var uids, from, to []string
	for _, w := range f.written {
		if w.was != nil && w.is != nil && renamed(w.was, w.is) {
			uids = append(uids, w.uid)
			from = append(from, w.was.Key())
			to = append(to, w.is.Key())
		}
	}
	f.exec(len(uids), `UPDATE events e SET key = m.new
		FROM unnest($1::text[]::uuid[], $2::text[], $3::text[]) m (uid, old, new)
		WHERE e.key = ANY(ARRAY[m.old]) AND e.uid BETWEEN m.uid AND m.uid`, uids, from, to)
}
