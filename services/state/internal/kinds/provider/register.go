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

// Description is what a report says about a Provider. Its kinds are worked out before
// the store is locked, since there may be thousands.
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
	// The heap may grow to a multiple of what the last collection found, which must not include this.
	if proto.Size(described.GetDescription()) > largeDescription {
		described.Description.Kinds = nil
		runtime.GC() // gRPC's pooled buffers outlast one collection.
		debug.FreeOSMemory()
	}
	return r
}

// Revision returns that of the description which a Provider has registered. Another
// version of Setpoint may make other kinds of the same one, so to that there is none.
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
	ready := status.Condition{Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: meta.GetGeneration()}
	synced := status.Condition{Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess, ObservedGeneration: meta.GetGeneration()}
	next, source := provider.Clone(), provider.Key()
	problem, revision := described.GetError(), described.GetDescription().GetRevision()
	// The claim may have come from a replica of another version, and so have brought back only the revision.
	known := revision != "" && (revision == Revision(provider) || described.err != nil && strings.HasSuffix(provider.GetDescriptionRevision(), " "+revision))
	if problem == "" && !known {
		if err := setKinds(w, source, described); err != nil {
			problem = "the provider's kinds cannot be registered: " + err.Error()
		} else {
			next.DescriptionRevision, s.Version, s.Kinds = version.String()+" "+revision, described.GetDescription().GetVersion(), nil
			for _, k := range w.Kinds().Of(source) {
				s.Kinds = append(s.Kinds, k.Name)
			}
		}
	}
	if problem == "" && s.Get(status.Ready).ObservedGeneration != meta.GetGeneration() {
		// It has moved, so its streams of hints are opened anew.
		for _, k := range w.Kinds().Of(source) {
			reopenHints(w, k)
		}
	}
	if problem != "" {
		ready.Status, ready.Reason, ready.ObservedGeneration = status.False, status.Unavailable, s.Get(status.Ready).ObservedGeneration
		synced.Status, synced.Reason, synced.Message = status.False, status.ReconcileError, problem
		w.Warn(provider, "CannotRegisterKinds", problem)
	}
	s.Set(ready, w.Now())
	s.Set(synced, w.Now())
	next.Resource.Status = s.String()
	w.UpdateStatus(next)
	// A provider that is back, or of another version, may make something else of its composites.
	if problem == "" && next.Status() != provider.Status() {
		w.Tx.WakeUsers(next.Key(), workerv1.Lane_LANE_EDIT)
		composite.WakeInstances(w, next)
	}
	return nil
}

// setKinds also opens the provider's streams of hints, if it has gained them.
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
