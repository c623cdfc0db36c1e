package reconcile_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/test/e2e"
)

type safeSpec struct {
	Values map[string]provider.Secret `json:"values"`
}

// safe is a fake external system that takes a map of secrets, and never shows it.
type safe struct {
	mu            sync.Mutex
	stamp, values string
}

func (s *safe) contents() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values
}

// kind has the name of the core kind, which a reference to keys must still mean.
func (s *safe) kind() provider.AnyKind[e2e.Region] {
	store := func(_ context.Context, _ e2e.Region, m *provider.Mutation[safeSpec]) (provider.Done, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		values := map[string]string{}
		for name, value := range m.Spec.Values {
			values[name] = value.Reveal()
		}
		if s.stamp == "" || m.Changed("values") {
			s.stamp, s.values = m.UID, fmt.Sprint(values)
		}
		return provider.Done{}, nil
	}
	type observation = provider.Observation[struct{}]
	return provider.Kind[e2e.Region, safeSpec, struct{}]{
		APIVersion: "safe.example.com/v1", Name: "Secret", Traits: provider.Traits{FoundBy: provider.FoundByName},
		Observe: func(context.Context, e2e.Region, *provider.Resource[safeSpec]) (observation, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return observation{Exists: s.stamp != "", Stamp: s.stamp}, nil
		},
		Create: store, Update: store,
		Delete: func(context.Context, e2e.Region, *provider.Mutation[safeSpec]) error { return nil },
	}
}

func TestAllKeysOfASecretReachAProvider(t *testing.T) {
	t.Parallel()
	sp, target := e2e.Start(t), &safe{}
	served, err := provider.New(provider.Definition[e2e.CloudSettings, e2e.Region]{
		ConfigOptional: true, Kinds: []provider.AnyKind[e2e.Region]{target.kind()},
		Connect: func(context.Context, e2e.CloudSettings) (e2e.Region, error) { return "safe", nil },
	})
	sp.Must(err)
	sp.ServeProvider("safe", served)
	const copied = `
---
{apiVersion: safe.example.com/v1, kind: Secret, metadata: {name: copy},
  spec: {forProvider: {values: {$from: secret/login}}}}`
	login := func(values string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {" + values + "}}"
	}
	for _, step := range []struct{ values, want string }{
		{"a: sesame1", "map[a:sesame1]"},
		{"a: sesame2", "map[a:sesame2]"},
		{"a: sesame2, b: sesame3", "map[a:sesame2 b:sesame3]"},
		{"b: sesame3", "map[b:sesame3]"},
	} {
		plan := sp.RunWithInput(login(step.values)+copied, "plan", "-f", "-")
		sp.Mentions(plan, "values")
		sp.Lacks("the plan", plan, "sesame")
		sp.Apply(login(step.values)+copied, "--wait")
		sp.Equal("the values in the target", target.contents(), step.want)
	}
	sp.Lacks("its description", sp.Run("describe", "secret.safe/copy"), "sesame")
}
