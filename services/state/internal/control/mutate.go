package control

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const maxRequestIDBytes = 128

type mutation interface {
	proto.Message
	GetRequestId() string
}

// mutate runs a write at most once for its request id. A repeat of a committed write gets the first response.
func mutate[R proto.Message](
	ctx context.Context, s *Service, c Caller, request mutation, op store.Op, run func(*store.Tx) (R, error),
) (R, error) {
	return mutatePart(ctx, s, c, request, "", op, run)
}

// mutatePart is mutate for one commit of a request that may have several. The name in part is added to the request id,
// so that each commit runs at most once. After the commit, it finishes the fan-outs that the write has started.
func mutatePart[R proto.Message](
	ctx context.Context, s *Service, c Caller, request mutation, part string, op store.Op, run func(*store.Tx) (R, error),
) (R, error) {
	var response R
	var fanOuts []work.ID
	var changedAccess bool
	id := request.GetRequestId()
	if len(id) > maxRequestIDBytes || strings.ContainsFunc(id, unicode.IsControl) {
		return response, fault.New(fault.Invalid, "request_id must be at most %d bytes of plain text", maxRequestIDBytes)
	}
	op.Bytes = proto.Size(request)
	once := func(tx *store.Tx) (err error) {
		response, err = run(tx)
		return err
	}
	op.Run = func(tx *store.Tx) error {
		err := once(tx)
		changedAccess = tx.Changed(identity.AdminKinds())
		fanOuts = tx.StartedFanOuts()
		if c.Retry {
			fanOuts = append(fanOuts, tx.FanOuts()...) // The earlier attempt may have started any of them.
		}
		return err
	}
	var refusal error
	if id != "" && !op.DryRun {
		digest, err := s.Pipeline.Keys.Digest(request)
		if err != nil {
			return response, err
		}
		// Ids are scoped to the caller, so that no one can use up another's id or get another's response.
		id = c.Name + part + " " + id
		a := attempt{id: id, givenID: request.GetRequestId(), digest: digest, retry: c.Retry}
		op.Needs.Requests = []string{id}
		once = func(tx *store.Tx) (err error) {
			response, refusal, err = runOnce(tx, a, run)
			return err
		}
	}
	var answered func()
	op.Bulk, answered = s.traffic.count(c.Connection, max(1, len(op.Needs.Keys)))
	defer answered()
	if err := s.Store.Do(ctx, c.withActor(op)); err != nil || refusal != nil || op.DryRun {
		return response, cmp.Or(err, refusal)
	}
	for _, id := range fanOuts {
		s.finishFanOut(ctx, id)
	}
	if changedAccess {
		identity.AwaitReplicas(ctx)
	}
	return response, s.restoreLogged(ctx, response)
}

// finishFanOut runs the slices of a fan-out, so that a change has reached all its users by the time that its request
// returns. If that fails or the caller gives up, the workers' claims finish it.
func (s *Service) finishFanOut(ctx context.Context, id work.ID) {
	// covered is the fan-out's latest wake-up when this call first reads it. The call returns once a round has covered
	// that wake-up, and leaves any later rounds to others.
	var covered int64
	for done := false; !done; {
		op := store.Op{Needs: store.Needs{Work: []work.ID{id}}, Bulk: true, Run: func(tx *store.Tx) error {
			item, running := tx.Work(id)
			covered = cmp.Or(covered, item.Woken)
			if done = !running || item.Served >= covered; done {
				return nil
			}
			return s.Pipeline.Begin(tx, identity.Principal{}).ContinueFanOut(item)
		}}
		if s.Store.Do(ctx, op) != nil {
			return
		}
	}
}

// refuse answers a request that has failed a check made before the store was locked. An earlier attempt may have passed
// that check, if the kinds have changed since, so it first looks for that attempt's response.
func refuse[R proto.Message](
	ctx context.Context, s *Service, c Caller, request mutation, refusal error,
) (response R, err error) {
	dryRun, _ := request.(interface{ GetValidateOnly() bool })
	if request.GetRequestId() == "" || asRefusal(refusal) == nil || dryRun != nil && dryRun.GetValidateOnly() {
		return response, refusal
	}
	return mutate(ctx, s, c, request, store.Op{}, func(*store.Tx) (R, error) { return response, refusal })
}

// asRefusal returns err if it is a final refusal. It returns nil for an error after which the client retries.
func asRefusal(err error) *fault.Error {
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Reason != fault.Unavailable && f.Reason != fault.Overloaded {
		return f
	}
	return nil
}

// attempt is one try of a request, which a client may send several times.
type attempt struct {
	id, givenID string
	digest      []byte
	retry       bool
}

// runOnce runs a write unless its request id has a stored response, and stores the response if the write changed
// anything.
//
// For a retry it stores any response, even a refusal. The earlier attempt may still be in the network, and must not
// take effect after the client was told that nothing did. Such a refusal is returned separately from err, because an
// error would roll back the stored response.
func runOnce[R proto.Message](
	tx *store.Tx, a attempt, run func(*store.Tx) (R, error),
) (response R, refusal, err error) {
	if earlier := tx.Request(a.id); earlier != nil {
		switch {
		case !seal.SameDigest(earlier.Digest, a.digest):
			return response, nil, fault.New(fault.Invalid,
				"request_id %q was used for another request; give each its own", a.givenID)
		case earlier.Refused:
			return response, fault.Decode(earlier.Response), nil
		}
		response, _ = response.ProtoReflect().New().Interface().(R)
		return response, nil, proto.Unmarshal(earlier.Response, response)
	}
	err = tx.Try(func() (err error) {
		response, err = run(tx)
		return err
	})
	remembered := &store.Request{Digest: a.digest}
	switch answer := asRefusal(err); {
	case err == nil && (a.retry || tx.Wrote()):
		remembered.Response, err = encodeResponse(tx, response)
	case a.retry && answer != nil:
		refusal = err
		remembered.Refused = true
		remembered.Response, err = answer.Encode()
	default:
		return response, nil, err
	}
	tx.PutRequest(a.id, remembered)
	return response, refusal, err
}
