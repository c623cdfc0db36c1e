package control

import (
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// unfinished returns the resources that are affected by the changed ones, directly or not, and have not converged
// since. A user of a ProviderConfig counts until it has had a pass for the serial number since.
//
// Its reads share no snapshot. A change is passed on to a resource's dependants in the commit in which that resource
// converges, so reading each resource before its dependants misses nothing.
func unfinished(tx *store.Tx, changed []store.Dependant, since int64) []store.Dependant {
	w := dependantWalk{tx: tx, since: since, visited: map[string]bool{}, pending: map[string]store.Dependant{}}
	for _, kind := range tx.Kinds().All() {
		if kind.IsConfig() || kind.Composite() {
			w.passive = append(w.passive, kind.Name)
		}
	}
	for level := w.partition(changed); len(level) > 0; {
		level = w.partition(w.next(level))
	}
	// The passes that were just counted as finished may have recorded connection errors on their configs.
	for _, config := range tx.Identify(w.configs) {
		if config.Health == health.Failing {
			w.pending[config.UID] = config
		}
	}
	return slices.Collect(maps.Values(w.pending))
}

type dependantWalk struct {
	tx    *store.Tx
	since int64
	// passive are the kinds whose resources react to changes in others without getting a new generation.
	passive []string
	// visited and pending are keyed by UID. configs has the UIDs of the ProviderConfigs that were visited.
	visited map[string]bool
	pending map[string]store.Dependant
	configs []string
}

// partition records the pending dependants among found, and returns the finished ones that were not yet visited.
func (w *dependantWalk) partition(found []store.Dependant) (finished []store.Dependant) {
	for _, d := range found {
		if _, known := w.pending[d.UID]; d.Pending && (!known || !d.Undecided) {
			w.pending[d.UID] = d
		} else if !d.Pending && !w.visited[d.UID] {
			w.visited[d.UID] = true
			finished = append(finished, d)
		}
	}
	return finished
}

// next returns the resources that are directly affected by changes to those of a level.
func (w *dependantWalk) next(level []store.Dependant) []store.Dependant {
	fanningOut := w.fanningOut(level)
	var uids, configs, targets, prefixes []string
	for _, d := range level {
		uids = append(uids, d.UID)
		name, namespace, resource := key.Split(d.Key)
		if w.tx.Kinds().Followed(name) {
			targets = append(targets, key.Topic(name, namespace, ""), key.Topic(name, namespace, resource))
			prefixes = append(prefixes, key.LabelTopic(name, namespace, ""))
		}
		switch kind := w.tx.Kinds().Get(name); {
		case kind == nil, !kind.Namespaced():
		case kind.IsConfig():
			configs = append(configs, d.Key)
			w.configs = append(w.configs, d.UID)
		default:
			targets = append(targets, d.Key)
		}
	}
	slices.Sort(prefixes)
	// Once a composite has been claimed, Dependants returns it if the change affects it.
	found := slices.DeleteFunc(w.tx.Followers(targets, slices.Compact(prefixes), w.passive), func(d store.Dependant) bool {
		name, _, _ := key.Split(d.Key)
		return !d.Pending && w.tx.Kinds().Get(name).Composite()
	})
	if len(configs) > 0 {
		found = append(found, w.tx.UsersAwaitingPass(configs, w.since)...)
	}
	found = append(found, fanningOut...)
	for i := range found {
		found[i].Undecided = true
	}
	return append(found, w.tx.Dependants(uids)...)
}

// fanningOut returns, as pending, the resources of a level whose changes may not have reached all their users yet. It
// must be called before their users are read.
func (w *dependantWalk) fanningOut(level []store.Dependant) (pending []store.Dependant) {
	// This has the key of each source, and for a topic the prefix of the keys that it can stand for.
	running := map[string]bool{}
	for _, fanOut := range w.tx.FanOuts() {
		name, namespace, _ := key.Split(strings.TrimPrefix(fanOut.Subject, "~"))
		switch kind := w.tx.Kinds().Get(name); {
		case key.IsTopic(fanOut.Subject):
			running[key.New(name, namespace, "")] = true
		case kind != nil && key.IsKindPrefix(fanOut.Subject):
			running[kind.Source()] = true
		default:
			running[fanOut.Subject] = true
		}
	}
	for _, d := range level {
		if name, namespace, _ := key.Split(d.Key); running[d.Key] || running[key.New(name, namespace, "")] {
			pending = append(pending, store.Dependant{UID: d.UID, Key: d.Key, Pending: true, Scheduled: true})
		}
	}
	return pending
}
