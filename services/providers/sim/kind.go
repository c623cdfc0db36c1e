package sim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

type spec struct {
	Data        map[string]any  `json:"data" default:"{}" description:"Any JSON object."`
	Latency     time.Duration   `json:"latency" setpoint:"nodiff" description:"How long each create, update and delete takes."`
	ReadLatency time.Duration   `json:"readLatency" setpoint:"nodiff" description:"How long an observation takes, and with it the others of its batch."`
	ReadyAfter  time.Duration   `json:"readyAfter" setpoint:"nodiff" description:"How long a new external resource exists before it is available."`
	StaleFor    time.Duration   `json:"staleFor" setpoint:"nodiff" description:"How long after a write observations still show what was there before."`
	Fail        failure         `json:"fail" setpoint:"nodiff" description:"Makes calls fail."`
	Password    provider.Secret `json:"password" description:"A secret for fail.echoPassword to give away."`
}

type state struct {
	Name string         `json:"name" description:"The external resource's name or id in its target."`
	Data map[string]any `json:"data" description:"What the external resource holds."`
}

type (
	resource    = provider.Resource[spec]
	mutation    = provider.Mutation[spec]
	observation = provider.Observation[state]
)

// kind is a simulated kind. inWorld is its name in the simulated world.
type kind struct {
	inWorld string
	foundBy provider.FoundBy
}

func (k kind) define(name, description string, timeout, grace time.Duration) provider.AnyKind[*client] {
	write := func(op simworld.Op) func(context.Context, *client, *mutation) (provider.Done, error) {
		return func(ctx context.Context, c *client, m *mutation) (provider.Done, error) {
			done, err := k.simulate(ctx, c, op, m)
			return done, retryIfRefused(err, op, name, m.ExternalName)
		}
	}
	return provider.Kind[*client, spec, state]{
		APIVersion: "sim.setpoint.dev/v1", Name: name, Description: description,
		Traits: provider.Traits{
			FoundBy: k.foundBy, StampsAtomically: k.foundBy == provider.FoundByName, Timeout: timeout, Grace: grace,
		},
		ObserveBatch: k.observe, List: k.list, Create: write(simworld.Create), Update: write(simworld.Update),
		Delete: func(ctx context.Context, c *client, m *mutation) error {
			_, err := write(simworld.Delete)(ctx, c, m)
			if err == nil {
				c.forget(m.UID)
			}
			return err
		},
	}
}

// refusalError is the world's reason for writing nothing.
type refusalError string

func (e refusalError) Error() string { return string(e) }

// retryIfRefused marks a refusal as a failure that wrote nothing.
func retryIfRefused(err error, op simworld.Op, kind, externalName string) error {
	if refusal, refused := errors.AsType[refusalError](err); refused {
		return provider.Retry(fmt.Errorf("%s %s %q: %w", op, strings.ToLower(kind), externalName, refusal))
	}
	return err
}

func callFor[Spec any](k kind, c *client, op simworld.Op, r *provider.Resource[Spec]) simworld.Call {
	call := simworld.Call{Op: op, Target: c.target, Kind: k.inWorld, Name: r.ExternalName, UID: r.UID, Token: r.Claim}
	if k.foundBy == provider.FoundByKey {
		call.Key = r.IdempotencyKey
	}
	return call
}

func (k kind) observe(ctx context.Context, c *client, batch []*resource) (func(*resource) (observation, error), error) {
	calls := make([]simworld.Call, len(batch))
	var latency time.Duration
	for i, r := range batch {
		calls[i] = callFor(k, c, simworld.Observe, r)
		latency = max(latency, r.Spec.ReadLatency)
	}
	replies, err := c.world.Do(ctx, calls...)
	// The latency comes after the read, so the answer is already old when it arrives.
	if err == nil && !sleep(ctx, latency) {
		err = ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	byResource := make(map[*resource]simworld.Reply, len(batch))
	for i, r := range batch {
		byResource[r] = replies[i]
	}
	return func(r *resource) (observation, error) {
		switch reply := byResource[r]; {
		case c.failsNow(simworld.Observe, r):
			return observation{}, r.Spec.failure()
		case reply.Refusal != "":
			return observation{}, refusalError(reply.Refusal)
		case len(reply.Resources) == 0:
			return observation{}, nil
		default:
			return k.describe(reply.Resources[0]), nil
		}
	}, nil
}

func (k kind) describe(t simworld.Resource) observation {
	seen := observation{Exists: true, ExternalName: t.Name, Incarnation: t.Incarnation, AtProvider: state{t.Name, t.Data}}
	if k.foundBy == provider.FoundByName {
		seen.Stamp = t.Owner
	}
	if !t.ReadyAt.IsZero() && time.Now().Before(t.ReadyAt) {
		seen.Availability = provider.Creating
		seen.Message = "it is waiting out its readyAfter"
	}
	return seen
}

func (k kind) list(ctx context.Context, c *client) ([]observation, error) {
	replies, err := c.world.Do(ctx, simworld.Call{Op: simworld.List, Target: c.target, Kind: k.inWorld})
	if err != nil {
		return nil, err
	}
	var all []observation
	for _, t := range replies[0].Resources {
		all = append(all, k.describe(t))
	}
	return all, nil
}

// simulate performs a write with the latency and the failure that its spec asks for.
func (k kind) simulate(ctx context.Context, c *client, op simworld.Op, m *mutation) (provider.Done, error) {
	if err := awaitLatency(ctx, m.Spec.Latency); err != nil {
		return provider.Done{}, err
	}
	if !c.failsNow(op, &m.Resource) {
		return k.write(ctx, c, op, m, 0)
	}
	// These are the hard cases for a worker: the write takes effect, now or later, and its answer is lost.
	switch m.Spec.Fail.Class {
	case classUnknown, classPanic:
		_, _ = k.write(ctx, c, op, m, 0)
	case classLate:
		_, _ = k.write(ctx, c, op, m, m.Spec.Fail.After)
	case classHang:
		<-ctx.Done()
	}
	return provider.Done{}, m.Spec.failure()
}

func (k kind) write(
	ctx context.Context, c *client, op simworld.Op, m *mutation, lateBy time.Duration,
) (provider.Done, error) {
	call := callFor(k, c, op, &m.Resource)
	call.Incarnation = m.Incarnation
	call.Data = m.Spec.Data
	call.ReadyAfter = m.Spec.ReadyAfter
	call.StaleFor = m.Spec.StaleFor
	call.LateBy = lateBy
	call.Deadline, _ = ctx.Deadline()
	if op == simworld.Create && k.foundBy != provider.FoundByName {
		call.Name = ""
	}
	if op == simworld.Update {
		current, err := c.world.Do(ctx, callFor(k, c, simworld.Peek, &m.Resource))
		if err != nil {
			return provider.Done{}, provider.Retry(err)
		}
		for _, t := range current[0].Resources {
			call.Data = merge(m, []string{"data"}, t.Data, m.Spec.Data)
		}
	}
	created, err := c.ask(ctx, call)
	if err != nil || op != simworld.Create || lateBy > 0 {
		return provider.Done{}, err
	}
	return provider.Done{ExternalName: created[0].Name, Incarnation: created[0].Incarnation}, nil
}

func awaitLatency(ctx context.Context, latency time.Duration) error {
	if !sleep(ctx, latency) {
		return refusalError(fmt.Sprintf("given up before its latency of %s had passed", latency))
	}
	return nil
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
