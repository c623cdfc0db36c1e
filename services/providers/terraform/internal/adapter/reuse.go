package adapter

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

const (
	// maxValidConfigs is how many valid configurations an adapter remembers, and maxCreatePlans how many plans a process
	// keeps for the creates that are about to follow.
	maxValidConfigs = 100_000
	maxCreatePlans  = 1000
	// maxPlanAge keeps a create that had to wait, such as for an approval, from using an old plan.
	maxPlanAge = 10 * time.Second
)

// configDigest identifies the configuration of a resource, together with its type and the plugin's own configuration.
type configDigest [sha256.Size]byte

// createPlan is the plan of a create, as an observation has made it.
type createPlan struct {
	*plugin.Plan
	config configDigest
	made   time.Time
}

func (c *call) digest(config cty.Value) (configDigest, error) {
	packed, err := msgpack.Marshal(config, c.typ.Type)
	prefix := c.sessionKey + "\x00" + c.kind.Described.GetForeignType() + "\x00"
	return sha256.Sum256(append([]byte(prefix), packed...)), err
}

// validate has the plugin check a configuration. An observation does not ask again about one that was valid.
func (c *call) validate(ctx context.Context, config cty.Value) error {
	digest, err := c.digest(config)
	if err != nil {
		return c.session.Validate(ctx, c.typ, config)
	}
	if _, valid := c.adapter.validConfigs.Get(digest); valid && !c.writes {
		return nil
	}
	if err = c.session.Validate(ctx, c.typ, config); err == nil {
		c.adapter.validConfigs.Add(digest, struct{}{})
	}
	return err
}

// keepPlan keeps the plan that a pass has observed, for the create that follows.
func (c *call) keepPlan(plan *plugin.Plan) {
	if digest, err := c.digest(c.desired.Config); err == nil && c.resource.GetClaim() != "" {
		c.session.createPlans.Add(c.resource.GetUid(), createPlan{plan, digest, time.Now()})
	}
}

// takePlan returns the plan for a create: the one that was just observed for the same spec, or else a new one.
func (c *call) takePlan(ctx context.Context) (*plugin.Plan, error) {
	kept, found := c.session.createPlans.Peek(c.resource.GetUid())
	c.session.createPlans.Remove(c.resource.GetUid())
	digest, err := c.digest(c.desired.Config)
	if found && err == nil && kept.config == digest && time.Since(kept.made) < maxPlanAge {
		return kept.Plan, nil
	}
	return c.planCreate(ctx, c.desired.Config)
}
