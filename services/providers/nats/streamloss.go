package nats

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"
)

// streamUsage is what the server says that a stream stores.
type streamUsage struct {
	State struct {
		Messages      int64     `json:"messages"`
		Bytes         int64     `json:"bytes"`
		FirstSequence uint64    `json:"first_seq"`
		First         time.Time `json:"first_ts"`
		Last          time.Time `json:"last_ts"`
		SubjectCount  int64     `json:"num_subjects"`
		Consumers     int64     `json:"consumer_count"`
		// Subjects has one page of message counts, if they were asked for.
		Subjects map[string]int64 `json:"subjects"`
	} `json:"state"`
	// Total is how many subjects all the pages have.
	Total  int `json:"total"`
	Mirror struct {
		Lag int64 `json:"lag"`
	} `json:"mirror"`
	Sources []struct {
		Name string `json:"name"`
		Lag  int64  `json:"lag"`
	} `json:"sources"`
}

// streamLosses has the fields of streams and buckets through which an update removes data.
// The others concern only messages that have yet to arrive, or where copies are kept.
func streamLosses() map[string]lossCheck {
	return map[string]lossCheck{
		"maxMsgs":                lossByCount,
		"maxBytes":               lossBySize,
		"discard":                lossByDiscard,
		"maxAge":                 lossByAge,
		"ttl":                    lossByAge,
		"maxMsgsPerSubject":      lossBySubject,
		"history":                lossBySubject,
		"allowMsgTTL":            lossByMessageTTL,
		"subjectDeleteMarkerTTL": lossByMessageTTL,
		"limitMarkerTTL":         lossByMessageTTL,
		"sources":                lossBySources,
		"mirror":                 lossByPromotion,

		"consumerLimits":                   lossByConsumerLimits,
		"consumerLimits.inactiveThreshold": lossByConsumerLimits,
	}
}

// excess returns how much stored data the server would remove to fit a limit. From NATS 2.11 on it removes nothing
// with discard: new. That is also the first version to put _nats.ver in the metadata.
func (p *plannedUpdate) excess(key string, stored int64) int64 {
	versioned := valueOf[map[string]string](p.Config, metadataKey)["_nats.ver"] != ""
	limit := valueOf[int64](p.next, key)
	if limit <= 0 || versioned && valueOf[string](p.next, "discard") == "new" {
		return 0
	}
	return max(stored-limit, 0)
}

// wouldBeFull reports whether one more message of the usual size would exceed a limit that is lowered.
func (p *plannedUpdate) wouldBeFull() bool {
	messages, bytes := p.State.Messages, p.State.Bytes
	exceeds := func(key string, stored int64) bool { return p.lowered(key) > 0 && p.excess(key, stored) > 0 }
	return messages > 0 && (exceeds("max_msgs", messages+1) || exceeds("max_bytes", bytes+bytes/messages))
}

func lossByCount(_ context.Context, p *plannedUpdate) (string, error) {
	if excess := p.excess("max_msgs", p.State.Messages); excess > 0 {
		return formatCounts("%d of %d messages", excess, p.State.Messages), nil
	}
	return "", nil
}

func lossBySize(_ context.Context, p *plannedUpdate) (string, error) {
	if excess := p.excess("max_bytes", p.State.Bytes); excess > 0 {
		return formatCounts("the oldest messages, at least %d of %d bytes", excess, p.State.Bytes), nil
	}
	return "", nil
}

// lossByDiscard checks for a stream that is over a limit because it has discarded nothing so far.
func lossByDiscard(ctx context.Context, p *plannedUpdate) (string, error) {
	byCount, _ := lossByCount(ctx, p)
	bySize, _ := lossBySize(ctx, p)
	return cmp.Or(byCount, bySize), nil
}

func lossByAge(_ context.Context, p *plannedUpdate) (string, error) {
	age := time.Duration(p.lowered("max_age"))
	cutoff := p.Now.Add(-age)
	switch {
	case age == 0 || p.State.Messages == 0 || p.State.First.After(cutoff):
		return "", nil
	case p.State.Last.After(cutoff):
		return formatCounts("those of %d messages that are older than %s", p.State.Messages, age), nil
	default:
		return formatCounts("all %d messages", p.State.Messages), nil
	}
}

func lossBySubject(ctx context.Context, p *plannedUpdate) (string, error) {
	limit := p.lowered("max_msgs_per_subject")
	// Each of the other subjects has a message, so no subject can have more than this.
	fullest := p.State.Messages - p.State.SubjectCount + 1
	if limit == 0 || fullest <= limit {
		return "", nil
	}
	for counts, err := range p.conn.subjectCounts(ctx, p.location().stream, ">") {
		if err != nil {
			return "", err
		}
		var excess int64
		for _, count := range counts.State.Subjects {
			excess += max(count-limit, 0)
		}
		if excess > 0 && len(counts.State.Subjects) < counts.Total {
			return formatCounts("at least %d of %d messages", excess, counts.State.Messages), nil
		}
		if excess > 0 {
			return formatCounts("%d of %d messages", excess, counts.State.Messages), nil
		}
	}
	return "", nil
}

// subjectCounts yields, page by page, how many messages each subject within a filter has.
func (s *session) subjectCounts(ctx context.Context, stream, filter string) iter.Seq2[*usage, error] {
	return func(yield func(*usage, error) bool) {
		for offset := 0; ; {
			page, err := s.getUsage(ctx, location{stream: stream}, map[string]any{"subjects_filter": filter, "offset": offset})
			if page == nil && err == nil || !yield(page, err) || err != nil {
				return
			}
			offset += len(page.State.Subjects)
			if offset >= page.Total || len(page.State.Subjects) == 0 {
				return
			}
		}
	}
}

// lossByMessageTTL covers copied messages. Only those can have a TTL header in a stream that
// does not honour it, and the provider reads no message to find out which do.
func lossByMessageTTL(_ context.Context, p *plannedUpdate) (string, error) {
	honours := func(s settings) bool {
		return valueOf[bool](s, "allow_msg_ttl") || valueOf[int64](s, "subject_delete_marker_ttl") > 0
	}
	if honours(p.Config) || !honours(p.next) || !copiesOtherStreams(p.Config) || p.State.Messages == 0 {
		return "", nil
	}
	return formatCounts("those of %d copied messages whose Nats-TTL header has run out", p.State.Messages), nil
}

// lossBySources covers the consumer that goes with a source. A stream with interest
// retention drops the messages that only that consumer awaited.
func lossBySources(ctx context.Context, p *plannedUpdate) (string, error) {
	kept := valueOf[[]settings](p.next, "sources")
	for _, source := range valueOf[[]settings](p.Config, "sources") {
		if slices.ContainsFunc(kept, func(other settings) bool { return other.text() == source.text() }) {
			continue
		}
		awaited, err := p.pendingFrom(ctx, source)
		if err != nil {
			return "", err
		}
		if awaited > 0 {
			return formatCounts("up to %d messages of the stream %q that have yet to be copied",
				awaited, valueOf[string](source, "name")), nil
		}
	}
	return "", nil
}

// lossByPromotion is lossBySources for a mirror.
func lossByPromotion(ctx context.Context, p *plannedUpdate) (string, error) {
	mirror := valueOf[settings](p.Config, "mirror")
	if mirror == nil {
		return "", nil
	}
	awaited, err := p.pendingFrom(ctx, mirror)
	if mirror["external"] != nil {
		awaited = p.Mirror.Lag
	}
	if awaited == 0 {
		return "", err
	}
	return formatCounts("up to %d messages of the stream %q that have yet to be copied",
		awaited, valueOf[string](mirror, "name")), nil
}

// pendingFrom returns how many messages a source may be keeping only for this stream.
func (p *plannedUpdate) pendingFrom(ctx context.Context, source settings) (awaited int64, _ error) {
	name := valueOf[string](source, "name")
	if source["external"] != nil {
		// The retention of a stream in another account or domain cannot be read.
		for _, state := range p.Sources {
			if state.Name == name {
				awaited += state.Lag
			}
		}
		return awaited, nil
	}
	if err := checkName("stream", name); err != nil {
		return 0, err
	}
	origin, err := p.conn.getUsage(ctx, location{stream: name}, nil)
	if origin == nil || err != nil || valueOf[string](origin.Config, "retention") != "interest" {
		return 0, err
	}
	return origin.State.Messages, nil
}
