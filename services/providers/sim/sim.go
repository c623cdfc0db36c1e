// Package sim is a provider of simulated external resources, for benchmarks and fault tests.
//
// Three kinds differ in how an external resource is found after a lost create. It is slow, stale or failing
// when its spec asks for that. Two more kinds hold data. With a journal, every write is in the file before
// it is answered, so the resources survive a kill of the process, and a test can check in the file what was
// done.
package sim

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

// defaultGrace is the grace period of the kinds whose ids the target chooses.
const defaultGrace = 6 * time.Second

// Options are the settings of New.
type Options struct {
	// Journal is the path of a file that gets one JSON line for each write. It may
	// be empty, for none. Only one provider may use a file at a time.
	Journal string
	// World, in place of a Journal, is the HOST:PORT of a simulated world that replicas share.
	World string
	// Timeout and Grace, unless zero, override those traits of every kind.
	Timeout, Grace time.Duration
}

type config struct {
	Target string `json:"target" default:"sim" minLength:"1" description:"The simulated target. Each has its own external resources."`
}

// New returns the provider, with the external resources that the journal records.
func New(options Options) (*provider.Provider, error) {
	var world simworld.Doer
	var err error
	switch {
	case options.World == "":
		world, err = simworld.Open(options.Journal, false)
	case options.Journal == "":
		world = simworld.Dial(options.World)
	default:
		err = errors.New("a shared world keeps its own journal; give one or the other")
	}
	if err != nil {
		return nil, err
	}
	failures := &failures{counts: map[string]failureCount{}}
	generatedIDGrace := cmp.Or(options.Grace, defaultGrace)
	return provider.New(provider.Definition[config, *client]{
		ConfigOptional: true,
		Connect: func(_ context.Context, c config) (*client, error) {
			return &client{world: world, target: c.Target, failures: failures}, nil
		},
		Kinds: []provider.AnyKind[*client]{
			kind{"", provider.FoundByName}.define("Widget",
				"A simulated resource that is found by its name.",
				options.Timeout, options.Grace),
			kind{"Gadget", provider.FoundByKey}.define("Gadget",
				"A simulated resource whose id is generated, and that is found by its idempotency key.",
				options.Timeout, generatedIDGrace),
			kind{"Gizmo", provider.FoundByNothing}.define("Gizmo",
				"A simulated resource whose id is generated, and that cannot be found without it.",
				options.Timeout, generatedIDGrace),
			silo{kind{"Silo", provider.FoundByName}}.define(
				"A simulated store of items, which a lower limit or a replacement destroys.",
				options.Timeout, options.Grace),
			silo{kind{"BlindSilo", provider.FoundByKey}}.define(
				"A Silo whose create cannot look first, and overwrites what has the resource's name.",
				options.Timeout, generatedIDGrace),
		},
	})
}

// client is one target's view of the world.
type client struct {
	*failures
	world  simworld.Doer
	target string
}

func (c *client) Target() string { return c.target }
func (*client) Close()           {}

// ask makes one call, and returns what it read or wrote.
func (c *client) ask(ctx context.Context, call simworld.Call) ([]simworld.Resource, error) {
	replies, err := c.world.Do(ctx, call)
	switch {
	case err != nil:
		return nil, err
	case replies[0].Refusal != "":
		return nil, refusalError(replies[0].Refusal)
	default:
		return replies[0].Resources, nil
	}
}
