package sim

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

const defaultLimit = 100

type siloSpec struct {
	Limit     int           `json:"limit" default:"100" minimum:"1" description:"The most items that it keeps. Lowering it drops the excess."`
	BlockSize int           `json:"blockSize" default:"1" minimum:"1" setpoint:"immutable" description:"A number that only a new silo can change."`
	Tag       int           `json:"tag" default:"1" minimum:"1" description:"A number that changes nothing."`
	Latency   time.Duration `json:"latency" setpoint:"nodiff" description:"How long each create, update and delete takes."`
}

type siloState struct {
	Name      string `json:"name" description:"The silo's name in its target."`
	Limit     int    `json:"limit" description:"The most items that it keeps."`
	BlockSize int    `json:"blockSize" description:"The block size that it was created with."`
	Tag       int    `json:"tag" description:"Its tag."`
	Items     int    `json:"items" description:"How many items it holds."`
}

type (
	siloResource    = provider.Resource[siloSpec]
	siloMutation    = provider.Mutation[siloSpec]
	siloObservation = provider.Observation[siloState]
)

// silo is a kind that holds data. It reports no incarnation, so a restored copy with the
// resource's stamp is the resource's own.
type silo struct{ kind }

// blind reports whether a create cannot check first that its name is free.
func (s silo) blind() bool { return s.foundBy != provider.FoundByName }

func (s silo) define(description string, timeout, grace time.Duration) provider.AnyKind[*client] {
	return provider.Kind[*client, siloSpec, siloState]{
		APIVersion: "sim.setpoint.dev/v1", Name: s.inWorld, Description: description,
		Traits: provider.Traits{
			FoundBy: s.foundBy, HoldsData: true, StampsAtomically: true, CreateMayOverwrite: s.blind(),
			Timeout: timeout, Grace: grace,
		},
		Observe: s.observe, Loss: s.loss, Create: s.create, Update: s.update, Delete: s.delete,
	}
}

func (s silo) observe(ctx context.Context, c *client, r *siloResource) (siloObservation, error) {
	call := callFor(s.kind, c, simworld.Observe, r)
	call.Storage = simworld.Storage{Limit: r.Spec.Limit, BlockSize: r.Spec.BlockSize, Tag: r.Spec.Tag}
	found, err := c.ask(ctx, call)
	if err != nil || len(found) == 0 {
		return siloObservation{}, err
	}
	name := found[0].Name
	stored := found[0].Storage
	return siloObservation{
		Exists: true, ExternalName: name, Stamp: found[0].Owner, NameIsFree: s.blind(),
		AtProvider: siloState{name, stored.Limit, stored.BlockSize, stored.Tag, stored.Items},
	}, nil
}

func (s silo) loss(ctx context.Context, c *client, r *siloResource, d provider.Difference) (string, error) {
	if d.Path != "limit" {
		return "", nil
	}
	found, err := c.ask(ctx, callFor(s.kind, c, simworld.Peek, r))
	if err != nil || len(found) == 0 || found[0].Storage.Items <= r.Spec.Limit {
		return "", err
	}
	items := found[0].Storage.Items
	return fmt.Sprintf("%d of %d items", items-r.Spec.Limit, items), nil
}

func (s silo) create(ctx context.Context, c *client, m *siloMutation) (provider.Done, error) {
	call := callFor(s.kind, c, simworld.Create, &m.Resource)
	call.Storage = simworld.Storage{
		Limit: cmp.Or(m.Spec.Limit, defaultLimit), BlockSize: cmp.Or(m.Spec.BlockSize, 1), Tag: cmp.Or(m.Spec.Tag, 1),
	}
	if s.blind() {
		call.Name = m.Name
		call.Overwrite = true
	}
	return provider.Done{ExternalName: call.Name}, s.write(ctx, c, m, call)
}

func (s silo) update(ctx context.Context, c *client, m *siloMutation) (provider.Done, error) {
	call := callFor(s.kind, c, simworld.Update, &m.Resource)
	if m.Changed("limit") {
		call.Storage.Limit = m.Spec.Limit
	}
	if m.Changed("tag") {
		call.Storage.Tag = m.Spec.Tag
	}
	return provider.Done{}, s.write(ctx, c, m, call)
}

func (s silo) delete(ctx context.Context, c *client, m *siloMutation) error {
	return s.write(ctx, c, m, callFor(s.kind, c, simworld.Delete, &m.Resource))
}

func (s silo) write(ctx context.Context, c *client, m *siloMutation, call simworld.Call) error {
	err := awaitLatency(ctx, m.Spec.Latency)
	if err == nil {
		call.Deadline, _ = ctx.Deadline()
		_, err = c.ask(ctx, call)
	}
	return retryIfRefused(err, call.Op, s.inWorld, call.Name)
}
