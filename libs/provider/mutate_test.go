package provider_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
)

func TestOnlyAClassifiedErrorIsARefusal(t *testing.T) {
	boom := errors.New("boom")
	for name, c := range map[string]struct {
		err  error
		want pb.ErrorClass
	}{
		"unmarked":                     {boom, unknown},
		"retry":                        {provider.Retry(boom), retry},
		"retry after":                  {provider.RetryAfter(boom, time.Minute), retry},
		"terminal, wrapped":            {fmt.Errorf("create: %w", provider.Terminal(boom)), terminal},
		"the outer mark wins":          {provider.OutcomeUnknown(provider.Retry(boom)), unknown},
		"joined with an unmarked one":  {errors.Join(provider.Retry(boom), boom), unknown},
		"a panic, even with a refusal": {nil, unknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				r.write = func(context.Context, *gadgetClient, *mutation) (provider.Done, error) {
					if c.err == nil {
						panic(provider.Retry(boom))
					}
					return provider.Done{}, c.err
				}
				got := r.start().create(mutationOf(resource("a")))[0].GetError()
				expectError(t, got, c.want, "boom")
				if (got.GetRetryAfter().AsDuration() == time.Minute) != (name == "retry after") {
					t.Errorf("got %v", got)
				}
			})
		})
	}
}

func TestWhatFailsBeforeTheWriteIsADefiniteRefusal(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*rig, *pb.Mutation)
		class pb.ErrorClass
		words string
	}{
		"no connection": {func(r *rig, _ *pb.Mutation) {
			r.connect = func(gadgetConfig) (string, error) { return "", provider.OutcomeUnknown(errors.New("no route")) }
		}, retry, "no route"},
		"a panic in Connect": {func(r *rig, _ *pb.Mutation) {
			r.connect = func(gadgetConfig) (string, error) { panic("oops") }
		}, retry, "oops"},
		"a connection that comes too late": {func(r *rig, m *pb.Mutation) {
			m.Deadline = timestamppb.New(time.Now().Add(100 * time.Millisecond))
			r.connect = func(gadgetConfig) (string, error) { time.Sleep(time.Second); return "north", nil }
		}, retry, "deadline"},
		"a past deadline": {func(_ *rig, m *pb.Mutation) { m.Deadline = timestamppb.Now() }, retry, "deadline"},
		"another target":  {func(_ *rig, m *pb.Mutation) { m.Target = "south" }, retry, `"south" was observed`},
		"no target":       {func(_ *rig, m *pb.Mutation) { m.Target = "" }, terminal, "target"},
		"no operation id": {func(_ *rig, m *pb.Mutation) { m.OperationId = "" }, terminal, "operation id"},
		"no resource":     {func(_ *rig, m *pb.Mutation) { m.Resource = nil }, terminal, "UID"},
		"no name":         {func(_ *rig, m *pb.Mutation) { m.Resource.ExternalName = "" }, terminal, "external name"},
		"too long a name": {func(r *rig, _ *pb.Mutation) {
			r.kind.Traits.MaxExternalNameBytes = 2
		}, terminal, "keeps only 2"},
		"an unknown field": {func(_ *rig, m *pb.Mutation) { m.Resource.ForProvider = `{"Size":1}` },
			terminal, "did you mean size?"},
		"an unknown kind":   {func(r *rig, _ *pb.Mutation) { r.scope.Kind = "Other" }, retry, "does not serve"},
		"a faulty config":   {func(r *rig, _ *pb.Mutation) { r.scope.Config = `{"region":1}` }, terminal, "region"},
		"a nameless target": {func(r *rig, _ *pb.Mutation) { r.scope.Config = `{"region":""}` }, retry, "which target"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				m := mutationOf(resource("abc"))
				c.spoil(r, m)
				expectError(t, r.start().create(m)[0].GetError(), c.class, c.words)
				time.Sleep(time.Minute)
				r.expectCount("write", 0)
			})
		})
	}
}

func TestALongMutationRunsOnceAndAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.write = takes(10 * time.Second)
		first := mutationOf(resource("a"))
		second := mutationOf(resource("a"))
		began := time.Now()
		if op := r.start().create(first)[0]; op.GetRunning() == nil || time.Since(began) != time.Second {
			t.Fatalf("got %v after %s", op, time.Since(began))
		}
		if repeat := r.create(first)[0]; repeat.GetRunning() == nil || r.operation(first).GetRunning() == nil {
			t.Errorf("a repeat got %v", repeat)
		}
		expectError(t, r.create(second)[0].GetError(), retry, "still running")

		time.Sleep(10 * time.Second)
		if r.operation(first).GetDone().GetIncarnation() != "7" || r.create(first)[0].GetDone() == nil {
			t.Errorf("in the end: %v", r.operation(first))
		}
		// A refused id stays refused, and a used id cannot be reused for another resource.
		expectError(t, r.create(second)[0].GetError(), retry, "still running")
		first.Resource = resource("b")
		expectError(t, r.create(first)[0].GetError(), terminal, "another mutation")
		r.expectCount("write", 1)
	})
}

func TestAMutationOutlivesItsCallButNotItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.write = takes(40 * time.Second)
		patient := mutationOf(resource("a"))
		expiring := mutationOf(resource("b"))
		expiring.Deadline = nil // The kind's timeout, 30 s.
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := must(r.start().client.Create(ctx, &pb.CreateRequest{
			Scope: r.scope, Mutations: []*pb.Mutation{patient, expiring},
		})).Recv(); err == nil {
			t.Fatal("the call was answered")
		}
		time.Sleep(time.Minute)
		if op := r.operation(patient); op.GetDone() == nil {
			t.Error(op)
		}
		expectError(t, r.operation(expiring).GetError(), unknown, "deadline")
	})
}

func TestAForgottenOperationIsUnknownAndNeverWritesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).start()
		m := mutationOf(resource("a"))
		r.create(m)
		time.Sleep(10 * time.Minute)
		if r.operation(m).GetDone() == nil {
			t.Error("it was forgotten too soon")
		}
		time.Sleep(2 * time.Minute)
		if op := r.operation(m); op != nil {
			t.Errorf("it is still known as %v", op)
		}
		expectError(t, r.create(m)[0].GetError(), unknown, "cannot say")
		r.expectCount("write", 1)
	})
}

func TestASlowMutationDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.write = func(ctx context.Context, c *gadgetClient, m *mutation) (provider.Done, error) {
			return takes(time.Duration(len(m.Name)-1)*time.Hour)(ctx, c, m)
		}
		began := time.Now()
		stream := must(r.start().client.Delete(t.Context(), &pb.DeleteRequest{
			Scope: r.scope, Mutations: []*pb.Mutation{mutationOf(resource("slow")), mutationOf(resource("a"))},
		}))
		if got := must(stream.Recv()).GetResults(); len(got) != 1 || got[0].GetIndex() != 1 ||
			got[0].GetOperation().GetDone() == nil || time.Since(began) > 0 {
			t.Errorf("first came %v", got)
		}
		if got := must(stream.Recv()).GetResults(); len(got) != 1 || got[0].GetIndex() != 0 ||
			got[0].GetOperation().GetRunning() == nil {
			t.Errorf("then came %v", got)
		}
	})
}

func TestACreateThatNamesNoIDIsNotASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.kind.Traits.FoundBy = provider.FoundByNothing
		expectError(t, r.start().create(mutationOf(resource("")))[0].GetError(), unknown, "which id")
	})
}

func TestAStopLetsMutationsFinishAndKeepsTheirResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		m := mutationOf(resource("a"))
		r.write = takes(15 * time.Second)
		r.start().create(m)
		r.stop()
		synctest.Wait()
		expectError(t, r.create(mutationOf(resource("b")))[0].GetError(), retry, "stopping")

		time.Sleep(15 * time.Second)
		if op := r.operation(m); op.GetDone() == nil {
			t.Error(op)
		}
		<-r.stopped
		r.expectCount("write", 1)
		r.expectCount("close", 1)
	})
}

func TestAStopDoesNotWaitForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.write = takes(time.Hour)
		r.start().create(mutationOf(resource("a")))
		began := time.Now()
		r.stop()
		<-r.stopped
		if time.Since(began) > 21*time.Second {
			t.Errorf("it took %s", time.Since(began))
		}
	})
}
