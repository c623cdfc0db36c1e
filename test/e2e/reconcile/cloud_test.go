package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/test/e2e"
)

// cloud is a fake external system that generates the IDs of its machines, and cannot find one without its ID.
type cloud struct {
	mu       sync.Mutex
	machines map[string]bool
	made     int

	// The target "hung" answers nothing until thaw is closed.
	unblock chan struct{}
	gaveUp  atomic.Bool
}

type machineSpec struct {
	LoseAnswers *int `json:"loseAnswers" setpoint:"nodiff"`
	Cores       *int `json:"cores"`
}

type machineState struct {
	ID string `json:"id"`
	// Cores is always 2, whatever is asked for.
	Cores int `json:"cores"`
}

func cloudConfig(name string) string {
	return e2e.Manifest("cloud.example.com/v1", "ProviderConfig", name, "region: "+name)
}

func machine(name, spec string) string {
	return e2e.Manifest("cloud.example.com/v1", "Machine", name, spec)
}

func (c *cloud) ids() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.machines))
}

func (c *cloud) connect(ctx context.Context, settings e2e.CloudSettings) (e2e.Region, error) {
	if settings.Region == "hung" {
		select {
		case <-c.unblock:
		case <-ctx.Done():
			c.gaveUp.Store(true)
			return "", ctx.Err()
		}
	}
	return e2e.Region(settings.Region), nil
}

func (c *cloud) observe(
	_ context.Context, _ e2e.Region, r *provider.Resource[machineSpec],
) (provider.Observation[machineState], error) {
	return provider.Observation[machineState]{
		Exists: slices.Contains(c.ids(), r.ExternalName), AtProvider: machineState{r.ExternalName, 2},
	}, nil
}

func (c *cloud) create(_ context.Context, _ e2e.Region, m *provider.Mutation[machineSpec]) (provider.Done, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.made++
	id := fmt.Sprint("i-", c.made)
	c.machines[id] = true
	if m.Spec.LoseAnswers != nil && c.made <= *m.Spec.LoseAnswers {
		return provider.Done{}, errors.New("the connection was reset")
	}
	return provider.Done{ExternalName: id}, nil
}

func (c *cloud) delete(_ context.Context, _ e2e.Region, m *provider.Mutation[machineSpec]) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.machines, m.ExternalName)
	return nil
}

// startCloud serves a provider that is built on the SDK, as a third party's would be.
func startCloud(sp *e2e.Setpoint) *cloud {
	sp.T.Helper()
	c := &cloud{machines: map[string]bool{}, unblock: make(chan struct{})}
	p, err := provider.New(provider.Definition[e2e.CloudSettings, e2e.Region]{
		ConfigOptional: true, Connect: c.connect,
		Kinds: []provider.AnyKind[e2e.Region]{provider.Kind[e2e.Region, machineSpec, machineState]{
			APIVersion: "cloud.example.com/v1", Name: "Machine", Traits: provider.Traits{FoundBy: provider.FoundByNothing},
			Observe: c.observe, Create: c.create, Delete: c.delete,
			Update: func(context.Context, e2e.Region, *provider.Mutation[machineSpec]) (provider.Done, error) {
				return provider.Done{}, nil
			},
		}},
	})
	sp.Must(err)
	sp.ServeProvider("cloud", p)
	return c
}

func TestCreateWithUnknownOutcomeIsNeverRepeated(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	c := startCloud(sp)
	sp.Apply(machine("web", "forProvider: {loseAnswers: 1}"))
	sp.Mentions(sp.AwaitSynced("machine/web", "CreateOutcomeUnknown"), "setpoint resolve machine/web --external-name")
	sp.AwaitPolls(2)
	sp.RunFailing("", "reconcile", "machine/web")
	sp.Equal("the machines", strings.Join(c.ids(), " "), "i-1")

	sp.Run("resolve", "machine/web", "--external-name", "i-1")
	sp.Run("wait", "--for=condition=Ready", "machine/web")
	sp.Equal("the machines", strings.Join(c.ids(), " "), "i-1")

	// An ID that does not exist is a mistake. It must not be taken as a request for a new machine.
	sp.Apply(machine(e2e.WithExternalName("typo", "i-404"), "forProvider: {}"))
	sp.AwaitSynced("machine/typo", "Missing")
	sp.Run("resolve", "machine/typo", "--create")
	sp.Run("wait", "--for=condition=Ready", "machine/typo")
	sp.Equal("the external name",
		sp.Get("machine/typo").GetMetadata().GetAnnotations()["setpoint.dev/external-name"], "i-2")
	sp.Run("delete", "machine/typo")
	sp.Equal("the machines", strings.Join(c.ids(), " "), "i-1")
}

func TestGeneratedIDSurvivesTheLossOfItsWorker(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	c := startCloud(sp)
	sp.CrashAt("worker/after-create", func() { sp.Apply(machine("web", "forProvider: {}")) })
	sp.Run("wait", "--for=condition=Ready", "machine/web")
	sp.Equal("the machines", strings.Join(c.ids(), " "), "i-1")
	sp.Equal("the external name",
		sp.Get("machine/web").GetMetadata().GetAnnotations()["setpoint.dev/external-name"], "i-1")
}

func TestADifferenceThatNeverConvergesIsReported(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	startCloud(sp)
	sp.Apply(machine("web", "forProvider: {cores: 3}"))
	sp.Mentions(sp.AwaitSynced("machine/web", "NotConverging"), "cores: observed 2, desired 3")
	sp.RunFailing("", "wait", "--for=condition=Ready", "machine/web", "--timeout", "0")

	revision := sp.Revision()
	sp.RunFailing("", "reconcile", "machine/web")
	sp.Equal("the revision after another try", sp.Revision(), revision)
	sp.Equal("whether it backs off", e2e.Query(t, sp.DatabaseURL,
		"SELECT count(*) FROM work WHERE id = "+e2e.SQLLiteral(sp.Get("machine/web").GetMetadata().GetUid())), "1")
	sp.Apply(machine("web", "forProvider: {cores: 2}"), "--wait")
}
