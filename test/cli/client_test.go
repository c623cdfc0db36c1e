package cli_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// user is a client of the shared server, with a namespace of its own.
type user struct {
	*client.Client
	t         *testing.T
	namespace string
}

func newUser(t *testing.T) (context.Context, user) {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx, user{connect(t, shared.dev.server, shared.dev.token), t, unique()}
}

func connect(t *testing.T, address, token string, options ...client.Option) *client.Client {
	t.Helper()
	c, err := client.New(address, token, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func (u user) secret(name string) *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: "v1", Kind: "Secret", Metadata: &apiv1.Metadata{Name: name, Namespace: u.namespace},
		StringData: map[string]string{"k": "v"},
	}
}

func (u user) widget(name, forProvider string) *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: "sim.setpoint.dev/v1", Kind: "Widget", Spec: `{"forProvider":` + forProvider + `}`,
		Metadata: &apiv1.Metadata{Name: u.namespace + "-" + name, Namespace: u.namespace},
	}
}

func (u user) apply(ctx context.Context, resources ...*apiv1.Resource) []*apiv1.Resource {
	u.t.Helper()
	response, err := u.Apply(ctx, &apiv1.ApplyRequest{Resources: resources})
	if err != nil {
		u.t.Fatal(err)
	}
	var applied []*apiv1.Resource
	for _, result := range response.GetResults() {
		applied = append(applied, result.GetResource())
	}
	return applied
}

func refOf(r *apiv1.Resource) *apiv1.ResourceRef {
	return &apiv1.ResourceRef{
		Kind: r.GetKind(), Namespace: r.GetMetadata().GetNamespace(), Name: r.GetMetadata().GetName(),
	}
}

func (u user) delete(ctx context.Context, resources ...*apiv1.Resource) {
	u.t.Helper()
	request := &apiv1.DeleteRequest{}
	for _, r := range resources {
		request.Resources = append(request.Resources, &apiv1.Deletion{Ref: refOf(r)})
	}
	if _, err := u.Delete(ctx, request); err != nil {
		u.t.Fatal(err)
	}
}

func TestARetryAfterALostReplyGetsTheFirstAnswer(t *testing.T) {
	ctx, u := newUser(t)
	network := newLink(t)
	remote := connect(t, network.address, shared.dev.token)
	if _, err := remote.ListKinds(ctx, &apiv1.ListKindsRequest{}); err != nil {
		t.Fatal(err)
	}
	network.deaf.Store(true)
	go func() {
		eventually(func() bool {
			_, err := u.Get(ctx, &apiv1.GetRequest{Ref: refOf(u.secret("a"))})
			return !errors.Is(err, client.ErrNotFound)
		})
		network.cut()
		network.mend()
	}()
	request := &apiv1.ApplyRequest{Resources: []*apiv1.Resource{u.secret("a")}}
	for _, want := range []apiv1.Outcome{apiv1.Outcome_OUTCOME_CREATED, apiv1.Outcome_OUTCOME_UNCHANGED} {
		// The second round shows that the id belongs to the call, not to the request.
		if response, err := remote.Apply(ctx, request); err != nil || response.GetResults()[0].GetOutcome() != want {
			t.Fatalf("got %v, %v; want %v", response, err, want)
		}
	}
}

func TestAServerThatIsNotThereFailsSoon(t *testing.T) {
	ctx, _ := newUser(t)
	network := newLink(t)
	network.cut()
	remote := connect(t, network.address, "token")
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	_, err := remote.ListKinds(ctx, &apiv1.ListKindsRequest{})
	failures := []error{err}
	for _, err := range remote.Watch(ctx, &apiv1.WatchRequest{}) {
		failures = append(failures, err)
	}
	for _, err := range failures {
		if ctx.Err() != nil || !errors.Is(err, client.ErrUnavailable) ||
			!strings.Contains(err.Error(), "cannot reach a server at "+network.address) {
			t.Errorf("got %v", err)
		}
	}
}

func TestErrorsGiveTheirReasonCodeAndFields(t *testing.T) {
	ctx, u := newUser(t)
	_, err := u.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{u.secret("a"), u.widget("a", `{"dat":{}}`)}})
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || len(refusal.Violations) != 1 || refusal.Violations[0].Field != "resources[1].spec.forProvider.dat" {
		t.Errorf("got %#v", err)
	}
	_, missing := u.Get(ctx, &apiv1.GetRequest{Ref: refOf(u.secret("a"))})
	_, stranger := connect(t, shared.dev.server, "wrong").ListKinds(ctx, &apiv1.ListKindsRequest{})
	stale := u.apply(ctx, u.secret("b"))[0]
	edited := u.secret("b")
	edited.StringData["k"] = "w"
	u.apply(ctx, edited)
	edited.StringData["k"], edited.Metadata.ResourceVersion = "x", stale.GetMetadata().GetResourceVersion()
	_, conflict := u.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{edited}})

	for _, c := range []struct {
		err, cause error
		code       codes.Code
	}{
		{err, client.ErrInvalid, codes.InvalidArgument},
		{missing, client.ErrNotFound, codes.NotFound},
		{stranger, client.ErrUnauthenticated, codes.Unauthenticated},
		{conflict, client.ErrConflict, codes.Aborted},
	} {
		if !errors.Is(c.err, c.cause) || errors.Is(c.err, client.ErrInUse) || status.Code(c.err) != c.code {
			t.Errorf("got %v; want %v", c.err, c.cause)
		}
	}
}

func TestAWatchResumesWithoutGapOrRepeat(t *testing.T) {
	ctx, u := newUser(t)
	network := newLink(t)
	watch := &apiv1.WatchRequest{Selector: &apiv1.Selector{Kind: "secret", Namespace: u.namespace}}
	var want, got []string
	for response, err := range connect(t, network.address, shared.dev.token).Watch(ctx, watch) {
		if err != nil {
			t.Fatal(err)
		}
		for _, change := range response.GetChanges() {
			got = append(got, change.GetResource().GetMetadata().GetName())
		}
		if len(got) >= 5 {
			break
		}
		if len(got) == len(want) {
			network.cut()
			want = append(want, fmt.Sprint("s", len(want)))
			u.apply(ctx, u.secret(want[len(want)-1]))
			network.mend()
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWaitNoticesAResourceThatWasMadeAgain(t *testing.T) {
	ctx, u := newUser(t)
	old := u.apply(ctx, u.secret("a"))
	u.delete(ctx, old...)
	if err := u.Wait(ctx, old, client.UntilDeleted()); err != nil {
		t.Fatal(err)
	}
	u.apply(ctx, u.secret("a"))
	if err := u.Wait(ctx, old, client.UntilDeleted()); err != nil {
		t.Errorf("wait for deletion: %v", err)
	}
	if err := u.Wait(ctx, old, client.UntilCondition("Ready", "True")); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("wait for Ready: %v", err)
	}
}

func TestWaitOutlastsAnOutageAndReturnsOnlyWhenTheEditIsLive(t *testing.T) {
	ctx, u := newUser(t)
	ready := client.UntilCondition("Ready", "True")
	if err := u.Wait(ctx, u.apply(ctx, u.widget("a", `{"data":{"v":"old"}}`)), ready); err != nil {
		t.Fatal(err)
	}
	edited := u.apply(ctx, u.widget("a", `{"data":{"v":"new"},"latency":"1s"}`))
	network := newLink(t)
	var last *apiv1.Resource
	err := connect(t, network.address, shared.dev.token).Wait(ctx, edited, func(given, now *apiv1.Resource) (bool, error) {
		network.cut()
		network.mend()
		last = now
		return ready(given, now)
	})
	if err != nil || !client.IsReady(last) || !strings.Contains(last.GetStatus(), `"v":"new"`) {
		t.Errorf("got %v with %v", err, last)
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	ctx, u := newUser(t)
	applied := u.apply(ctx, u.secret("a"))
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if err := u.Wait(ctx, applied, client.UntilDeleted()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestWaitAndPagesCopeWithTenThousand(t *testing.T) {
	ctx, u := newUser(t)
	secrets := make([]*apiv1.Resource, 10_000)
	for i := range secrets {
		secrets[i] = u.secret(fmt.Sprint("s", i))
	}
	applied, listed := u.apply(ctx, secrets...), 0
	for page, err := range u.Pages(ctx, &apiv1.Selector{Namespace: u.namespace, Kind: "secret"}) {
		if err != nil {
			t.Fatal(err)
		}
		listed += len(page.GetResources())
	}
	// They go only once all have been listed, so that the watch must deliver each deletion.
	present, gone := 0, 0
	err := u.Wait(ctx, applied, func(_, now *apiv1.Resource) (bool, error) {
		if now == nil {
			gone++
			return true, nil
		}
		if present++; present != len(applied) {
			return false, nil
		}
		request := &apiv1.DeleteRequest{}
		for _, r := range applied {
			request.Resources = append(request.Resources, &apiv1.Deletion{Ref: refOf(r)})
		}
		_, err := u.Delete(ctx, request)
		return false, err
	})
	if err != nil || listed != len(secrets) || gone != len(secrets) {
		t.Errorf("listed %d, saw %d go: %v", listed, gone, err)
	}
}
