package state_test

import (
	"fmt"
	"strings"
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// withKits registers Kit, whose children are Secrets.
func (p *controlPlane) withKits() *controlPlane {
	p.t.Helper()
	synced := p.register("kits", &providerv1.DescribeResponse{CompositeKinds: []*providerv1.CompositeKind{{
		ApiVersion: "toys.example/v1", Kind: "Kit", SpecSchema: `{"type":"object"}`,
		Children: []*providerv1.KindName{{ApiVersion: "v1", Kind: "Secret"}},
	}}})
	equal(p.t, "the registration's problem", synced.Message, "")
	return p
}

func secretChildren(names ...string) *providerv1.SyncResult {
	desired := &providerv1.Desired{Ready: true}
	for _, name := range names {
		text := fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":%q},"stringData":{"key":"hidden"}}`, name)
		desired.Children = append(desired.Children, &providerv1.Child{Manifest: text})
	}
	return &providerv1.SyncResult{Result: &providerv1.SyncResult_Desired{Desired: desired}}
}

func (p *controlPlane) reportSync(c *workerv1.Claim, result *providerv1.SyncResult) {
	p.t.Helper()
	p.send(&workerv1.Report{Id: c.GetId(), Token: c.GetToken(), Result: &workerv1.Report_Synced{Synced: &workerv1.Synced{
		Ref: c.GetComposite().GetRef(), Generation: c.GetComposite().GetGeneration(), Result: result,
	}}})
}

func TestSupersededSyncChangesNoChild(t *testing.T) {
	p := newControlPlane(t).withKits()
	for name, supersede := range map[string]func(*controlPlane, *apiv1.Resource){
		"claim": func(p *controlPlane, kit *apiv1.Resource) { p.takeOver(kit) },
		"edit":  func(p *controlPlane, kit *apiv1.Resource) { p.patch(kit, `{"spec":{"size":2}}`) },
		"pause": func(p *controlPlane, kit *apiv1.Resource) {
			p.patch(kit, `{"metadata":{"annotations":{"setpoint.dev/paused":"true"}}}`)
		},
		"delete": func(p *controlPlane, kit *apiv1.Resource) { p.delete(kit) },
	} {
		t.Run(name, func(t *testing.T) {
			p := p.in(t)
			kit := p.put(toy("Kit", name, "{}"))
			c := p.claimAsOtherWorker(kit)
			supersede(p, kit)
			head := p.head()
			p.reportSync(c, secretChildren(name))
			equal(t, "head", p.head(), head)
		})
	}
}

func TestAParentIsReadyOnlyOnceItsChildrenNeedNoChange(t *testing.T) {
	p := newControlPlane(t).withKits()
	kit, part := p.put(toy("Kit", "a", "{}")), secret("part", nil)
	p.reportSync(p.claim(kit), secretChildren("part"))
	equal(t, "Ready", p.condition(kit, status.Ready).Status, status.False)

	c := p.claim(kit)
	children := c.GetComposite().GetParent().GetChildren()
	if len(children) != 1 || strings.Contains(children[0], "hidden") {
		t.Errorf("Sync should see one child, and no Secret's value: %q", children)
	}
	p.reportSync(c, secretChildren("part"))
	equal(t, "Ready", p.condition(kit, status.Ready).Status, status.True)
	p.expectIdle(kit)

	// A child is deleted during the pass. The answer assumed that it exists, so it must not be applied.
	c = p.forceClaim(kit)
	p.delete(part)
	p.reportSync(c, secretChildren("part"))
	equal(t, "the child that was deleted during the pass exists", p.exists(part), false)
	p.reportSync(p.claim(kit), secretChildren("part"))
	equal(t, "the child exists", p.exists(part), true)

	p.reportSync(p.claim(kit), &providerv1.SyncResult{})
	mentions(t, p.condition(kit, status.Synced).Message, "empty")
	equal(t, "the child exists after an empty answer", p.exists(part), true)
}

func TestUpdateStatus(t *testing.T) {
	p := newControlPlane(t)
	p.put(&apiv1.Resource{
		ApiVersion: "setpoint.dev/v1", Kind: "KindDefinition", Metadata: &apiv1.Metadata{Name: "chores.toys.example"},
		Spec: `{"apiVersion":"toys.example/v1","kind":"Chore"}`,
	})
	chore := p.put(toy("Chore", "a", "{}"))
	update := func(r *apiv1.Resource, text, version string) error {
		_, err := p.api.UpdateStatus(p.ctx, &apiv1.UpdateStatusRequest{
			Ref: manifest.Ref(r), Status: text, ResourceVersion: version,
		})
		return err
	}
	const done = `{"version":9007199254740993,"keys":[],"conditions":[{"type":"Ready","status":"True","reason":"Done"}]}`
	check(t, update(chore, done, version(chore)))
	mentions(t, p.get(chore).GetStatus(), `"version":9007199254740993`, `"keys":[]`, `"observedGeneration":1`)
	head := p.head()
	check(t, update(chore, done, ""))
	equal(t, "head after a repeat", p.head(), head)

	refused(t, update(chore, done, version(chore)), "CONFLICT")
	refused(t, update(chore, `{"conditions":[{"type":"Ready","status":"yes"}]}`, ""), "INVALID", `"True"`)
	refused(t, update(chore, `[]`, ""), "INVALID")
	refused(t, update(p.put(widget("a", "{}")), done, ""), "INVALID", "Setpoint alone")

	p.patch(chore, `{"metadata":{"finalizers":["toys.example/tidy"],"annotations":{"setpoint.dev/paused":"true"}}}`)
	p.delete(chore)
	check(t, update(chore, done, ""))
	equal(t, "Ready", p.condition(chore, status.Ready).Reason, status.Deleting)
	equal(t, "Synced", p.condition(chore, status.Synced).Reason, status.ReconcilePaused)
	mentions(t, p.get(chore).GetStatus(), `"version":9007199254740993`)
}
