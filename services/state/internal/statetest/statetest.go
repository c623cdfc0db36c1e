// Package statetest gives tests a store in memory, with a few kinds and the real write pipeline. It needs no
// database. Only tests may import it.
//
// A test names a resource as "role/app", or as "role/app@team" outside the default namespace.
package statetest

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds"
	"github.com/setpoint/setpoint/services/state/internal/kinds/composite"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Start is the time at which every Store begins.
var Start = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)

// Admin is the principal that a Store starts with.
var Admin = identity.Principal{Name: "root", Grants: []identity.Grant{{Role: identity.Admin}}}

// Store is a writer over an in-memory transaction. It starts with the kinds of this package, their Provider, and a
// default ProviderConfig. Like a real store, it undoes an apply that fails.
type Store struct {
	*write.Writer
	t testing.TB
}

// New returns a Store to which the resources have been applied.
func New(t testing.TB, resources ...*apiv1.Resource) *Store {
	t.Helper()
	keys, err := seal.NewRing(strings.Repeat("k", seal.MinKeyBytes))
	Must(t, err)
	registered, err := catalog.FromDescription("example", description())
	Must(t, err)
	pipeline := &write.Pipeline{
		Keys: keys, Strategies: kinds.All(), Admission: []admission.Controller{access.Controller{}},
	}
	known := write.Builtins(pipeline.Strategies).With(key.New(catalog.Provider, "", "example"), registered...)

	s := &Store{t: t, Writer: pipeline.Begin(store.NewMemoryTx(known, keys.Newest(), Start), Admin)}
	s.MustApply(
		Resource("provider/example", `{"address":"localhost:1"}`),
		Resource("providerconfig/default", `{}`),
		Resource("kinddefinition/tickets.example.com", ticketDefinition),
	)
	s.MustApply(resources...)
	return s
}

// Commit starts a new transaction after some time, in which everything that was written so far counts as stored.
func (s *Store) Commit(elapsed time.Duration) {
	var records []*store.Record
	for _, kind := range s.Kinds().All() {
		records = append(records, s.OfKind(kind.Name, store.Filter{})...)
	}
	s.Writer = s.Begin(store.NewMemoryTx(s.Kinds(), s.Keys.Newest(), s.Now().Add(elapsed), records...), s.Principal)
	for _, r := range records {
		for _, id := range binding.Identities(r.KindName(), r.GetLedger()) {
			s.Tx.SetOwner(id, r.UID())
		}
	}
}

// Find returns the resource with a name, or nil.
func (s *Store) Find(name string) *store.Record { return s.Get(Key(name)) }

// Record returns the resource with a name, and fails the test if there is none.
func (s *Store) Record(name string) *store.Record {
	s.t.Helper()
	r := s.Find(name)
	if r == nil {
		s.t.Fatalf("%s does not exist", name)
	}
	return r
}

// Records is like Record, for several names.
func (s *Store) Records(names ...string) (records []*store.Record) {
	s.t.Helper()
	for _, name := range names {
		records = append(records, s.Record(name))
	}
	return records
}

// Cause returns the cause of a request that is made now.
func (s *Store) Cause(causeType storev1.CauseType, deleteData bool) *consent.Cause {
	cause := &consent.Cause{Type: causeType, Action: "apply", Actor: s.Principal.Name, Time: timestamppb.New(s.Now())}
	if causeType == consent.Delete {
		cause.Action = "delete"
	}
	if deleteData {
		cause.DeleteData = &storev1.Permissions{}
	}
	return cause
}

// ApplyWith applies resources as one request, in a new transaction.
func (s *Store) ApplyWith(
	cause *consent.Cause, options write.ApplyOptions, resources ...*apiv1.Resource,
) (results []*apiv1.Result, err error) {
	s.Commit(0)
	err = s.Tx.Try(func() error {
		editor := s.EditFor(cause)
		for i, r := range resources {
			m, violations := s.Check(s.Kinds(), r)
			if editor.Refuse(i, key.Of(r), violations...) {
				continue
			}
			if err := editor.Apply(i, m, r.GetMetadata(), options); err != nil {
				return err
			}
		}
		results, err = editor.Finish()
		return err
	})
	return results, err
}

// Apply applies resources without any flag.
func (s *Store) Apply(resources ...*apiv1.Resource) error {
	_, err := s.ApplyWith(s.Cause(consent.Edit, false), write.ApplyOptions{}, resources...)
	return err
}

// MustApply is like Apply, but fails the test on an error.
func (s *Store) MustApply(resources ...*apiv1.Resource) {
	s.t.Helper()
	Must(s.t, s.Apply(resources...))
}

// Change edits the status or the bookkeeping of a resource.
func (s *Store) Change(name string, change func(next *store.Record)) {
	s.t.Helper()
	next := s.Record(name).Clone()
	change(next)
	s.UpdateStatus(next)
}

// Converge records for each managed resource what a worker would report after it has created the external resource.
func (s *Store) Converge(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.Change(name, func(next *store.Record) {
			referenced, err := inputs.New(s, s.Keys, nil).ReferencedDigest(next)
			Must(s.t, err)
			externalName := binding.ExternalName(s.KindOf(next), next)
			managed.SetLedger(s.Writer, next, &workerv1.Ledger{
				Origin: workerv1.Origin_ORIGIN_CREATED, Established: true, Digest: []byte("digest"),
				Target: "server", Identity: externalName, ExternalName: externalName,
				ConvergedGeneration: next.Generation(), ConvergedReferenced: referenced,
			})
			consent.Converged(next)
			var ready status.Status
			ready.Set(status.Condition{Type: status.Ready, Status: status.True, ObservedGeneration: next.Generation()}, s.Now())
			next.Resource.Status = ready.String()
		})
	}
}

// Answer records a provider's answer to the Sync of a composite resource at a generation.
func (s *Store) Answer(parent string, generation int64, result *providerv1.SyncResult) composite.Outcome {
	s.t.Helper()
	r := s.Record(parent)
	synced := &workerv1.Synced{Ref: key.Ref(r.Key()), Generation: generation, Result: result}
	outcome, err := s.syncer(r).Record(s.Writer, r, composite.Read(s.Pipeline, s.Kinds(), synced))
	Must(s.t, err)
	return outcome
}

// Gather returns what the provider of a composite resource would be sent.
func (s *Store) Gather(parent string) *providerv1.Parent {
	s.t.Helper()
	r := s.Record(parent)
	gathered, err := s.syncer(r).Gather(s.Writer, r)
	Must(s.t, err)
	return gathered.GetParent()
}

func (s *Store) syncer(r *store.Record) composite.Syncer {
	return s.Strategy(s.KindOf(r)).(composite.Syncer)
}

// Sync runs a pass over a composite resource in which its provider asks for the children.
func (s *Store) Sync(parent string, children ...*apiv1.Resource) composite.Outcome {
	s.t.Helper()
	s.Gather(parent)
	return s.Answer(parent, s.Record(parent).Generation(), s.ReadyWith(children...))
}

// ReadyWith returns a provider's answer that asks for the children, and says that their parent is ready.
func (s *Store) ReadyWith(children ...*apiv1.Resource) *providerv1.SyncResult {
	s.t.Helper()
	desired := &providerv1.Desired{Ready: true}
	for _, child := range children {
		doc, err := manifest.Encode(child)
		Must(s.t, err)
		desired.Children = append(desired.Children, &providerv1.Child{Manifest: jsondoc.Encode(doc)})
	}
	return &providerv1.SyncResult{Result: &providerv1.SyncResult_Desired{Desired: desired}}
}

// MustDelete deletes resources with --delete-data.
func (s *Store) MustDelete(names ...string) {
	s.t.Helper()
	_, err := s.Delete(deletion.Requested(s.Cause(consent.Delete, true)), s.Records(names...))
	Must(s.t, err)
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Expect checks that a message contains want, or is empty if want is "".
func Expect(t testing.TB, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("got %q, want %q", got, want)
	}
}

// ExpectError is like Expect, for the message of an error. An empty want means no error.
func ExpectError(t testing.TB, err error, want string) {
	t.Helper()
	var message string
	if err != nil {
		message = err.Error()
	}
	Expect(t, message, want)
}

// Equal checks that two values are the same.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Names returns the short names of records, separated by spaces.
func Names(records ...*store.Record) string {
	var short []string
	for _, r := range records {
		if r != nil {
			short = append(short, r.ShortName())
		}
	}
	return strings.Join(short, " ")
}
