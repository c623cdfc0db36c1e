package state_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func (p *controlPlane) kinds() []*apiv1.Kind {
	p.t.Helper()
	response, err := p.api.ListKinds(p.ctx, &apiv1.ListKindsRequest{IncludeSchemas: true})
	check(p.t, err)
	return response.GetKinds()
}

func TestRegistrationThatWouldHarmStoredResourcesIsRefused(t *testing.T) {
	p := newControlPlane(t)
	p.apply(widget("a", `{"color":"red"}`))
	before := p.kinds()

	for _, c := range []struct {
		name   string
		change func(*providerv1.Kind)
		words  string
	}{
		{"a schema that they violate", func(k *providerv1.Kind) {
			k.ForProviderSchema = `{"required":["size"]}`
		}, "widget/a"},
		{"a plain value turned sensitive", func(k *providerv1.Kind) {
			k.ForProviderSchema = `{"properties":{"color":{"x-setpoint-sensitive":true}}}`
		}, "widget/a"},
		{"a kind in use that is dropped", func(k *providerv1.Kind) { k.Kind = "Gadget" }, "still has resources"},
		{"another version", func(k *providerv1.Kind) { k.ApiVersion = "toys.example/v2" }, "widget/a"},
		{"another way of being found", func(k *providerv1.Kind) {
			k.Traits.FoundBy = providerv1.FoundBy_FOUND_BY_KEY
		}, "widget/a"},
		{"a broken schema", func(k *providerv1.Kind) { k.ForProviderSchema = `{"type":7}` }, "schema"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, description := p.in(t), toys()
			c.change(description.GetKinds()[0])
			mentions(t, p.register("toys", description).Message, c.words)
			equal(t, "kinds", p.kinds(), before)
		})
	}
	mentions(t, p.register("rival", toys()).Message, "provider/toys")
	equal(t, "kinds after another provider has described the same ones", p.kinds(), before)
}

func TestKindsChangeOnEveryReplicaWithoutARestart(t *testing.T) {
	p := newControlPlane(t)
	other := p.replica()
	other.apply(widget("a", `{}`))

	description := toys()
	description.Kinds[1].Kind = "Gadget"
	equal(t, "Synced", p.register("toys", description).Status, status.True)
	refused(t, other.tryApply(toy("Vault", "v", "")), "INVALID", "unknown kind")
	gadget := other.put(toy("Gadget", "g", ""))

	equal(t, "outcome", p.delete(provider("toys"), gadget, widget("a", `{}`)), deleted)
	refused(t, other.tryApply(widget("b", `{}`)), "INVALID", "unknown kind")
}

func TestADescriptionThatIsKnownNeedNotBeSentAgain(t *testing.T) {
	p := newControlPlane(t)
	description := toys()
	description.Revision, description.Version = "r1", "1.0"
	p.register("toys", description)
	before := p.kinds()
	equal(t, "Synced", p.register("toys", &providerv1.DescribeResponse{Revision: "r1"}).Status, status.True)
	mentions(t, p.register("toys", &providerv1.DescribeResponse{Revision: "r2"}).Message, "no kinds")
	equal(t, "kinds", p.kinds(), before)
	c := p.forceClaim(p.put(provider("toys")))
	equal(t, "the revision that a worker is told", c.GetRegistration().GetRevision(), "r1")
}

func TestKindsOfSeveralGroupsShareAConfig(t *testing.T) {
	p := newControlPlane(t)
	p.apply(widget("a", `{}`))
	description := toys()
	description.Kinds[1].ApiVersion, description.Kinds[1].Config = "vaults.example/v1", "shop.example/v1"
	mentions(t, p.register("toys", description).Message, `its config "shop.example/v1" is not described`)
	description.Configs = []*providerv1.Config{{ApiVersion: "shop.example/v1", Schema: toySchema}}
	equal(t, "Synced", p.register("toys", description).Status, status.True)

	vault := &apiv1.Resource{ApiVersion: "vaults.example/v1", Kind: "Vault", Metadata: &apiv1.Metadata{Name: "v"}}
	p.apply(&apiv1.Resource{
		ApiVersion: "shop.example/v1", Kind: "ProviderConfig", Metadata: &apiv1.Metadata{Name: "default"},
		Spec: `{"color":"red"}`,
	})
	equal(t, "the config", p.claim(p.put(vault)).GetManaged().GetRoute().GetScope().GetConfig(), `{"color":"red"}`)

	description.Kinds[0].Config = "shop.example/v1"
	mentions(t, p.register("toys", description).Message, "another ProviderConfig")
}
