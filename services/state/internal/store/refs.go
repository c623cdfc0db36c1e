package store

import (
	"iter"
	"slices"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
)

func (f *flush) references() {
	var addedTargets, addedSources, removedTargets, removedSources []string
	sameKey := func(a, b *storev1.Reference) bool { return a.GetKey() == b.GetKey() }
	for _, w := range f.written {
		sameReferences := slices.EqualFunc(w.was.GetReferences(), w.is.GetReferences(), sameKey)
		if sameReferences && slices.Equal(w.was.GetTopics(), w.is.GetTopics()) {
			continue
		}
		uid := w.uid
		before := targets(w.was)
		after := targets(w.is)
		for _, target := range after {
			if _, had := slices.BinarySearch(before, target); !had {
				addedTargets = append(addedTargets, target)
				addedSources = append(addedSources, uid)
			}
		}
		for _, target := range before {
			if _, has := slices.BinarySearch(after, target); !has {
				removedTargets = append(removedTargets, target)
				removedSources = append(removedSources, uid)
			}
		}
	}
	f.exec(len(removedTargets), `DELETE FROM refs USING unnest($1::text[], $2::text[]::uuid[]) u (t, s)
		WHERE target = ANY(ARRAY[t]) AND source BETWEEN s AND s`,
		removedTargets, removedSources)
	f.exec(len(addedTargets), `INSERT INTO refs (target, source) SELECT unnest($1::text[]), unnest($2::text[]::uuid[])`,
		addedTargets, addedSources)
}

// eachTarget yields the keys that a record refers to, and the topics that it follows.
func eachTarget(r *Record) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, ref := range r.GetReferences() {
			if !yield(ref.GetKey()) {
				return
			}
		}
		slices.Values(r.GetTopics())(yield)
	}
}

func hasTarget(r *Record, wanted func(string) bool) bool {
	for target := range eachTarget(r) {
		if wanted(target) {
			return true
		}
	}
	return false
}

// targets returns the targets of a record's rows in the refs table, sorted and without duplicates.
func targets(r *Record) []string { return slices.Compact(slices.Sorted(eachTarget(r))) }
