// Package sweep divides the resources of a kind into slices that are checked for drift in turn.
//
// A slice is identified by its kind, the poll interval that its resources ask for, and the last digit of their UIDs.
// It exists only while it has resources, so an unused kind costs nothing.
package sweep

import (
	"hash/fnv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
)

// digits are the characters that a UID can end in.
const digits = "0123456789abcdef"

// ID returns the slice of a resource, given its kind, its poll-interval annotation and its UID. The resources of a
// ProviderConfig with a rate limit are slow to check, so they get a slice of their own. For those, limitedConfig is
// the UID of the ProviderConfig.
func ID(kind, interval, uid, limitedConfig string) work.ID {
	if d, err := time.ParseDuration(interval); err == nil {
		interval = d.String()
	}
	last := uid[len(uid)-1:]
	if limitedConfig != "" {
		last = limitedConfig[len(limitedConfig)-1:] + "/" + limitedConfig
	}
	return work.ID{Type: work.Sweep, Subject: kind + "/" + interval + "/" + last}
}

// Kind returns the name of a slice's kind.
func Kind(id work.ID) string {
	kind, _, _ := split(id)
	return kind
}

func split(id work.ID) (kind, interval, digit string) {
	kind, rest, _ := strings.Cut(id.Subject, "/")
	interval, rest, _ = strings.Cut(rest, "/")
	digit, _, _ = strings.Cut(rest, "/")
	return kind, interval, digit
}

// Limited reports whether a slice belongs to a ProviderConfig with a rate limit.
func Limited(id work.ID) bool { return strings.Count(id.Subject, "/") > 2 }

// Schedule says when slices are due.
type Schedule struct {
	// Poll is the interval that the operator has set. If it is zero, each kind's own interval applies.
	Poll time.Duration
}

// DefaultPoll is the interval if the operator, the kind and the resource set none.
const DefaultPoll = time.Minute

// The bounds of the interval that a resource or a kind may ask for. The lower one keeps a sweep from being a busy loop.
const (
	MinPollInterval = 100 * time.Millisecond
	MaxPollInterval = 365 * 24 * time.Hour
)

// ShortestPoll is the shortest interval that an operator may set, to run sweeps back to back.
const ShortestPoll = 10 * time.Millisecond

// Next returns when a slice is next due. Each slice has a fixed offset in its interval, which spreads the checks out
// and keeps a slow sweep from delaying the next one.
func (s Schedule) Next(id work.ID, kinds *catalog.Catalog, now time.Time) time.Time {
	kind, _, digit := split(id)
	interval := s.Interval(id, kinds)

	width := max(1, interval/time.Duration(len(digits)))
	h := fnv.New64a()
	_, _ = h.Write([]byte(kind))
	offset := width*time.Duration(strings.Index(digits, digit)) + time.Duration(h.Sum64()>>1)%width
	return now.Add(-offset).Truncate(interval).Add(offset + interval)
}

// Interval returns how often a slice is due.
func (s Schedule) Interval(id work.ID, kinds *catalog.Catalog) time.Duration {
	name, asked, _ := split(id)
	if d, err := time.ParseDuration(asked); err == nil {
		return d
	}
	if s.Poll > 0 {
		return s.Poll
	}
	if kind := kinds.Get(name); kind != nil {
		if d := kind.Traits().GetPollInterval().AsDuration(); d > 0 {
			return max(d, MinPollInterval)
		}
	}
	return DefaultPoll
}
