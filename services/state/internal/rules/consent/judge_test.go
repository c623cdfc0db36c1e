package consent

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/effect"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// resource is a protected resource to which a test applies a history of edits.
type resource struct {
	*store.Record
	t      *testing.T
	source *store.Record
}

const sourceKey = "widget.example.com/default/source"

func newResource(t *testing.T, spec string) *resource {
	r := &resource{t: t, Record: &store.Record{
		Resource: &apiv1.Resource{
			ApiVersion: "example.com/v1", Kind: "Stream", Metadata: &apiv1.Metadata{Namespace: "default", Name: "s"}, Spec: spec,
		},
		References: []*storev1.Reference{{Key: sourceKey, Spelling: "widget/source"}},
		Ledger:     &workerv1.Ledger{},
	}}
	r.sourceGives(1)
	return r
}

func (r *resource) sourceGives(limit int) {
	r.source = &store.Record{
		Resource: &apiv1.Resource{Metadata: &apiv1.Metadata{}, Spec: fmt.Sprintf(`{"limit":%d}`, limit)},
	}
}

func (r *resource) sourceIsEditedLater() {
	r.sourceGives(2)
	r.source.WriteCause = &Cause{Action: "patch", Actor: "bob", Time: timestamppb.Now()}
}

func (r *resource) get(string) *store.Record { return r.source }

func (r *resource) edit(cause *Cause, spec string) {
	r.t.Helper()
	if err := NoteEdit(nil, r.Record, r.GetResource().GetSpec(), spec, cause); err != nil {
		r.t.Fatal(err)
	}
	r.Resource.Spec = spec
	Pin(r.get, r.Record)
}

func (r *resource) judge(e apiv1.Effect, paths ...string) Verdict {
	subject := Subject{Record: r.Record, Traits: &providerv1.Traits{HoldsData: true}}
	return Judge(r.get, subject, &workerv1.Intent{Effect: e, Paths: paths})
}

func apply() *Cause    { return &Cause{Type: Edit, Action: "apply", Actor: "alice"} }
func rollback() *Cause { return &Cause{Action: "rollback", Actor: "alice"} }
func fromParent() *Cause {
	return ToChild(apply(), "shop.example.com/default/parent")
}

func withDeleteData(cause *Cause) *Cause {
	cause.DeleteData = &storev1.Permissions{}
	return cause
}

func specOf(policy string, limit any, tag int) string {
	return fmt.Sprintf(`{"deletionPolicy":%q,"forProvider":{"limit":%v,"tag":%d}}`, policy, limit, tag)
}

func TestWhatConsentsToATrim(t *testing.T) {
	const referred = `{"$from":"widget/source","path":"spec.limit"}`
	lower := func(r *resource, cause *Cause, policy string) { r.edit(cause, specOf(policy, 10, 1)) }
	for name, c := range map[string]struct {
		history      func(r *resource)
		source, what string
	}{
		"a plain edit does not":         {func(r *resource) { lower(r, apply(), "") }, "", "apply"},
		"the flag does":                 {func(r *resource) { lower(r, withDeleteData(apply()), "") }, ByFlag, "apply"},
		"an edit's own policy does":     {func(r *resource) { lower(r, apply(), "Delete") }, ByPolicy, "apply"},
		"an old spec's policy does not": {func(r *resource) { lower(r, rollback(), "Delete") }, "", "rollback"},
		"a rollback's flag does":        {func(r *resource) { lower(r, withDeleteData(rollback()), "") }, ByFlag, "rollback"},
		"a template's policy does not":  {func(r *resource) { lower(r, fromParent(), "Delete") }, "", "apply"},
		"a parent's flag does":          {func(r *resource) { lower(r, withDeleteData(fromParent()), "") }, ByFlag, "apply"},
		"nothing consents to drift":     {func(*resource) {}, "", "drift repair"},
		"consent for one field does not cover the drift of another": {func(r *resource) {
			r.edit(withDeleteData(apply()), specOf("Delete", 100, 2))
		}, "", "drift repair"},
		"a harmless edit does not give consent to an earlier rollback": {func(r *resource) {
			lower(r, rollback(), "Delete")
			r.edit(apply(), specOf("Delete", 10, 2))
		}, "", "rollback"},
		"a harmless edit keeps the consent of an earlier one": {func(r *resource) {
			lower(r, withDeleteData(apply()), "")
			r.edit(apply(), specOf("", 10, 2))
		}, ByFlag, "apply"},
		"another value needs consent again": {func(r *resource) {
			lower(r, withDeleteData(apply()), "")
			r.edit(apply(), specOf("", 5, 1))
		}, "", "apply"},
		"adding the policy lets an earlier edit through": {func(r *resource) {
			lower(r, apply(), "")
			lower(r, apply(), "Delete")
		}, ByPolicy, "apply"},
		"a policy that was withdrawn does not come back with a rollback": {func(r *resource) {
			lower(r, apply(), "Delete")
			lower(r, apply(), "Orphan")
			lower(r, rollback(), "Delete")
		}, "", "apply"},
		"consent is used once": {func(r *resource) {
			lower(r, withDeleteData(apply()), "")
			Use(r.Record)
		}, "", "apply"},
		"consent covers the value that a reference gave": {func(r *resource) {
			r.edit(withDeleteData(apply()), specOf("", referred, 1))
		}, ByFlag, "apply"},
		"consent does not cover its next value": {func(r *resource) {
			r.edit(withDeleteData(apply()), specOf("", referred, 1))
			r.sourceGives(2)
		}, "", ""},
		"a parent's flag does not cover a value that changed before the Sync": {func(r *resource) {
			r.sourceIsEditedLater()
			r.edit(withDeleteData(fromParent()), specOf("", referred, 1))
		}, "", "patch"},
		"nor does the flag of a rebind cover one that changed after it": {func(r *resource) {
			r.edit(apply(), specOf("", referred, 1))
			NoteWhole(r.Record, withDeleteData(apply()))
			r.sourceIsEditedLater()
		}, "", "patch"},
		"nor does a flag cover one that changed after the same request had set it": {func(r *resource) {
			r.source.Pending = []*storev1.PendingChange{{Cause: withDeleteData(apply())}}
			r.edit(withDeleteData(apply()), specOf("", referred, 1))
			r.sourceIsEditedLater()
		}, "", "patch"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newResource(t, specOf("", 100, 1))
			c.history(r)
			v := r.judge(effect.Trim, "limit")
			if !v.Needed || v.Source != c.source || !strings.HasPrefix(Describe(v.Cause), c.what) {
				t.Errorf("got %+v, want the consent %q of the %s", v, c.source, c.what)
			}
		})
	}
}

func TestEachDifferenceOfAStepNeedsConsent(t *testing.T) {
	r := newResource(t, specOf("", 100, 1))
	r.edit(withDeleteData(apply()), specOf("", 10, 1))
	if !r.judge(effect.Trim, "limit", "tag").Refused() {
		t.Error("the consent of an edit also covered the drift of another field")
	}
	if r.judge(effect.Replace, "computed").Refused() {
		t.Error("a field that the provider derives from a consented edit is refused")
	}
}

func TestARestoredSpecReplacesNothingWithoutConsent(t *testing.T) {
	r := newResource(t, specOf("Delete", 100, 1))
	r.Ledger.Restored = true
	unprotected := Subject{Record: r.Record}
	v := Judge(r.get, unprotected, &workerv1.Intent{Effect: effect.Replace, Paths: []string{"limit"}})
	if !v.Refused() {
		t.Errorf("got %+v", v)
	}
}

func TestWhatConsentsToADelete(t *testing.T) {
	deleted := func() *Cause { return &Cause{Type: Delete} }
	for name, c := range map[string]struct {
		stored       *store.Record
		policy, want string
	}{
		"a plain delete does not": {&store.Record{Deletion: deleted()}, "", ""},
		"the policy does":         {&store.Record{Deletion: deleted()}, "Delete", ByPolicy},
		"the policy does for an ancestor's delete": {
			&store.Record{Deletion: ToChild(deleted(), "parent")}, "Delete", ByPolicy,
		},
		"the policy does not for a parent's edit":  {&store.Record{Deletion: fromParent()}, "Delete", ""},
		"the flag of a parent's edit does":         {&store.Record{Deletion: withDeleteData(fromParent())}, "", ByFlag},
		"the flag of store version 1 does":         {&store.Record{DeleteData: true}, "", ByFlag},
		"the policy of store version 1 does":       {&store.Record{}, "Delete", ByPolicy},
		"that policy does not for a dropped child": {&store.Record{DroppedByParent: true}, "Delete", ""},
	} {
		r := newResource(t, specOf(c.policy, 100, 1))
		proto.Merge(r.Record, c.stored)
		if v := r.judge(effect.Delete); !v.Needed || v.Source != c.want {
			t.Errorf("%s: got %+v, want the consent %q", name, v, c.want)
		}
	}
}

func TestAParentsConsentCoversOnlyTheFirstSyncOfEachChild(t *testing.T) {
	parent := newResource(t, "{}").Record
	expect := func(when, child string, want bool) {
		t.Helper()
		if got := HasDeleteData(ForChild(parent, child)); got != want {
			t.Errorf("%s, consent for %s is %v", when, child, got)
		}
	}
	NoteComposite(parent, withDeleteData(apply()))
	expect("before any Sync", "a", true)
	NoteSync(parent, []string{"b"})
	expect("after the first Sync", "a", false)
	expect("after the first Sync", "b", true)
	NoteSync(parent, []string{"a"})
	expect("after the second Sync", "a", false)
	expect("after the second Sync", "b", false)

	NoteComposite(parent, apply())
	NoteComposite(parent, ToUser(ForResource(withDeleteData(apply()), "definition"), "definition", parent))
	expect("after an edit without consent and a definition's with it", "a", false)

	parent.Pending = nil
	NoteComposite(parent, ToChild(ForResource(apply(), "outer"), "outer"))
	NoteComposite(parent, ToChild(ForResource(withDeleteData(apply()), "outer"), "outer"))
	expect("after two edits of its owner, the second with consent", "a", true)

	ownEdit := ForResource(withDeleteData(apply()), parent.Key())
	parent.Pending = nil
	NoteComposite(parent, ToUser(ForResource(apply(), "definition"), "definition", parent))
	NoteComposite(parent, ownEdit)
	expect("after a definition's edit without consent and its own with it", "a", false)
	NoteRepeat(parent, ownEdit)
	expect("after that edit was repeated", "a", true)

	byAnother := ForResource(apply(), parent.Key())
	byAnother.Actor = "someone else"
	parent.Pending = nil
	NoteComposite(parent, byAnother)
	NoteComposite(parent, ownEdit)
	expect("after someone else's edit without consent and one with it", "a", false)
}

func TestConsentReachesOnlyWhatItsCallerMayChange(t *testing.T) {
	user := newResource(t, "{}").Record
	for name, c := range map[string]struct {
		reach *storev1.Permissions
		want  bool
	}{
		"an admin": {&storev1.Permissions{}, true},
		"its own namespace and kind": {&storev1.Permissions{Scopes: []*storev1.Scope{
			{Namespaces: []string{"default"}, Kinds: []string{"stream.example.com"}},
		}}, true},
		"another namespace": {&storev1.Permissions{Scopes: []*storev1.Scope{{Namespaces: []string{"other"}}}}, false},
		"another kind":      {&storev1.Permissions{Scopes: []*storev1.Scope{{Kinds: []string{"widget.example.com"}}}}, false},
	} {
		if got := HasDeleteData(ToUser(&Cause{DeleteData: c.reach}, sourceKey, user)); got != c.want {
			t.Errorf("%s: consent is %v", name, got)
		}
	}
}
