// Package sweep divides a kind into slices that are checked for drift in turn.
//
// A slice is named by its kind, the poll interval that its resources ask for, and
// a digit of their UIDs. It exists only while it has resources, so a kind that no
// one uses costs nothing.
package sweep

import (
	"hash/fnv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
)

const (
	prefix = "sweep/"
	digits = "0123456789abcdef"
)

// ID returns the slice of a resource, given its poll-interval annotation, if any.
// The resources of a rate-limited config, whose UID is limited, are slow to check,
// and so have a slice to themselves.
func ID(kind, interval, uid, limited string) string {
	if d, err := time.ParseDuration(interval); err == nil {
		interval = d.String()
	}
	if limited != "" {
		return prefix + kind + "/" + interval + "/" + limited[len(limited)-1:] + "/" + limited
	}
	return prefix + kind + "/" + interval + "/" + uid[len(uid)-1:]
}

// Is reports whether a work id names a slice.
func Is(id string) bool { return strings.HasPrefix(id, prefix) }

// Kind returns the name of a slice's kind.
func Kind(id string) string {
	kind, _, _ := split(id)
	return kind
}

func split(id string) (kind, interval, digit string) {
	kind, rest, _ := strings.Cut(strings.TrimPrefix(id, prefix), "/")
	interval, rest, _ = strings.Cut(rest, "/")
	digit, _, _ = strings.Cut(rest, "/")
	return kind, interval, digit
}

// Limited reports whether a slice is that of a rate-limited config.
func Limited(id string) bool { return strings.Count(strings.TrimPrefix(id, prefix), "/") > 2 }

// Schedule says when slices are due.
type Schedule struct {
	// Poll is the operator's interval. When it is zero, each kind's own applies.
	Poll time.Duration
}

// DefaultPoll is the interval where no one has chosen another.
const DefaultPoll = time.Minute

// The bounds of the interval that a resource or a kind may ask for. The lower one keeps a sweep from being a busy loop.
const (
	MinPollInterval = 100 * time.Millisecond
	MaxPollInterval = 365 * 24 * time.Hour
)

// ShortestPoll is for an operator who wants sweeps to follow each other without a rest.
const ShortestPoll = 10 * time.Millisecond

// Next returns when a slice is next due. Each has a fixed place in its interval,
// which spreads the load and keeps a slow sweep from delaying the next.
func (s Schedule) Next(id string, kinds *catalog.Catalog, now time.Time) time.Time {
	kind, _, digit := split(id)
	interval := s.Interval(id, kinds)

	width := max(1, interval/time.Duration(len(digits)))
	h := fnv.New64a()
	_, _ = h.Write([]byte(kind))
	place := width*time.Duration(strings.Index(digits, digit)) + time.Duration(h.Sum64()>>1)%width
	return now.Add(-place).Truncate(interval).Add(place + interval)
}

// Interval returns how often a slice is due.
func (s Schedule) Interval(id string, kinds *catalog.Catalog) time.Duration {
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
