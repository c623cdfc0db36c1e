package upgrade_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/internal/testkit/testbin"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/upgrade"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestTheStoresOfEarlierReleasesOpen(t *testing.T) {
	bin := t.TempDir()
	for name, folder := range map[string]string{"setpoint": "cmd/setpoint", "testplugin": "test/testplugin"} {
		if err := os.Symlink(testbin.Build(t, folder, name), filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	releases, err := os.ReadDir("testdata")
	if err != nil || len(releases) == 0 {
		t.Fatalf("found no fixture: %v", err)
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			u := open(t, bin, filepath.Join("testdata", release.Name()))
			u.checkThatAllIsAsRecorded()

			u.check(u.StartLoop(u.ctx))
			u.passOverEverything()
			u.checkThatPassesLostNothing()
			u.checkTokens()
			u.checkThatManifestsApplyUnchanged()
			u.passOverEverything()
			u.checkWrites()
			u.checkThatNothingIsHeld()

			u.checkThatPendingWorkGoesOn()
		})
	}
}

// checkThatAllIsAsRecorded runs before any worker does, so the API must answer exactly as the release's did.
func (u *upgraded) checkThatAllIsAsRecorded() {
	// A snapshot reveals the Secrets, which adds to the events and to the audit log.
	events, err := u.Client.ListEvents(u.ctx, &apiv1.ListEventsRequest{PageSize: limits.PageSize})
	u.check(err)
	got := u.snapshot()
	u.checkAudit(got)
	got.Events.Value, got.Audit = events, u.recorded.Audit
	u.same("the store after the upgrade", u.recorded, got)
}

// checkAudit allows for later entries, which reading the Secrets makes.
func (u *upgraded) checkAudit(got upgrade.Snapshot) {
	recorded := u.recorded.Audit.Value.GetEntries()
	entries := got.Audit.Value.GetEntries()
	u.same("the audit log", recorded, entries[:min(len(recorded), len(entries))])
}

// passOverEverything gives each resource two passes, since a first may only prepare the write of a second.
func (u *upgraded) passOverEverything() {
	for range 2 {
		for key, r := range u.recorded.Resources {
			if kind := r.Value.GetKind(); kind == "Secret" || kind == "ProviderConfig" {
				continue
			}
			if _, err := u.Client.Reconcile(u.ctx, &apiv1.ReconcileRequest{Ref: manifest.Ref(r.Value)}); err != nil {
				u.t.Fatalf("reconcile %s: %v", key, err)
			}
		}
	}
}

func (u *upgraded) checkThatPassesLostNothing() {
	got := u.snapshot()
	if len(got.Resources) != len(u.recorded.Resources) {
		u.t.Errorf("there are %d resources, and the release had %d", len(got.Resources), len(u.recorded.Resources))
	}
	for key, was := range u.recorded.Resources {
		if was.Value.GetKind() == "Provider" {
			continue // It has a new address.
		}
		u.same(key, u.essenceOf(was.Value), u.essenceOf(got.Resources[key].Value))
		u.same("the history of "+key, u.recorded.History[key], got.History[key])
	}
	for _, was := range u.recorded.Events.Value.GetEvents() {
		if !slices.ContainsFunc(got.Events.Value.GetEvents(), func(e *apiv1.Event) bool {
			sameEvent := e.GetResource().GetUid() == was.GetResource().GetUid() && e.GetMessage() == was.GetMessage()
			return sameEvent && e.GetCount() >= was.GetCount()
		}) {
			u.t.Errorf("an event is gone: %v", was)
		}
	}
	u.checkAudit(got)
	u.same("the tokens", u.recorded.Tokens, got.Tokens)
	u.same("the freezes", u.recorded.Freezes, got.Freezes)
}

// essence is a resource without the messages of its conditions, which a release may reword.
type essence struct {
	Resource *apiv1.Resource
	Status   status.Status
}

func (u *upgraded) essenceOf(r *apiv1.Resource) essence {
	if r == nil {
		return essence{}
	}
	s, err := status.Parse(r.GetStatus())
	u.check(err)
	for i := range s.Conditions {
		s.Conditions[i].Message = ""
	}
	e := essence{Resource: proto.CloneOf(r), Status: s}
	e.Resource.Status, e.Resource.Metadata.ResourceVersion = "", ""
	return e
}

func (u *upgraded) checkTokens() {
	as := func(name string) *client.Client {
		secret, err := os.ReadFile(filepath.Join(upgrade.TokensDir, name))
		u.check(err)
		return u.Client.As(strings.TrimSpace(string(secret)))
	}
	patch := func(namespace, name string) *apiv1.PatchRequest {
		ref := &apiv1.ResourceRef{Kind: "widget", Namespace: namespace, Name: name}
		return &apiv1.PatchRequest{Ref: ref, Patch: `{"metadata": {"labels": {"a": "b"}}}`, ValidateOnly: true}
	}
	_, err := as("viewer").Get(u.ctx, &apiv1.GetRequest{Ref: patch("team", "edited").GetRef()})
	u.check(err)
	for _, c := range []struct {
		token   string
		request *apiv1.PatchRequest
		want    error
	}{
		{"editor", patch("team", "edited"), nil},
		{"editor", patch("default", "base"), client.ErrPermissionDenied},
		{"viewer", patch("team", "edited"), client.ErrPermissionDenied},
		{"revoked", patch("team", "edited"), client.ErrUnauthenticated},
	} {
		if _, err := as(c.token).Patch(u.ctx, c.request); !errors.Is(err, c.want) {
			u.t.Errorf("%s patches %v: got %v, want %v", c.token, c.request.GetRef(), err, c.want)
		}
	}
}

func (u *upgraded) checkThatManifestsApplyUnchanged() {
	for line := range strings.Lines(
		u.setpoint("apply", "-f", upgrade.SteadyFile, "--set", "steady", "--prune", "--wait")) {
		if !strings.HasSuffix(line, " unchanged\n") {
			u.t.Errorf("applying the release's manifests again: %s", line)
		}
	}
}

func (u *upgraded) checkThatNothingIsHeld() {
	if held := u.setpoint("approvals", "-A"); held != "" {
		u.t.Errorf("steps are held for approval:\n%s", held)
	}
}

// checkThatPendingWorkGoesOn lifts the pauses and the freeze. What they held up must then be written, and no more.
func (u *upgraded) checkThatPendingWorkGoesOn() {
	u.setpoint("resume", "widget/paused", "shelf/paused")
	u.setpoint("unfreeze", "-n", "frozen")
	u.setpoint("wait", "--timeout=1m", "--for=condition=Ready", "widget/paused", "shelf/paused")
	u.setpoint("wait", "--timeout=1m", "--for=delete", "-n", "frozen", "crate/deleting")
	u.setpoint("wait", "--timeout=1m", "--for=condition=UpToDate", "-n", "frozen", "crate/repaired", "widget/unborn")
	u.checkWrites(
		"sim: create unborn", "sim: update paused", "yard: create paused-new",
		"yard: delete deleting", "yard: update repaired",
	)
	u.checkThatNothingIsHeld()
}
