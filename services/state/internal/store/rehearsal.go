package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"time"
)

const (
	// maxRehearsals is how often an operation is rehearsed. If its inputs have still changed after that, it computes
	// under the lock.
	maxRehearsals = 3
	// computeAllowance is how long one operation may spend in Precomputed under the lock, on results that are each quick.
	computeAllowance = 15 * time.Millisecond
)

var errNeedsRehearsal = errors.New("the operation has to be rehearsed without the lock")

// rehearsal keeps the slow results of an operation from a run without the lock, for its run under the lock.
type rehearsal struct {
	count   int
	results map[[sha256.Size]byte]precomputed
	// spent and needed describe the current run under the lock.
	spent  time.Duration
	needed bool
}

type precomputed struct {
	value any
	err   error
}

// Precomputed returns the result of compute, which must depend on nothing but the kinds and what inputs returns. The
// caller must not modify the result.
//
// It keeps slow work from running under the store's lock. If the work is known to be slow, or the operation has used up
// its allowance, it fails. The operation is then undone, rehearsed without the lock, and run again. That run gets the
// rehearsal's result if the inputs are still the same.
func Precomputed[T any](tx *Tx, slow bool, inputs func() []byte, compute func() (T, error)) (result T, err error) {
	if tx.op == nil || tx.op.DryRun {
		return compute()
	}
	r := &tx.op.rehearsal
	var id [sha256.Size]byte
	if r.count > 0 {
		id = sha256.Sum256(binary.AppendVarint(inputs(), tx.kindsVersion))
	}
	if known, ok := r.results[id]; ok {
		result, _ = known.value.(T)
		return result, known.err
	}
	if tx.view {
		result, err = compute()
		r.results[id] = precomputed{result, err}
		return result, err
	}
	if (slow || r.spent > computeAllowance) && r.count < maxRehearsals {
		r.needed = true
		return result, errNeedsRehearsal
	}
	began := time.Now()
	defer func() { r.spent += time.Since(began) }()
	return compute()
}

// begin counts a rehearsal that is about to start.
func (r *rehearsal) begin() {
	if r.count == 0 {
		r.results = map[[sha256.Size]byte]precomputed{}
	}
	r.count++
}

// runWithoutLock runs an operation on what is committed, and stores nothing.
func (s *Store) runWithoutLock(p *pending) error {
	return s.View(p.ctx, p.Needs, func(tx *Tx) error { return s.run(tx, p) })
}
