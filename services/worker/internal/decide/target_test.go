package decide_test

import (
	"fmt"
	"slices"
	"time"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// target is a model of an external system. It does everything that a kind's traits allow: a call may take effect as
// late as its deadline, and a new external resource may stay invisible for the whole grace period.
type target struct {
	traits *providerv1.Traits
	// stamps and incarnations say whether the target supports those.
	stamps, incarnations bool

	now       time.Time
	externals []*external
	made      int
	pending   []delayedCall
}

type spec struct{ size, shape int }

type external struct {
	spec
	name, key, stamp string
	incarnation      string
	shows            time.Time
	// ours is true if one of the resource's calls created it. kept is true if it was then deliberately left in
	// place.
	ours, kept bool
}

// delayedCall is a call that has not taken effect yet.
type delayedCall struct {
	at     time.Time
	create bool
	apply  func() (*providerv1.Done, bool)
}

func (w *target) advance(by time.Duration) {
	end := w.now.Add(by)
	slices.SortStableFunc(w.pending, func(a, b delayedCall) int { return a.at.Compare(b.at) })
	for ; len(w.pending) > 0 && !w.pending[0].at.After(end); w.pending = w.pending[1:] {
		w.now = w.pending[0].at
		w.pending[0].apply()
	}
	w.now = end
}

func (w *target) find(matches func(*external) bool) *external {
	if i := slices.IndexFunc(w.externals, matches); i >= 0 {
		return w.externals[i]
	}
	return nil
}

// add creates an external resource, unless its name is taken.
func (w *target) add(ext *external) (*providerv1.Done, bool) {
	w.made++
	if w.traits.GetFoundBy() != byName {
		ext.name = fmt.Sprint("id-", w.made)
	}
	if w.find(func(other *external) bool { return other.name == ext.name }) != nil {
		return nil, false
	}
	if w.incarnations {
		ext.incarnation = fmt.Sprint(w.made)
	}
	w.externals = append(w.externals, ext)
	return &providerv1.Done{ExternalName: ext.name, Incarnation: ext.incarnation}, true
}

func (w *target) remove(ext *external) {
	w.externals = slices.DeleteFunc(w.externals, func(other *external) bool { return other == ext })
}

func (w *target) observe(name, key string, wanted spec) (*providerv1.Observation, *external) {
	got := &providerv1.Observation{Target: "server"}
	ext := w.find(func(ext *external) bool {
		return !w.now.Before(ext.shows) &&
			(ext.name == name || name == "" && w.traits.GetFoundBy() == byKey && key != "" && ext.key == key)
	})
	if ext == nil {
		return got, nil
	}
	got.Exists = true
	got.ExternalName = ext.name
	got.Stamp = ext.stamp
	got.Incarnation = ext.incarnation
	if ext.size != wanted.size {
		got.Differences = append(got.Differences, &providerv1.Difference{Path: "size"})
	}
	if ext.shape != wanted.shape {
		got.Differences = append(got.Differences, &providerv1.Difference{
			Path: "shape", Desired: fmt.Sprint(wanted.shape), Observed: fmt.Sprint(ext.shape), RequiresReplace: true,
		})
	}
	return got, ext
}
