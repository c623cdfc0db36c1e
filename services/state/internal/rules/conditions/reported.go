// Package conditions builds the statuses that do not come from a worker: those that a controller reports, and those
// of resources that are only stored. A report can never claim a generation that the resource has not reached, or
// move Ready back to an earlier one.
package conditions

import (
	"errors"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const maxConditions = 32

// ReadReported parses and validates a status that a controller has reported.
func ReadReported(text string) (status.Status, error) {
	if len(text) > limits.ResourceBytes {
		return status.Status{}, fmt.Errorf("has %d bytes, past the limit of 1 MiB", len(text))
	}
	doc, err := jsondoc.ParseObject(text)
	if err != nil {
		return status.Status{}, err
	}
	s, err := status.ParseOpen(jsondoc.Encode(doc))
	if err != nil {
		return s, errors.New(
			"its conditions must be a list of objects with type, status, reason, message and observedGeneration")
	}
	if len(s.Conditions) > maxConditions {
		return s, fmt.Errorf("has %d conditions, past the limit of %d", len(s.Conditions), maxConditions)
	}
	for _, c := range s.Conditions {
		if c.Type == "" || !slices.Contains([]string{status.True, status.False, status.Unknown}, c.Status) {
			return s, fmt.Errorf(`the condition %q needs a type, and a status of "True", "False" or "Unknown"`, c.Type)
		}
	}
	return s, nil
}

// Reported returns r's status after a controller's report. It fills in the times and generations of the conditions.
// The conditions whose types are in kept stay as they are stored, whatever the report says.
func Reported(tx rules.Reader, r *store.Record, report status.Status, kept ...string) (status.Status, error) {
	s, err := status.ParseOpen(r.Status())
	s.Fields = report.Fields
	s.Conditions = slices.DeleteFunc(s.Conditions, func(c status.Condition) bool {
		return report.Get(c.Type).Type == "" && !slices.Contains(kept, c.Type)
	})
	for _, c := range report.Conditions {
		if slices.Contains(kept, c.Type) {
			continue
		}
		if c.ObservedGeneration <= 0 || c.ObservedGeneration > r.Generation() {
			c.ObservedGeneration = r.Generation()
		}
		// The observed generation of Ready is always the latest one at which the resource was Ready.
		lastReady := s.Get(status.Ready).ObservedGeneration
		if c.Type == status.Ready && (c.Status != status.True || c.ObservedGeneration < lastReady) {
			c.ObservedGeneration = lastReady
		}
		s.Set(c, tx.Now())
	}
	return s, err
}
