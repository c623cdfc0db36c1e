package output

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/present/passes"
	"github.com/setpoint/setpoint/internal/resource/manifest"
)

const barWidth = 40

// Pass is the JSON form of a pass.
type Pass struct {
	Start      string     `json:"start"`
	Seconds    float64    `json:"seconds"`
	Reason     string     `json:"reason"`
	Message    string     `json:"message"`
	Generation int64      `json:"generation"`
	Attempt    int32      `json:"attempt"`
	Lane       string     `json:"lane"`
	Worker     string     `json:"worker"`
	Error      string     `json:"error,omitempty"`
	TraceID    string     `json:"traceId,omitempty"`
	Steps      []PassStep `json:"steps"`
}

// PassStep is one timed step of a Pass.
type PassStep struct {
	Name          string  `json:"name"`
	OffsetSeconds float64 `json:"offsetSeconds"`
	Seconds       float64 `json:"seconds"`
}

// PassesOf converts passes to their JSON form, in order.
func PassesOf(recent []passes.Pass) []Pass {
	all := make([]Pass, len(recent))
	for i, p := range recent {
		all[i] = Pass{
			Start: manifest.Time(p.GetStartTime()), Seconds: p.Duration().Seconds(), Reason: p.Event.GetReason(),
			Message:    p.Event.GetMessage(),
			Generation: p.GetGeneration(), Attempt: p.GetAttempt(), Lane: p.GetLane(), Worker: p.GetWorker(),
			Error: p.GetError(), TraceID: p.GetTraceId(),
		}
		for _, s := range p.GetSteps() {
			all[i].Steps = append(all[i].Steps, PassStep{
				s.GetName(), s.GetOffset().AsDuration().Seconds(), s.GetDuration().AsDuration().Seconds(),
			})
		}
	}
	return all
}

// Waterfalls prints each pass with a bar for each of its steps.
func Waterfalls(w io.Writer, all []Pass) error {
	parts := make([]string, len(all))
	for i, p := range all {
		lines := []string{
			fmt.Sprintf("%s  %s  %s", p.Start, shortSpan(p.Seconds), joinPresent(": ", p.Reason, p.Message)),
			fmt.Sprintf("  generation %d, attempt %d, %s lane, worker %s", p.Generation, p.Attempt, p.Lane, p.Worker),
		}
		if p.Error != "" && !strings.HasPrefix(p.Message, p.Error) {
			lines = append(lines, "  error: "+p.Error)
		}
		if p.TraceID != "" {
			lines = append(lines, "  trace "+p.TraceID)
		}
		for _, s := range p.Steps {
			lines = append(lines, fmt.Sprintf("  %-8s %8s  |%s|", s.Name, shortSpan(s.Seconds), bar(s, p.Seconds)))
		}
		for _, line := range lines {
			parts[i] += Clean(line) + "\n"
		}
	}
	_, err := io.WriteString(w, strings.Join(parts, "\n"))
	return err
}

func shortSpan(seconds float64) string {
	return human.Span(time.Duration(seconds * float64(time.Second)))
}

// bar draws a step's bar, which is at least one character wide.
func bar(s PassStep, whole float64) string {
	column := func(seconds float64) int { return int(barWidth * seconds / max(whole, time.Nanosecond.Seconds())) }
	from := min(max(column(s.OffsetSeconds), 0), barWidth-1)
	to := min(max(column(s.OffsetSeconds+s.Seconds), from+1), barWidth)
	return strings.Repeat(" ", from) + strings.Repeat("#", to-from) + strings.Repeat(" ", barWidth-to)
}
