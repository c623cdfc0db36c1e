package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"time"
)

// A rehearsal keeps a slow computation, such as validating a large spec, from running under the store's lock:
//
//  1. Under the lock, the operation asks Precomputed for a slow result and gets errNeedsRehearsal. It is undone.
//  2. Store.Do runs the operation again without the lock. Nothing is stored, but Precomputed remembers each result.
//  3. The operation runs under the lock once more, and gets the remembered results whose inputs have not changed.

const (
	// maxRehearsals is the most times that one operation is rehearsed. If its inputs keep changing, it then does the
	// computation under the lock.
	maxRehearsals = 3
	// computeAllowance is the total time that one operation may spend on quick computations under the lock, before it
	// is rehearsed as well.
	computeAllowance = 15 * time.Millisecond
)

var errNeedsRehearsal = errors.New("the operation has to be rehearsed without the lock")

// rehearsal keeps the slow results of an operation from a run without the lock, for its run under the lock.
type rehearsal struct {
	count   int
	results map[[sha256.Size]byte]precomputed
	// spent is how long the current run has computed under the lock, and needed says that it has asked for a rehearsal.
	spent  time.Duration
	needed bool
}

type precomputed struct {
	value any
	err   error
}

// Precomputed returns the result of compute. A remembered result is found by the bytes that inputs returns and by the
// version of the catalog of kinds, so those must identify it. The caller must not modify the result.
//
// If slow is true or the operation has used up computeAllowance, and no result is remembered, it returns an error that
// asks for a rehearsal. The caller should return that error like any other. It never reaches the caller of Store.Do.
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
