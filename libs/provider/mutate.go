package provider

import (
	"context"
	"errors"

	"github.com/setpoint/setpoint/internal/platform/failpoint"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// mutate runs one mutation to completion. Its deadline is that of ctx.
func (k *compiledKind[C, Spec, Observed]) mutate(
	ctx context.Context, c *call, wire *providerv1.Mutation,
) *providerv1.Operation {
	ctx, it := c.begin(ctx, wire.GetResource())
	defer it.span.End()

	m := &Mutation[Spec]{Incarnation: wire.GetIncarnation(), rotated: wire.GetRotated()}
	for _, d := range wire.GetDifferences() {
		m.Differences = append(m.Differences, differenceOf(d))
	}
	var done Done
	err := beforeWrite(recovering(func() error { return decodeResource(it, k.spec, &k.Traits, &m.Resource) }))
	if err == nil {
		err = c.clients.write(ctx, c.scope.GetConfig(), wire.GetTarget(), func(conn *connection) (err error) {
			betweenFailpoints(func() { done, err = k.write(ctx, c.verb, clientOf[C](conn), m) })
			return err
		})
	}
	if err != nil {
		return &providerv1.Operation{State: &providerv1.Operation_Error{Error: it.fail(ctx, err)}}
	}
	return &providerv1.Operation{State: &providerv1.Operation_Done{Done: &providerv1.Done{
		ExternalName: validText(done.ExternalName), Incarnation: validText(done.Incarnation), PrivateState: done.PrivateState,
	}}}
}

// betweenFailpoints is a separate function because, in generic code, the compiler would leave the names of the
// failpoints in a normal binary.
//
//go:noinline
func betweenFailpoints(write func()) {
	failpoint.Hit("provider/before-write")
	write()
	failpoint.Hit("provider/after-write")
}

func (k *compiledKind[C, Spec, Observed]) write(
	ctx context.Context, v verb, client C, m *Mutation[Spec],
) (Done, error) {
	switch v {
	case verbCreate:
		done, err := k.Create(ctx, client, m)
		if err == nil && done.ExternalName == "" && m.ExternalName == "" {
			// If this were reported as a success, the external resource would look absent and be created again.
			err = OutcomeUnknown(errors.New("the provider created the external resource and did not say which id it got"))
		}
		return done, err
	case verbUpdate:
		if err := k.checkLosses(ctx, client, m); err != nil {
			return Done{}, err
		}
		return k.Update(ctx, client, m)
	default:
		return Done{}, k.Delete(ctx, client, m)
	}
}
