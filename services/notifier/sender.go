package notifier

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/services/notifier/internal/digest"
)

const (
	minPoll, maxPoll = 50 * time.Millisecond, time.Second
	// saveInterval is how often progress is saved if no message requires it. The rest is read again after a crash.
	saveInterval = 10 * time.Second
	// pagesPerStep keeps a long backlog of changes from delaying deliveries.
	pagesPerStep = 50
)

// checkpoint is all that a sender needs to continue where another has stopped.
type checkpoint struct {
	Cursor       string        `json:"cursor"`
	RepairCursor int64         `json:"repairCursor"`
	Digest       digest.Digest `json:"digest"`
	// Selection has the kinds and labels that the digest is about.
	Selection string `json:"selection"`
	// Stale says that the digest has missed changes, and must be compared with the current resources.
	Stale bool `json:"stale,omitempty"`
	// Outbox is the undelivered part of one batch. What happens meanwhile collects in the digest.
	Outbox []digest.Message `json:"outbox,omitempty"`
}

// sender acts for one Notifier, in a goroutine of its own.
type sender struct {
	*replica
	lease *workerv1.NotifierLease
	stop  context.CancelFunc
	// undeliveredFor is the age of the outbox, for the metrics.
	undeliveredFor atomic.Int64

	checkpoint *checkpoint
	settings   *workerv1.NotifierSettings
	// mustSave says that nothing may be sent before the checkpoint is saved. Moved says only that it has changed.
	mustSave, moved bool
	saved           time.Time

	delivery delivery
}

func (s *sender) run(ctx context.Context) {
	poll := min(max(s.SettleTime/4, minPoll), maxPoll)
	loop.Repeat(ctx, s.Log.With("uid", s.lease.GetUid()), "follow changes for a Notifier", poll,
		func(ctx context.Context) error {
			err := s.step(ctx)
			if grpcstatus.Code(err) == codes.Aborted {
				s.stop() // The lease is lost.
			}
			return err
		})
}

func (s *sender) step(ctx context.Context) error {
	if err := s.follow(ctx); err != nil {
		return err
	}
	if err := s.save(ctx); err != nil {
		return err
	}
	return s.deliver(ctx)
}

func (s *sender) rules() digest.Rules {
	return digest.Rules{Events: s.settings.GetEvents(), Settle: s.SettleTime, Interval: s.Interval}
}

// follow reads the latest changes, and fills the outbox if it is empty and a batch is due.
func (s *sender) follow(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.load(ctx); err != nil {
		return err
	}
	c := s.checkpoint
	now, caughtUp, err := s.readChanges(ctx)
	if err != nil {
		return err
	}
	hasRoomAgain := c.Digest.Overflowed && len(c.Digest.Entries) < digest.MaxTracked*9/10
	if caughtUp && (c.Stale || hasRoomAgain) {
		if err := s.compare(ctx); err != nil {
			return err
		}
	}
	if caughtUp {
		c.Digest.Advance(s.rules(), now)
	}
	if len(c.Outbox) == 0 && !c.Stale {
		c.Outbox = c.Digest.Batch(s.rules(), now)
		for i := range c.Outbox {
			c.Outbox[i].ID = uuid.NewString()
			s.mustSave = true
		}
	}
	if len(c.Outbox) > 0 {
		s.undeliveredFor.Store(int64(now.Sub(c.Outbox[0].Time)))
	}
	return nil
}

// load reads the checkpoint once. A new Notifier starts at its own version, and ignores the problems from before that.
func (s *sender) load(ctx context.Context) error {
	if s.checkpoint != nil {
		return nil
	}
	response, err := s.state.LoadCheckpoint(ctx, &workerv1.LoadCheckpointRequest{Lease: s.lease})
	if err != nil {
		return err
	}
	c := &checkpoint{Cursor: response.GetResourceVersion()}
	if len(response.GetCheckpoint()) > 0 {
		err = json.Unmarshal(response.GetCheckpoint(), c)
	} else {
		s.mustSave = true
		err = s.eachFailing(ctx, c.Cursor, c.Digest.Ignore)
	}
	if err == nil {
		s.checkpoint = c
	}
	return err
}

// readChanges adds changes and repairs to the digest. It returns the store's time, and whether it has read all.
func (s *sender) readChanges(ctx context.Context) (now time.Time, caughtUp bool, err error) {
	c := s.checkpoint
	for page := 0; page < pagesPerStep && !caughtUp; page++ {
		response, err := s.state.ReadChanges(ctx, &workerv1.ReadChangesRequest{
			Lease: s.lease, Cursor: c.Cursor, RepairCursor: c.RepairCursor,
		})
		if err != nil {
			return now, false, err
		}
		s.settings = response.GetSettings()
		for _, change := range response.GetChanges() {
			c.Digest.Observe(s.rules(), change)
		}
		for _, repair := range response.GetRepairs() {
			c.Digest.Repair(s.rules(), repair)
		}
		selection := fmt.Sprintf("%q %q", s.settings.GetKinds(), s.settings.GetLabels())
		c.Stale = c.Stale || response.GetExpired() || c.Selection != "" && c.Selection != selection
		s.moved = s.moved || c.Cursor != response.GetCursor() || c.RepairCursor != response.GetRepairCursor()
		c.Cursor, c.RepairCursor, c.Selection = response.GetCursor(), response.GetRepairCursor(), selection
		now, caughtUp = response.GetTime().AsTime(), !response.GetMore()
	}
	return now, caughtUp, nil
}

// compare brings the digest up to date without the change log.
func (s *sender) compare(ctx context.Context) error {
	c := s.checkpoint
	c.Stale, c.Digest.Overflowed = true, false
	observe := func(state *workerv1.ResourceState) { c.Digest.Observe(s.rules(), state) }
	for uids := range slices.Chunk(slices.Collect(maps.Keys(c.Digest.Entries)), limits.PageSize) {
		response, err := s.state.ReadStates(ctx, &workerv1.ReadStatesRequest{Lease: s.lease, Uids: uids})
		if err != nil {
			return err
		}
		for _, state := range response.GetStates() {
			observe(state)
		}
	}
	if err := s.eachFailing(ctx, "", observe); err != nil {
		return err
	}
	c.Stale, s.moved = false, true
	return nil
}

func (s *sender) eachFailing(ctx context.Context, unchangedSince string, visit func(*workerv1.ResourceState)) error {
	for token := ""; ; {
		response, err := s.state.ReadStates(ctx, &workerv1.ReadStatesRequest{
			Lease: s.lease, PageToken: token, UnchangedSince: unchangedSince,
		})
		for _, state := range response.GetStates() {
			visit(state)
		}
		if token = response.GetNextPageToken(); token == "" {
			return err
		}
	}
}

// save stores the checkpoint if it must, or if it has changed and the last save was a while ago.
func (s *sender) save(ctx context.Context) error {
	if !s.mustSave && (!s.moved || time.Since(s.saved) < saveInterval) {
		return nil
	}
	encoded, err := json.Marshal(s.checkpoint)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = s.state.SaveCheckpoint(ctx, &workerv1.SaveCheckpointRequest{Lease: s.lease, Checkpoint: encoded})
	if err == nil {
		s.mustSave, s.moved, s.saved = false, false, time.Now()
	}
	return err
}
