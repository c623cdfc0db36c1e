package control

import (
	"context"
	"errors"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const maxRequestIDBytes = 128

type mutation interface {
	proto.Message
	GetRequestId() string
}

// mutate runs a write at most once for its request id: a repeat of a write that
// was committed gets the first answer.
func mutate[R proto.Message](ctx context.Context, s *Service, c Caller, request mutation, op store.Op, run func(*store.Tx) (R, error)) (R, error) {
	var response R
	id := request.GetRequestId()
	if len(id) > maxRequestIDBytes || strings.ContainsFunc(id, unicode.IsControl) {
		return response, fault.New(fault.Invalid, "request_id must be at most %d bytes of plain text", maxRequestIDBytes)
	}
	op.Bytes = proto.Size(request)
	op.Run = func(tx *store.Tx) (err error) {
		response, err = run(tx)
		return err
	}
	var refusal error
	if id != "" && !op.DryRun {
		digest, err := s.Pipeline.Keys.Digest(request)
		if err != nil {
			return response, err
		}
		// No caller can take another's id, or be given another's answer.
		id = c.Name + " " + id
		a := attempt{id: id, given: request.GetRequestId(), digest: digest, retry: c.Retry}
		op.Needs.Requests = []string{id}
		op.Run = func(tx *store.Tx) (err error) {
			response, refusal, err = runOnce(tx, a, run)
			return err
		}
	}
	var answered func()
	op.Bulk, answered = s.traffic.count(c.Connection, max(1, len(op.Needs.Keys)))
	defer answered()
	if err := s.Store.Do(ctx, c.withActor(op)); err != nil {
		return response, err
	}
	return response, refusal
}

// refuse answers a request that has failed a check made without the lock. An earlier
// attempt may have passed it, under kinds that have changed since, so the store is asked.
func refuse[R proto.Message](ctx context.Context, s *Service, c Caller, request mutation, refusal error) (response R, err error) {
	dryRun, _ := request.(interface{ GetValidateOnly() bool })
	if request.GetRequestId() == "" || asRefusal(refusal) == nil || dryRun != nil && dryRun.GetValidateOnly() {
		return response, refusal
	}
	return mutate(ctx, s, c, request, store.Op{}, func(*store.Tx) (R, error) { return response, refusal })
}

// asRefusal returns err if it is an answer, and nil if it is a reason to ask again.
func asRefusal(err error) *fault.Error {
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Reason != fault.Unavailable && f.Reason != fault.Overloaded {
		return f
	}
	return nil
}

// attempt is one sending of a request.
type attempt struct {
	id, given string
	digest    []byte
	retry     bool
}

// runOnce remembers the answer to a request that wrote. It remembers any answer to a
// retry: the earlier attempt may still be in the network, and must not take effect
// after its caller has heard that nothing did. Such a refusal is returned apart, since
// an error would undo the remembering.
func runOnce[R proto.Message](tx *store.Tx, a attempt, run func(*store.Tx) (R, error)) (response R, refusal, err error) {
	if earlier := tx.Request(a.id); earlier != nil {
		switch {
		case !seal.SameDigest(earlier.Digest, a.digest):
			return response, nil, fault.New(fault.Invalid, "request_id %q was used for another request; give each its own", a.given)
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
		remembered.Response, err = proto.Marshal(response)
	case a.retry && answer != nil:
		refusal, remembered.Refused = err, true
		remembered.Response, err = answer.Encode()
	default:
		return response, nil, err
	}
	tx.PutRequest(a.id, remembered)
	return response, refusal, err
}
