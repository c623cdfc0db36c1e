package store

import (
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// parsedStatus is a status without its observation, and its column conditions.
type parsedStatus struct {
	status.Status
	column string
}

// statusOf parses a status once for a batch, which holds the lock meanwhile. Many in a
// batch differ only in what was observed.
func (tx *Tx) statusOf(r *Record) parsedStatus {
	text := status.WithoutAtProvider(r.Status())
	s, parsed := tx.statuses[text]
	if parsed {
		return s
	}
	s.Status, _ = status.ParseOpen(text) // What cannot be read is not Ready.
	s.column = conditionsColumn(s.Conditions)
	tx.statuses[text] = s
	return s
}

func conditionsColumn(conditions []status.Condition) string {
	column := []byte{' '}
	for _, c := range conditions {
		for _, value := range [...]string{c.Status, c.Reason} {
			if word := ConditionWord(c.Type, value); word != "" {
				column = append(append(column, word...), ' ')
			}
		}
	}
	return string(column)
}

// judge returns the columns health and conditions of r, or zeros if they are those of stored and that is listed.
func (tx *Tx) judge(stored, r *Record) (apiv1.Health, string) {
	if stored != nil && !stored.GetUnlisted() && stored.Status() == r.Status() && stored.Generation() == r.Generation() && stored.Deleting() == r.Deleting() {
		return apiv1.Health_HEALTH_UNSPECIFIED, ""
	}
	s := tx.statusOf(r)
	return health.Judge(r.Meta(), s.Status), s.column
}

// readyIn returns how many seconds r took to become Ready, or -1 unless this batch has seen it do so.
func (tx *Tx) readyIn(stored, r *Record) float32 {
	if r.GetReadyGeneration() == stored.GetReadyGeneration() || r.GetReadyGeneration() != r.Generation() {
		return -1
	}
	return float32(max(tx.Now().Sub(r.GetAuthorship().GetTime().AsTime()), 0).Seconds())
}

// ConditionWord spells a condition's type with its status or its reason, for a Range to
// search by. A controller may write any text there; for what is no short word, it returns "".
func ConditionWord(conditionType, value string) string {
	const longest = 100
	for _, word := range [...]string{conditionType, value} {
		if word == "" || len(word) > longest || strings.ContainsFunc(word, func(c rune) bool { return c <= ' ' || c > '~' || c == '=' }) {
			return ""
		}
	}
	return strings.ToLower(conditionType + "=" + value)
}
