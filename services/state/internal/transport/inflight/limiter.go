// Package inflight bounds the memory that callers of the API can make a replica hold.
//
// A call reserves the size of its request from a budget before the request is decoded, and keeps it until the call
// ends. A call that does not fit is refused as OVERLOADED, and has done nothing. Each class of call has its own budget,
// so overload in one class blocks no other. Workers need no budget, since their slots bound what they send.
package inflight

import (
	"sync"

	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

const (
	// The budgets of writes together fit in the part of the store's queue that edits may use.
	largeBudget  = 48 << 20
	writeBudget  = 24 << 20
	stopBudget   = 4 << 20
	readBudget   = 16 << 20
	watchBudget  = 32 << 20
	signInBudget = 4 << 20
	// SmallRequest is the size above which a request uses the budget for large requests, whatever its class.
	SmallRequest = 64 << 10
	// callOverhead is an estimate of the memory of a call's goroutine and buffers.
	callOverhead = 8 << 10
)

// Limiter admits the calls of one replica.
type Limiter struct {
	large   budget
	classes map[control.Class]*class
}

type class struct {
	budget
	readers *readers
}

// New returns a limiter whose budgets are unused.
func New() *Limiter {
	newClass := func(name string, size int) *class {
		return &class{budget: budget{name: name, size: size}, readers: newReaders()}
	}
	return &Limiter{
		large: budget{name: "large requests", size: largeBudget},
		classes: map[control.Class]*class{
			control.Writes:  newClass("writes", writeBudget),
			control.Stops:   newClass("pauses and freezes", stopBudget),
			control.Reads:   newClass("reads", readBudget),
			control.Watches: newClass("watches", watchBudget),
			control.SignIns: newClass("sign-ins", signInBudget),
		},
	}
}

type budget struct {
	name string
	size int

	mu   sync.Mutex
	used int
}

// resize changes a call's share of the budget. The only call in a budget may exceed it, so that no request is refused
// for ever.
func (b *budget) resize(from, to int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if others := b.used - from; to > from && others > 0 && others+to > b.size {
		return overloaded(b.name)
	}
	b.used += to - from
	return nil
}

func overloaded(what string) error {
	return fault.New(fault.Overloaded,
		"the server has as many %s under way as it can hold; this call did nothing, try again shortly", what)
}

// Reservation is one call's share of a budget. It is not safe for concurrent use.
type Reservation struct {
	limiter *Limiter
	class   *class
	budget  *budget
	bytes   int
}

// Admit reserves the overhead of a call whose request has yet to be read. The caller must call Release.
func (l *Limiter) Admit(class control.Class) (*Reservation, error) {
	r := &Reservation{limiter: l, class: l.classes[class]}
	return r, r.Resize(0)
}

// Resize changes the reservation to cover a request that takes so many bytes of memory.
func (r *Reservation) Resize(bytes int) error {
	b := &r.class.budget
	if bytes > SmallRequest && r.needsNoToken() {
		return r.CheckSize(int64(bytes))
	} else if bytes > SmallRequest {
		b = &r.limiter.large
	}
	if b != r.budget {
		r.Release()
	}
	if err := b.resize(r.bytes, bytes+callOverhead); err != nil {
		return err
	}
	r.budget, r.bytes = b, bytes+callOverhead
	return nil
}

// Release frees the reservation. It may be called more than once.
func (r *Reservation) Release() {
	if r.budget != nil {
		_ = r.budget.resize(r.bytes, 0) // Shrinking cannot fail.
		r.budget, r.bytes = nil, 0
	}
}
