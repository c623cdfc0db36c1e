package nats

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
)

const (
	// waitLifetime is longer than the longest pause between two attempts at an update.
	waitLifetime = 90 * time.Second
	// placeholderPrefix starts the subject of a stream that has given up all of its own. With none, it would capture
	// its name.
	placeholderPrefix = "_SETPOINT.released."
)

// waitlist has the streams whose updates were refused because others have their subjects. Its zero value is empty.
type waitlist struct {
	mu       sync.Mutex
	byStream map[string]subjectWait
}

type subjectWait struct {
	has, wants []string
	since      time.Time
}

func (w *waitlist) leave(at location) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if at.consumer == "" {
		delete(w.byStream, at.stream)
	}
}

// join adds a stream, and returns all that wait.
func (w *waitlist) join(stream string, has, wants []string) map[string]subjectWait {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byStream == nil {
		w.byStream = map[string]subjectWait{}
	}
	maps.DeleteFunc(w.byStream, func(_ string, old subjectWait) bool { return time.Since(old.since) > waitLifetime })
	w.byStream[stream] = subjectWait{has, wants, time.Now()}
	return maps.Clone(w.byStream)
}

func overlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(subject string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return natsserver.SubjectsCollide(subject, other) })
	})
}

// waitCycle returns a stream and all those whose subjects it waits for, directly or not. It returns nil unless one
// of them waits for this stream in turn, and no two of them want the same subject.
func waitCycle(waiting map[string]subjectWait, stream string) []string {
	members := []string{stream}
	circular := false
	for i := 0; i < len(members); i++ {
		wants := waiting[members[i]].wants
		for name, other := range waiting {
			switch {
			case name == members[i]:
			case overlap(wants, other.wants):
				return nil
			case !overlap(wants, other.has):
			case name == stream:
				circular = true
			case !slices.Contains(members, name):
				members = append(members, name)
			}
		}
	}
	if !circular {
		return nil
	}
	return members
}

// resolveOverlap handles an update that was refused because another stream has its subjects. If streams wait for
// each other, as when two swap subjects, this one releases the subjects that it no longer wants. It does so only if
// that will free its new ones, since publishers would otherwise be turned away for nothing.
func (s *server) resolveOverlap(ctx context.Context, t liveObject, next settings, refusal error) error {
	name := t.at.stream
	has := valueOf[[]string](t.Config, "subjects")
	wants := valueOf[[]string](next, "subjects")
	if len(wants) == 0 {
		wants = []string{name}
	}
	waiting := s.waiting.join(name, has, wants)
	members := waitCycle(waiting, name)
	for _, member := range members {
		isOutsider := func(holder string) bool { return !slices.Contains(members, holder) }
		if slices.ContainsFunc(t.conn.streamsCapturing(ctx, waiting[member].wants), isOutsider) {
			members = nil
			break
		}
	}
	if members == nil {
		holders := slices.DeleteFunc(t.conn.streamsCapturing(ctx, wants), func(holder string) bool { return holder == name })
		if len(holders) == 0 {
			return refusal
		}
		return fmt.Errorf("%w; take them from %s first", refusal, strings.Join(holders, ", "))
	}
	released := maps.Clone(t.Config)
	kept := commonSubjects(has, wants)
	if len(kept) == 0 {
		kept = []string{placeholderPrefix + name}
	}
	released.set("subjects", kept)
	if _, err := t.send(ctx, "update", released); err != nil {
		return err
	}
	s.waiting.join(name, kept, wants)
	return fmt.Errorf("%w; it has given up its old subjects, and takes the new ones once the other stream has", refusal)
}

// commonSubjects returns the subjects that a stream both has and wants.
func commonSubjects(has, wants []string) (kept []string) {
	within := func(subject string, filters []string) bool {
		return slices.ContainsFunc(filters, func(filter string) bool {
			return natsserver.SubjectMatchesFilter(subject, filter)
		})
	}
	for _, subject := range slices.Concat(has, wants) {
		if within(subject, has) && within(subject, wants) && !overlap([]string{subject}, kept) {
			kept = append(kept, subject)
		}
	}
	return kept
}

// streamsCapturing returns the streams that capture any of some subjects, as far as the ProviderConfig's user may ask.
func (s *session) streamsCapturing(ctx context.Context, subjects []string) (streams []string) {
	for _, subject := range subjects {
		var p page[string]
		if s.read(ctx, "STREAM.NAMES", map[string]string{"subject": subject}, &p) != nil {
			break
		}
		streams = append(streams, p.Streams...)
	}
	slices.Sort(streams)
	return slices.Compact(streams)
}
