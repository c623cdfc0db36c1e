package state_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestARestoreSuspendsEveryStoredTokenUntilItIsReinstated(t *testing.T) {
	p := newControlPlane(t)
	tokens := map[string]string{}
	for _, name := range []string{"kept", "leaked"} {
		tokens[name] = p.issueToken(&apiv1.Token{Name: name, Role: apiv1.Role_ROLE_ADMIN})
	}
	p.stop()
	p.restore()
	p = start(t, p.config)
	call := func(name string) error {
		_, err := p.withToken(tokens[name]).api.GetCaller(p.ctx, &apiv1.GetCallerRequest{})
		return err
	}
	refused(t, call("kept"), "UNAUTHENTICATED", "suspended", "setpoint token reinstate kept")

	_, err := p.api.ReinstateToken(p.ctx, &apiv1.ReinstateTokenRequest{Name: "kept"})
	check(t, err)
	check(t, call("kept"))
	refused(t, call("leaked"), "UNAUTHENTICATED", "suspended")

	_, err = p.api.RevokeToken(p.ctx, &apiv1.RevokeTokenRequest{Name: "leaked"})
	check(t, err)
	_, err = p.api.ReinstateToken(p.ctx, &apiv1.ReinstateTokenRequest{Name: "leaked"})
	refused(t, err, "INVALID", "revoked")
	refused(t, call("leaked"), "UNAUTHENTICATED", "revoked")
}

func TestAPlannerCannotSearchForASecretsValue(t *testing.T) {
	p := newControlPlane(t)
	withPIN := func(pin string) *apiv1.Resource { return ours(secret("login", map[string]string{"pin": pin})) }
	p.apply(withPIN("right"))
	dryRun := func(as *controlPlane, pin string) error {
		_, err := as.api.Apply(p.ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{withPIN(pin)}, ValidateOnly: true})
		return err
	}
	planner, editor := p.as(apiv1.Role_ROLE_PLANNER), p.as(apiv1.Role_ROLE_EDITOR)
	for guess := range 10 {
		check(t, dryRun(planner, fmt.Sprint(guess)))
	}
	for _, pin := range []string{"wrong", "right"} {
		refused(t, dryRun(planner, pin), denied, "10 different contents")
	}
	_, err := planner.api.Patch(p.ctx, &apiv1.PatchRequest{
		Ref: manifest.Ref(withPIN("")), Patch: `{"stringData":{"pin":"right"}}`, ValidateOnly: true,
	})
	refused(t, err, denied, "10 different contents")

	// The same file can be planned any number of times, and whoever may reveal the Secret has no limit.
	check(t, dryRun(planner, "9"))
	for guess := range 12 {
		check(t, dryRun(editor, fmt.Sprint(guess)))
	}
}

func TestANodeCannotAddLabelsOnceItHasJoined(t *testing.T) {
	p := newControlPlane(t)
	agent := workerv1.NewNodeServiceClient(p.dial(p.issueToken(&apiv1.Token{Role: apiv1.Role_ROLE_NODE, Node: "one"})))
	renew := func(labels map[string]string) error {
		_, err := agent.RenewNode(p.ctx, &workerv1.RenewNodeRequest{
			Name: "one", Agent: "a", Lease: durationpb.New(time.Hour), Labels: labels,
		})
		return err
	}
	one := &apiv1.Resource{ApiVersion: "v1", Kind: "Node", Metadata: &apiv1.Metadata{Name: "one"}}
	check(t, renew(map[string]string{"tier": "edge"}))

	refused(t, renew(map[string]string{"tier": "vault"}), denied, "setpoint label node/one tier=vault")
	refused(t, renew(map[string]string{"tier": "edge", "disk": "ssd"}), denied, "disk=ssd")
	equal(t, "its tier", p.get(one).GetMetadata().GetLabels()["tier"], "edge")

	p.patch(one, `{"metadata":{"labels":{"disk":"ssd"}}}`)
	check(t, renew(map[string]string{"disk": "ssd"}))
	equal(t, "the label that it gave up", p.get(one).GetMetadata().GetLabels()["tier"], "")
}
