package state_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestProtectedResourceIsDeletedOnlyWithConsent(t *testing.T) {
	p := newControlPlane(t)
	vault, bystander := p.makeReady(toy("Vault", "v", "")), p.makeReady(widget("w", `{}`))
	head := p.head()
	equal(t, "fields", refused(t, p.tryDelete(bystander, vault), "PROTECTED", "--delete-data"), []string{"resources[1]"})
	equal(t, "head", p.head(), head)

	request := deletion(vault)
	request.DeleteData = true
	_, err := p.api.Delete(p.ctx, request)
	check(t, err)
	equal(t, "consent by flag", p.markDelete(p.claim(vault)), accepted)

	for policy, destroys := range map[string]bool{"Delete": true, "Orphan": false} {
		r := p.makeReady(toy("Vault", strings.ToLower(policy), `{"deletionPolicy":"`+policy+`"}`))
		p.delete(r)
		c := p.claim(r)
		equal(t, "consent under "+policy, p.markDelete(c) == accepted, destroys)
		equal(t, "orphan under "+policy, c.GetManaged().GetOrphan(), !destroys)
	}

	pending := p.put(toy("Vault", "pending", ""))
	p.mark(p.claim(pending), pendingCreate())
	refused(t, p.tryDelete(pending), "PROTECTED")
	equal(t, "outcome before any create", p.delete(p.put(toy("Vault", "unsent", ""))), deleted)
}

func TestDependantsAreDeletedBeforeTheirConfigAndItsSecret(t *testing.T) {
	p := newControlPlane(t)
	password := p.put(secret("admin", map[string]string{"k": "v"}))
	config := p.put(toy("ProviderConfig", "default", `{"password":{"$from":"secret/admin","key":"k"}}`))
	base := p.makeReady(widget("base", `{}`))
	top := p.makeReady(toy("Widget", "top", `{"dependsOn":["widget/base"]}`))
	refused(t, p.tryDelete(password), "IN_USE", "providerconfig/default")
	refused(t, p.tryDelete(password, config, top), "IN_USE", "widget/base")
	refused(t, p.tryDelete(provider("toys")), "IN_USE", "widget/top")

	p.delete(password, config, base, top)
	mentions(t, p.condition(base, status.Ready).Message, "widget/top")
	refused(t, p.tryApply(widget("base", `{}`)), "BEING_DELETED")
	refused(t, p.tryApply(widget("newcomer", `{}`)), "BEING_DELETED", "providerconfig/default")

	order := []*apiv1.Resource{top, base, config, password}
	for i, r := range order {
		for _, later := range slices.Backward(order[i+1:]) {
			p.expectIdle(later)
			equal(t, manifest.ShortName(later)+" outlasts "+manifest.ShortName(r), p.exists(later), true)
		}
		if r.GetKind() == "Widget" {
			p.finishDelete(r)
		} else {
			p.expectIdle(r) // A delete that needs no provider completes during the claim.
		}
		equal(t, manifest.ShortName(r)+" exists", p.exists(r), false)
	}
}

func TestFinalizerBlocksTheDeleteOfTheExternalResource(t *testing.T) {
	p := newControlPlane(t)
	r := widget("a", `{}`)
	r.Metadata.Finalizers = []string{"example.com/backup"}
	r = p.makeReady(r)
	equal(t, "outcome", p.delete(r), deleting)
	p.expectIdle(r)
	mentions(t, p.condition(r, status.Ready).Message, "example.com/backup")

	p.patch(r, `{"metadata":{"finalizers":[]}}`)
	equal(t, "the resource exists until its external resource is deleted", p.exists(r), true)
	p.finishDelete(r)
	equal(t, "exists", p.exists(r), false)
}

func TestRecordStaysWhileACallMayStillComplete(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(widget("a", `{}`))
	c := p.claim(r)
	ledger := &workerv1.Ledger{HoldUntil: timestamppb.New(time.Now().Add(time.Hour))}
	p.report(c, &workerv1.Outcome{Progress: progress(c, ledger)})
	equal(t, "outcome", p.delete(r), deleting)
}

func TestReportCannotRemoveAResourceThatIsNotBeingDeleted(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(widget("a", `{}`))
	p.finishDelete(r)
	equal(t, "exists", p.exists(r), true)
}

func TestDeleteChecksVersionsAndAbsence(t *testing.T) {
	p := newControlPlane(t)
	read, absent := p.put(widget("a", `{}`)), widget("absent", `{}`)
	p.apply(widget("a", `{"size":1}`))
	refused(t, p.tryDelete(read, absent), "NOT_FOUND", "widget/absent")

	request := deletion(absent, read)
	request.AllowMissing, request.Resources[1].ResourceVersion = true, version(read)
	_, err := p.api.Delete(p.ctx, request)
	refused(t, err, "CONFLICT")
	request.Resources[1].ResourceVersion = version(p.get(read))
	response, err := p.api.Delete(p.ctx, request)
	check(t, err)
	equal(t, "outcome for the absent", response.GetResults()[0].GetOutcome(), apiv1.Outcome_OUTCOME_MISSING)
	equal(t, "outcome for the present", response.GetResults()[1].GetOutcome(), deleted)
}

func TestCycleIsRefusedAcrossApplies(t *testing.T) {
	p := newControlPlane(t)
	p.apply(toy("Widget", "a", `{"dependsOn":["widget/b"]}`),
		widget("b", `{"color":{"$from":"widget/c","path":"status.atProvider.id"}}`))
	refused(t, p.tryApply(toy("Widget", "c", `{"dependsOn":["widget/a"]}`)),
		"INVALID", "widget/c → widget/a → widget/b → widget/c")
}

func TestCycleThroughAConnectionSecretCannotBlockADelete(t *testing.T) {
	p := newControlPlane(t)
	owner := p.makeReady(toy("Widget", "owner", writesLogin))
	user := p.makeReady(widget("user", usesLogin))
	if err := p.tryPatch(owner, `{"spec":{"dependsOn":["widget/user"]}}`); err != nil {
		refused(t, err, "INVALID", "cycle")
		return
	}
	p.delete(owner, user)
	if p.tryClaim("main", owner) == nil && p.tryClaim("main", user) == nil {
		t.Errorf("neither can be deleted: owner is %s; user is %s",
			p.condition(owner, status.Ready).Message, p.condition(user, status.Ready).Message)
	}
}

func TestNewUserOfAConnectionSecretCannotBlockItsOwnersDelete(t *testing.T) {
	p := newControlPlane(t)
	p.delete(p.makeReady(toy("Widget", "owner", writesLogin)))
	refused(t, p.tryApply(widget("user", usesLogin)), "BEING_DELETED")
}
