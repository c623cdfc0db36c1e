package provider

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/version"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/kinds/composite"
	"github.com/setpoint/setpoint/services/state/internal/kinds/providerconfig"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const largeDescription = 1 << 20

// Description is a worker's report about a Provider. Its kinds are built before the store is locked, since there
// may be thousands.
type Description struct {
	*workerv1.Described
	kinds []*catalog.Kind
	err   error
}

// Read builds the kinds that a provider has described.
func Read(described *workerv1.Described) *Description {
	r := &Description{Described: described}
	if described.GetDescription() != nil {
		r.kinds, r.err = catalog.FromDescription(described.GetProvider(), described.GetDescription())
	}
	// Free a large description at once. The garbage collector lets the heap grow to a multiple of what was live at its
	// last run, and that must not include the description.
	if proto.Size(described.GetDescription()) > largeDescription {
		described.Description.Kinds = nil
		runtime.GC() // gRPC's pooled buffers survive one collection, so two are needed.
		debug.FreeOSMemory()
	}
	return r
}

// Revision returns the revision of the description that a Provider has registered. It returns "" if another version
// of Setpoint registered it, since that version may have built different kinds from the same description.
func Revision(provider *store.Record) string {
	if revision, ok := strings.CutPrefix(provider.GetDescriptionRevision(), version.String()+" "); ok {
		return revision
	}
	return ""
}

// Register stores the kinds that a Provider has described, all or none.
func Register(w *write.Writer, provider *store.Record, described *Description) error {
	meta := provider.Meta()
	if described.GetGeneration() != meta.GetGeneration() || described.GetProvider() != meta.GetName() {
		return nil
	}
	s, err := status.Parse(provider.Status())
	if err != nil {
		return err
	}
	ready := status.Condition{
		Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: meta.GetGeneration(),
	}
	synced := status.Condition{
		Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess, ObservedGeneration: meta.GetGeneration(),
	}
	next := provider.Clone()
	source := provider.Key()
	problem := described.GetError()
	revision := described.GetDescription().GetRevision()
	// If a replica of another version served the claim, the report may have only the revision and no kinds.
	onlyRevision := described.err != nil && strings.HasSuffix(provider.GetDescriptionRevision(), " "+revision)
	known := revision != "" && (revision == Revision(provider) || onlyRevision)
	if problem == "" && !known {
		if err := setKinds(w, source, described); err != nil {
			problem = "the provider's kinds cannot be registered: " + err.Error()
		} else {
			next.DescriptionRevision = version.String() + " " + revision
			s.Version = described.GetDescription().GetVersion()
			s.Kinds = nil
			for _, k := range w.Kinds().Of(source) {
				s.Kinds = append(s.Kinds, k.Name)
			}
		}
	}
	if problem == "" && s.Get(status.Ready).ObservedGeneration != meta.GetGeneration() {
		// The provider's address has changed, so its streams of hints must be reopened.
		for _, k := range w.Kinds().Of(source) {
			reopenHints(w, k)
		}
	}
	if problem != "" {
		ready.Status, ready.Reason = status.False, status.Unavailable
		ready.ObservedGeneration = s.Get(status.Ready).ObservedGeneration
		synced.Status, synced.Reason, synced.Message = status.False, status.ReconcileError, problem
		w.Warn(provider, "CannotRegisterKinds", problem)
	}
	s.Set(ready, w.Now())
	s.Set(synced, w.Now())
	next.Resource.Status = s.String()
	w.UpdateStatus(next)
	// A provider that has recovered or has a new version may render its composite resources differently.
	if problem == "" && next.Status() != provider.Status() {
		w.Tx.WakeUsers(next.Key(), workerv1.Lane_LANE_EDIT)
		composite.WakeInstances(w, next)
	}
	return nil
}

// setKinds registers the described kinds. It also reopens the streams of hints if the provider has started or
// stopped offering them.
func setKinds(w *write.Writer, source string, described *Description) error {
	next, err := described.kinds, described.err
	if err != nil {
		return err
	}
	before := w.Kinds()
	for _, k := range next {
		if other := before.Get(k.Name); other != nil && other.Source() != source {
			return fmt.Errorf("%s is already served by %s", k.Name, key.Short(other.Source()))
		}
	}
	err = w.Tx.Try(func() error {
		w.Tx.SetKinds(source, next...)
		return w.CheckKinds(source, before.Of(source))
	})
	if err != nil {
		return err
	}
	for _, k := range next {
		if old := before.Get(k.Name); old != nil && k.Record.GetWatches() != old.Record.GetWatches() {
			reopenHints(w, k)
		}
	}
	return nil
}

func reopenHints(w *write.Writer, k *catalog.Kind) {
	if k.IsConfig() {
		for _, config := range w.OfKind(k.Name, store.Filter{}) {
			providerconfig.ReopenHints(w, config)
		}
	}
}
