package policy

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // A container image may have no time zone database.

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// Schedule says when change windows are open.
type Schedule struct {
	// OnlyDestructive is true if other writes need no open window.
	OnlyDestructive bool

	zone    *time.Location
	windows []window
}

type window struct {
	days []string
	// from and to are the minutes since the midnight of the day on which it opens.
	from, to int
}

const minutesPerDay = 24 * 60

// schedule returns nil if there are no windows. An error is a *jsondoc.Error with a path within the windows.
func (w *Windows) schedule() (*Schedule, error) {
	if w == nil {
		return nil, nil
	}
	zone, err := time.LoadLocation(w.TimeZone)
	if err != nil || zone == time.Local {
		return nil, &jsondoc.Error{Path: "timeZone", Problem: "is not a time zone; use a name such as Europe/Berlin or UTC"}
	}
	s := &Schedule{OnlyDestructive: w.Writes == "Destructive", zone: zone}
	for i, open := range w.Open {
		parsed := window{days: open.Days}
		if parsed.from, err = minuteOf(open.From, fmt.Sprintf("open[%d].from", i)); err != nil {
			return nil, err
		}
		if parsed.to, err = minuteOf(open.To, fmt.Sprintf("open[%d].to", i)); err != nil {
			return nil, err
		}
		if parsed.to <= parsed.from {
			parsed.to += minutesPerDay
		}
		s.windows = append(s.windows, parsed)
	}
	return s, nil
}

func minuteOf(text, path string) (int, error) {
	clock, err := time.Parse("15:04", text)
	if err != nil {
		return 0, &jsondoc.Error{Path: path, Problem: "is not a time of day from 00:00 to 23:59"}
	}
	return clock.Hour()*60 + clock.Minute(), nil
}

// Open reports whether a window is open now. If none is, it also returns when the next opens, or the zero time if none
// ever does.
func (s *Schedule) Open(now time.Time) (open bool, next time.Time) {
	year, month, today := now.In(s.zone).Date()
	for day := today - 1; day <= today+7; day++ {
		at := func(minute int) time.Time { return time.Date(year, month, day, 0, minute, 0, 0, s.zone) }
		weekday := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Format("Mon")
		for _, w := range s.windows {
			switch from := at(w.from); {
			case len(w.days) > 0 && !slices.Contains(w.days, weekday):
			case !now.Before(from) && now.Before(at(w.to)):
				return true, time.Time{}
			case from.After(now) && (next.IsZero() || from.Before(next)):
				next = from
			}
		}
	}
	return false, next
}
