package store

import (
	"strings"

	"github.com/setpoint/setpoint/internal/health"
	"github.com/setpoint/setpoint/internal/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// parsedStatus is a status without its observation, and its column conditions.
type parsedStatus struct {
	status.Status
	terms string
}

// statusOf parses a status once for a batch, which holds the lock meanwhile. Many in a
// batch differ only in what was observed.
func (tx *Tx) statusOf(r *Record) parsedStatus {
	text := status.WithoutAtProvider(r.GetResource().GetStatus())
	s, parsed := tx.statuses[text]
	if parsed {
		return s
	}
	s.Status, _ = status.ParseOpen(text) // What cannot be read is not Ready.
	terms := []byte{' '}
	for _, c := range s.Conditions {
		for _, value := range [...]string{c.Status, c.Reason} {
			if term := ConditionTerm(c.Type, value); term != "" {
				terms = append(append(terms, term...), ' ')
			}
		}
	}
	s.terms = string(terms)
	tx.statuses[text] = s
	return s
}

// judge returns the columns health and conditions of r, or zeros if they are those of stored.
func (tx *Tx) judge(stored, r *Record) (apiv1.Health, string) {
	if stored != nil && stored.GetResource().GetStatus() == r.GetResource().GetStatus() && GenerationOf(stored) == GenerationOf(r) && Deleting(stored) == Deleting(r) {
		return apiv1.Health_HEALTH_UNSPECIFIED, ""
	}
	s := tx.statusOf(r)
	return health.Judge(r.GetResource().GetMetadata(), s.Status), s.terms
}

// readyIn returns how many seconds r took to become Ready, or -1 unless this batch has seen it do so.
func (tx *Tx) readyIn(stored, r *Record) float32 {
	if r.GetReadyGeneration() == stored.GetReadyGeneration() || r.GetReadyGeneration() != GenerationOf(r) {
		return -1
	}
	return float32(max(tx.Now.Sub(r.GetAuthorship().GetTime().AsTime()), 0).Seconds())
}

// ConditionTerm spells a condition's type with its status or its reason, for a Range to
// search by. A controller may write any text there; for what is no short word, it returns "".
func ConditionTerm(conditionType, value string) string {
	const longest = 100
	for _, word := range [...]string{conditionType, value} {
		if word == "" || len(word) > longest || strings.ContainsFunc(word, func(c rune) bool { return c <= ' ' || c > '~' || c == '=' }) {
			return ""
		}
	}
	return strings.ToLower(conditionType + "=" + value)
}
