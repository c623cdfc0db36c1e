package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
)

const (
	// WorkStream is the work queue.
	WorkStream = "SETPOINT_WORK"
	// WakeupItems is the most that one wake-up names. One worker takes all of them.
	WakeupItems = 128
	// AckWait is how long a wake-up stays with a worker that does not acknowledge it.
	AckWait = 3 * time.Second

	pullWait        = time.Second
	confirmInterval = time.Second
)

// Lanes lists the lanes, the most urgent first.
func Lanes() []workerv1.Lane {
	return []workerv1.Lane{
		workerv1.Lane_LANE_EDIT, workerv1.Lane_LANE_BULK, workerv1.Lane_LANE_RETRY, workerv1.Lane_LANE_SWEEP,
	}
}

// LaneName returns "edit", "bulk", "retry" or "sweep".
func LaneName(lane workerv1.Lane) string {
	return strings.ToLower(strings.TrimPrefix(lane.String(), "LANE_"))
}

func laneSubject(lane workerv1.Lane) string { return "setpoint.work." + LaneName(lane) }

// The queue is kept in memory if the server allows it, because the store can republish the work that is due.
func workConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: WorkStream, Subjects: []string{"setpoint.work.*"}, Description: "Hints that work is due.",
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage, MaxBytes: 128 << 20,
		Discard: jetstream.DiscardNew,
	}
}

// Wake queues a wake-up, without waiting for an acknowledgement.
func (b *Bus) Wake(lane workerv1.Lane, wakeup *workerv1.Wakeup) error {
	data, err := proto.Marshal(wakeup)
	if err != nil {
		return err
	}
	if last := b.confirmed.Load(); last != nil && time.Since(*last) < confirmInterval || !b.conn.IsConnected() {
		return b.conn.Publish(laneSubject(lane), data)
	}
	// Occasionally ask for an acknowledgement. Otherwise a stream that rejects every message would go unnoticed.
	b.confirmed.Store(new(time.Now()))
	b.confirming.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), AckWait)
		defer cancel()
		msg := &nats.Msg{Subject: laneSubject(lane), Data: data}
		_ = b.publish(ctx, WorkStream, msg, jetstream.WithRetryAttempts(0)) // RecentFailures reports the error.
	})
	return nil
}

// OldestWakeups returns, for each lane that has wake-ups, the time at which the oldest was announced.
func (b *Bus) OldestWakeups(ctx context.Context) (map[workerv1.Lane]time.Time, error) {
	stream, err := b.stream(ctx, workConfig())
	if err != nil || stream.CachedInfo().State.Msgs == 0 {
		return nil, err
	}
	oldest := map[workerv1.Lane]time.Time{}
	for _, lane := range Lanes() {
		msg, err := stream.GetMsg(ctx, stream.CachedInfo().State.FirstSeq, jetstream.WithGetMsgSubject(laneSubject(lane)))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read the stream %s: %w", WorkStream, err)
		}
		oldest[lane] = decodeWakeup(msg.Data).GetAnnounceTime().AsTime()
		// Workers may be unable to create the lane's consumer, and have no way to report that.
		if stream.CachedInfo().State.Consumers < len(Lanes()) {
			_ = b.Queue(lane).open(ctx) // RecentFailures reports the error.
		}
	}
	return oldest, nil
}

// decodeWakeup decodes a message. An invalid message is an empty wake-up.
func decodeWakeup(data []byte) *workerv1.Wakeup {
	wakeup := &workerv1.Wakeup{}
	if proto.Unmarshal(data, wakeup) != nil {
		return &workerv1.Wakeup{}
	}
	return wakeup
}

// Queue is one worker's consumer of a lane that all workers share. It is not safe for concurrent use.
type Queue struct {
	bus      *Bus
	lane     workerv1.Lane
	consumer jetstream.Consumer
}

// Queue returns the queue of a lane.
func (b *Bus) Queue(lane workerv1.Lane) *Queue { return &Queue{bus: b, lane: lane} }

// Delivery is a wake-up that stays in its queue until Done.
type Delivery struct {
	Items []*workerv1.WakeupItem
	msg   jetstream.Msg
}

// Done acknowledges the wake-up. If that fails, it is delivered again, and there is then nothing to claim.
func (d *Delivery) Done() { _ = d.msg.Ack() }

// Keep extends the wake-up's deadline by AckWait.
func (d *Delivery) Keep() { _ = d.msg.InProgress() }

// Return hands the wake-up to another worker.
func (d *Delivery) Return() { _ = d.msg.Nak() }

// Next takes one wake-up, or returns nil after a second without any. Nothing is prefetched, so work for which this
// worker has no free slots stays available to the others.
func (q *Queue) Next(ctx context.Context) (*Delivery, error) {
	if q.consumer == nil {
		if err := q.open(ctx); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, pullWait)
	defer cancel()
	msg, err := q.consumer.Next(jetstream.FetchContext(ctx))
	if err == nil {
		return &Delivery{Items: decodeWakeup(msg.Data()).GetItems(), msg: msg}, nil
	}
	// The server reports when a pull has timed out. Any other failure may mean that the consumer is gone.
	if !errors.Is(err, nats.ErrTimeout) {
		q.consumer = nil
	}
	if errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
		return nil, nil
	}
	return nil, fmt.Errorf("pull from the %s lane: %w", LaneName(q.lane), err)
}

func (q *Queue) open(ctx context.Context) error {
	stream, err := q.bus.stream(ctx, workConfig())
	if err != nil {
		return err
	}
	q.consumer, err = stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: LaneName(q.lane), FilterSubject: laneSubject(q.lane),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: AckWait, MaxAckPending: -1,
	})
	if err != nil {
		q.consumer = nil
		err = fmt.Errorf("open the %s lane: %w", LaneName(q.lane), err)
	}
	return q.bus.record("consume "+LaneName(q.lane), err)
}
