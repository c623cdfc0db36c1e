package nats

import (
	"context"
	"maps"
	"time"
)

// consumerUsage is what the server says of a consumer's position and clients.
type consumerUsage struct {
	Delivered   position `json:"delivered"`
	AckFloor    position `json:"ack_floor"`
	Undelivered int64    `json:"num_pending"`
	Unacked     int64    `json:"num_ack_pending"`
	Redelivered int64    `json:"num_redelivered"`
	Waiting     int64    `json:"num_waiting"`
	PushBound   bool     `json:"push_bound"`
}

type position struct {
	Deliveries int64     `json:"consumer_seq"`
	Sequence   uint64    `json:"stream_seq"`
	LastActive time.Time `json:"last_active"`
}

// consumerLosses has the fields through which an update removes messages, or the consumer itself.
func consumerLosses() map[string]lossCheck {
	return map[string]lossCheck{
		"filterSubjects":    lossByFilter,
		"inactiveThreshold": lossByInactivity,
		"maxDeliver":        lossByDeliveries,
	}
}

// lossByFilter covers streams in which consumers decide what is kept. With interest retention,
// the messages that leave the filter go unless another consumer awaits them. In a work queue,
// those that enter it behind the consumer's position count as acknowledged: they are never
// delivered, and a cluster drops them at its next check.
func lossByFilter(ctx context.Context, p *plannedUpdate) (string, error) {
	stream, err := p.conn.getUsage(ctx, location{stream: p.Stream}, nil)
	if stream == nil || err != nil || stream.State.Messages == 0 {
		return "", err
	}
	current, next := valueOf[[]string](p.Config, "filter_subjects"), valueOf[[]string](p.next, "filter_subjects")
	if only := valueOf[string](p.Config, "filter_subject"); only != "" {
		current = []string{only}
	}
	var exposed int64
	switch retention := valueOf[string](stream.Config, "retention"); {
	case retention == "interest" && p.Undelivered+p.Unacked > 0:
		exposed, err = p.conn.countOnlyIn(ctx, p.Stream, current, next)
	case retention == "workqueue" && stream.State.FirstSequence <= p.Delivered.Sequence:
		exposed, err = p.conn.countOnlyIn(ctx, p.Stream, next, current)
	}
	if exposed == 0 || err != nil {
		return "", err
	}
	return formatCounts("up to %d of %d messages in the stream %q", exposed, stream.State.Messages, p.Stream), nil
}

// countOnlyIn counts the messages that one list of filters matches and another does not.
// The second is read last, so that a subject that is new meanwhile does not count.
func (s *session) countOnlyIn(ctx context.Context, stream string, filters, others []string) (total int64, _ error) {
	matched, err := s.matching(ctx, stream, filters)
	if err != nil {
		return 0, err
	}
	spared, err := s.matching(ctx, stream, others)
	for subject, count := range matched {
		if spared[subject] == 0 {
			total += count
		}
	}
	return total, err
}

// matching returns the message counts of the subjects that a consumer with these filters gets.
func (s *session) matching(ctx context.Context, stream string, filters []string) (map[string]int64, error) {
	if len(filters) == 0 {
		filters = []string{">"}
	}
	counts := map[string]int64{}
	for _, filter := range filters {
		for page, err := range s.subjectCounts(ctx, stream, filter) {
			if err != nil {
				return nil, err
			}
			maps.Copy(counts, page.State.Subjects)
		}
	}
	return counts, nil
}

// lossByInactivity checks for a consumer that has already been idle for longer than the new threshold.
func lossByInactivity(_ context.Context, p *plannedUpdate) (string, error) {
	threshold := time.Duration(p.lowered("inactive_threshold"))
	cutoff := p.Now.Add(-threshold)
	inUse := p.PushBound || p.Waiting > 0 || p.Delivered.LastActive.After(cutoff) || p.AckFloor.LastActive.After(cutoff)
	if threshold == 0 || inUse || p.Delivered.Deliveries+p.Undelivered == 0 {
		return "", nil
	}
	return formatCounts("the idle consumer %q, with its position and the %d messages that it awaits",
		p.Name, p.Undelivered+p.Unacked), nil
}

// lossByDeliveries covers unacknowledged messages that have used up the new number of deliveries.
// The server says how many were delivered again, but not how often.
func lossByDeliveries(_ context.Context, p *plannedUpdate) (string, error) {
	limit := p.lowered("max_deliver")
	exhausted := min(p.Redelivered, p.Unacked)
	if limit == 1 {
		exhausted = p.Unacked
	}
	if limit == 0 || exhausted == 0 || p.Delivered.Deliveries-p.Unacked+1 < limit {
		return "", nil
	}
	return formatCounts("the redelivery of up to %d unacknowledged messages", exhausted), nil
}

// lossByConsumerLimits covers a stream's consumers that have no inactivity threshold of their own.
// They take the stream's at their next update, or when their server restarts.
func lossByConsumerLimits(ctx context.Context, p *plannedUpdate) (string, error) {
	limits := valueOf[settings](p.next, "consumer_limits")
	stream := p.location().stream
	if valueOf[int64](limits, "inactive_threshold") <= 0 || p.State.Consumers == 0 {
		return "", nil
	}
	names, err := p.conn.names(ctx, "CONSUMER.NAMES."+stream)
	if err != nil {
		return "", err
	}
	for _, name := range names {
		consumer, err := p.conn.getUsage(ctx, location{stream, name}, nil)
		if err != nil {
			return "", err
		}
		if consumer == nil || valueOf[int64](consumer.Config, "inactive_threshold") > 0 {
			continue
		}
		if loss, _ := lossByInactivity(ctx, &plannedUpdate{p.conn, consumer, limits}); loss != "" {
			return loss, nil
		}
	}
	return "", nil
}
