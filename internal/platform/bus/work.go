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
	// AckWait is how long a wake-up stays with a worker that has gone silent.
	AckWait = 3 * time.Second

	pullWait        = time.Second
	confirmInterval = time.Second
)

// Lanes lists the lanes, the most urgent first.
func Lanes() []workerv1.Lane {
	return []workerv1.Lane{workerv1.Lane_LANE_EDIT, workerv1.Lane_LANE_BULK, workerv1.Lane_LANE_RETRY, workerv1.Lane_LANE_SWEEP}
}

// LaneName returns "edit", "bulk", "retry" or "sweep".
func LaneName(lane workerv1.Lane) string {
	return strings.ToLower(strings.TrimPrefix(lane.String(), "LANE_"))
}

func laneSubject(lane workerv1.Lane) string { return "setpoint.work." + LaneName(lane) }

// The store can say again what is due, so the queue needs no disk.
func workConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: WorkStream, Subjects: []string{"setpoint.work.*"}, Description: "Hints that work is due.",
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage, MaxBytes: 128 << 20, Discard: jetstream.DiscardNew,
	}
}

// Wake queues a wake-up, without waiting to hear that it arrived.
func (b *Bus) Wake(lane workerv1.Lane, wakeup *workerv1.Wakeup) error {
	data, err := proto.Marshal(wakeup)
	if err != nil {
		return err
	}
	if last := b.confirmed.Load(); last != nil && time.Since(*last) < confirmInterval || !b.conn.IsConnected() {
		return b.conn.Publish(laneSubject(lane), data)
	}
	// Now and then one asks for an answer, or a stream that refuses them all would go unnoticed.
	b.confirmed.Store(new(time.Now()))
	b.confirming.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), AckWait)
		defer cancel()
		_ = b.publish(ctx, WorkStream, &nats.Msg{Subject: laneSubject(lane), Data: data}, jetstream.WithRetryAttempts(0)) // Refusals has it.
	})
	return nil
}

// OldestWakeups returns, for each lane that has any, when the wake-up that has
// waited longest was announced.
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
		// Workers may be unable to make the lane's consumer, and could not say so.
		if stream.CachedInfo().State.Consumers < len(Lanes()) {
			_ = b.Queue(lane).open(ctx) // Refusals has it.
		}
	}
	return oldest, nil
}

// decodeWakeup reads what is not a wake-up as one that names nothing.
func decodeWakeup(data []byte) *workerv1.Wakeup {
	wakeup := &workerv1.Wakeup{}
	if proto.Unmarshal(data, wakeup) != nil {
		return &workerv1.Wakeup{}
	}
	return wakeup
}

// Queue is one worker's end of a lane that all workers share. It is for one goroutine.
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

// Done removes the wake-up. If that fails, it comes again and finds nothing to claim.
func (d *Delivery) Done() { _ = d.msg.Ack() }

// Keep holds on to the wake-up for another AckWait.
func (d *Delivery) Keep() { _ = d.msg.InProgress() }

// Return hands the wake-up to another worker.
func (d *Delivery) Return() { _ = d.msg.Nak() }

// Next takes one wake-up, or returns nil after a second without any. Nothing is
// fetched ahead, so what this worker has no room for stays with the others.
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
	// A server says that a wait has ended. Silence may mean that the consumer has gone.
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
	return q.bus.note("consume "+LaneName(q.lane), err)
}
