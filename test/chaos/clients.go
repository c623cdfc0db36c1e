package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc/metadata"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/chaos/internal/judge"
)

// history is every request of a run.
type history struct {
	mu  sync.Mutex
	ops []judge.Op
}

func (h *history) all() []judge.Op {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ops[:len(h.ops):len(h.ops)]
}

// user makes one request at a time, and records each.
type user struct {
	*client.Client
	number  int
	history *history
	// timeout is how long one attempt may take.
	timeout time.Duration
	written int
}

func ref(key string) *apiv1.ResourceRef {
	kind, name, _ := strings.Cut(key, "/")
	return &apiv1.ResourceRef{Kind: kind, Name: name}
}

func seen(r *apiv1.Resource) judge.Seen {
	var spec struct {
		ForProvider struct{ Data struct{ Value string } }
	}
	_ = json.Unmarshal([]byte(r.GetSpec()), &spec) // What cannot be read has no value, which the judge notices.
	meta := r.GetMetadata()
	return judge.Seen{
		UID: meta.GetUid(), Generation: meta.GetGeneration(), Value: spec.ForProvider.Data.Value,
		Deleting: meta.GetDeletionTimestamp() != nil,
	}
}

func (u *user) newValue() string {
	u.written++
	return fmt.Sprintf("%d.%d", u.number, u.written)
}

// retry repeats a call until it works or is refused, so that no outcome is unknown.
func (u *user) retry(ctx context.Context, send func(context.Context) error) error {
	for header := ctx; ; header = metadata.AppendToOutgoingContext(ctx, "setpoint-retry", "true") {
		attempt, cancel := context.WithTimeout(header, u.timeout)
		err := send(attempt)
		cancel()
		if err == nil || ctx.Err() != nil || refusalOf(err) != "" {
			return err
		}
	}
}

// refusalOf returns the reason of an error that is a final answer, and otherwise nothing.
func refusalOf(err error) string {
	refusal, refused := errors.AsType[*client.Error](err)
	if !refused || refusal.Reason == 0 || errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOverloaded) {
		return ""
	}
	return strings.TrimPrefix(refusal.Reason.String(), "ERROR_REASON_")
}

// do makes a request under one id, and records its answer.
func (u *user) do(
	ctx context.Context, op judge.Op, send func(ctx context.Context, id string) (*apiv1.Result, error),
) (judge.Op, error) {
	op.Client = u.number
	op.Began = time.Now()
	var result *apiv1.Result
	id := uuid.NewString()
	err := u.retry(ctx, func(ctx context.Context) (err error) {
		op.Attempts++
		result, err = send(ctx, id)
		return err
	})
	switch {
	case ctx.Err() != nil:
		return op, judge.Broken(judge.Converges, "the %s of %s was never answered: %v", op.Verb, op.Key, err)
	case err == nil:
		op.Result = seen(result.GetResource())
		op.Version = result.GetResource().GetMetadata().GetResourceVersion()
		op.Gone = result.GetOutcome() == apiv1.Outcome_OUTCOME_DELETED
	default:
		op.Refusal = refusalOf(err)
	}
	op.End = time.Now()
	u.history.mu.Lock()
	defer u.history.mu.Unlock()
	u.history.ops = append(u.history.ops, op)
	return op, nil
}

// apply writes a new value, along with the fields of forProvider in more. If after is the result of a get, the apply
// is a compare-and-swap.
func (u *user) apply(ctx context.Context, key, more string, after *judge.Op) (judge.Op, error) {
	op := judge.Op{Verb: judge.Apply, Key: key, Value: u.newValue()}
	at := ref(key)
	r := &apiv1.Resource{
		ApiVersion: "sim.setpoint.dev/v1", Kind: strings.ToUpper(at.GetKind()[:1]) + at.GetKind()[1:],
		Metadata: &apiv1.Metadata{Name: at.GetName()},
		Spec:     fmt.Sprintf(`{"forProvider":{"data":{"value":%q}%s}}`, op.Value, more),
	}
	if after != nil {
		op.Verb = judge.Swap
		op.Read = after.Result
		r.Metadata.ResourceVersion = after.Version
	}
	return u.do(ctx, op, func(ctx context.Context, id string) (*apiv1.Result, error) {
		response, err := u.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{r}, RequestId: id})
		return first(response.GetResults()), err
	})
}

func (u *user) patch(ctx context.Context, key string) (judge.Op, error) {
	op := judge.Op{Verb: judge.Patch, Key: key, Value: u.newValue()}
	return u.do(ctx, op, func(ctx context.Context, id string) (*apiv1.Result, error) {
		response, err := u.Patch(ctx, &apiv1.PatchRequest{
			Ref: ref(key), Patch: fmt.Sprintf(`{"spec":{"forProvider":{"data":{"value":%q}}}}`, op.Value), RequestId: id,
		})
		return response.GetResult(), err
	})
}

func (u *user) delete(ctx context.Context, key string) (judge.Op, error) {
	return u.do(ctx, judge.Op{Verb: judge.Delete, Key: key}, func(ctx context.Context, id string) (*apiv1.Result, error) {
		response, err := u.Delete(ctx, &apiv1.DeleteRequest{Resources: []*apiv1.Deletion{{Ref: ref(key)}}, RequestId: id})
		return first(response.GetResults()), err
	})
}

func (u *user) get(ctx context.Context, key string) (judge.Op, error) {
	return u.do(ctx, judge.Op{Verb: judge.Get, Key: key}, func(ctx context.Context, _ string) (*apiv1.Result, error) {
		response, err := u.Get(ctx, &apiv1.GetRequest{Ref: ref(key)})
		return &apiv1.Result{Resource: response.GetResource()}, err
	})
}

func first(results []*apiv1.Result) *apiv1.Result {
	if len(results) == 0 {
		return nil
	}
	return results[0]
}
