package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/model/oracle"
)

// call returns Setpoint's answer to a request, which may take several attempts.
func call[Request, Response any](
	ctx context.Context, r *Run, method func(context.Context, Request) (Response, error), request Request,
) (response Response, err error) {
	attempt := func(ctx context.Context) (err error) {
		response, err = method(ctx, request)
		return err
	}
	if r.Retry == nil {
		err = attempt(ctx)
	} else {
		err = r.Retry(ctx, attempt)
	}
	return response, err
}

// send calls do, which makes a request and, if that is accepted, updates the documents and q. It then tells the
// oracle. A refusal is an error unless it is listed in expected.
func (r *Run) send(what string, q *oracle.Request, do func() error, expected ...error) error {
	if err := r.readJournal(); err != nil {
		return err
	}
	if q.DeleteData {
		what += " --delete-data"
	}
	if q.MaxDeletes > 0 {
		what += fmt.Sprint(" --max-deletes ", q.MaxDeletes)
	}
	switch err := do(); {
	case err == nil:
		r.Log("%s", what)
		q.End = time.Now()
		q.After = r.declared()
		r.oracle.Accept(*q)
		return nil
	case errors.Is(err, client.ErrProtected) && q.DeleteData:
		return fmt.Errorf("%w: %s was refused: %w", oracle.ErrNotDone, what, err)
	case slices.ContainsFunc(expected, func(refusal error) bool { return errors.Is(err, refusal) }):
		r.Log("  refused: %s: %v", what, err)
		return nil
	default:
		return fmt.Errorf("%s: %w", what, err)
	}
}

func refTo(resource *apiv1.Resource) *apiv1.ResourceRef {
	group, _, _ := strings.Cut(resource.GetApiVersion(), "/")
	meta := resource.GetMetadata()
	return &apiv1.ResourceRef{Kind: resource.GetKind() + "." + group, Namespace: meta.GetNamespace(), Name: meta.GetName()}
}
