// Package judge decides whether a run kept Setpoint's promises. It does no I/O. It uses only what clients saw and the
// journal of the simulated external system.
package judge

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// Violation is a broken promise.
type Violation struct {
	// Promise is one of the constants below.
	Promise string
	Detail  string
}

// The promises.
const (
	Linearizable = "clients see one history"
	NoGap        = "a watch has no gap"
	NeverTwice   = "nothing is created twice"
	NoHarm       = "nothing is written or deleted by mistake"
	Consented    = "nothing is destroyed without consent"
	OnePass      = "one pass at a time"
	Converges    = "everything converges"
	StaysQuiet   = "a further pass writes nothing"
	NoLeak       = "no goroutine or connection leaks"
	Graceful     = "a rolling restart goes unnoticed"
)

func (v *Violation) Error() string { return v.Promise + ": " + v.Detail }

// Broken returns a Violation.
func Broken(promise, format string, args ...any) error {
	return &Violation{promise, fmt.Sprintf(format, args...)}
}

// Verb is what a client asked for.
type Verb string

// The verbs. Swap is an apply that holds only if the resource is as it was read.
const (
	Apply  Verb = "apply"
	Swap   Verb = "swap"
	Patch  Verb = "patch"
	Delete Verb = "delete"
	Get    Verb = "get"
)

// Seen is a resource as a client saw it.
type Seen struct {
	UID        string `json:",omitempty"`
	Generation int64  `json:",omitempty"`
	Value      string `json:",omitempty"`
	Deleting   bool   `json:",omitempty"`
}

// Op is one request, from its first attempt to the answer of its last.
type Op struct {
	Client     int
	Began, End time.Time
	Verb       Verb
	// Key is "kind/name".
	Key string
	// Value is the value to write, and is unique to this Op. Read is the state that a Swap expects.
	Value string `json:",omitempty"`
	Read  Seen   `json:",omitzero"`

	// Refusal is the reason of an error. Otherwise Result is the resource, at Version.
	Refusal  string `json:",omitempty"`
	Result   Seen   `json:",omitzero"`
	Version  string `json:",omitempty"`
	Gone     bool   `json:",omitempty"`
	Attempts int
}

// step reports whether op's response is possible in a state, and returns the next state. The zero Seen means that the
// resource is absent, which may happen at any time after a delete.
func step(s Seen, op Op) (bool, Seen) {
	absent := s == Seen{} || s.Deleting
	next := Seen{UID: s.UID, Generation: s.Generation + 1, Value: op.Value, Deleting: s.Deleting}
	switch {
	case op.Refusal == "NOT_FOUND":
		return absent && op.Verb != Apply && op.Verb != Swap, Seen{}
	case op.Refusal == "BEING_DELETED":
		return s.Deleting && (op.Verb == Apply || op.Verb == Swap), s
	case op.Refusal != "":
		// A status changes a version too, so a swap may always fail.
		return op.Refusal == "CONFLICT" && op.Verb == Swap, s
	case op.Verb == Get:
		return op.Result == s, s
	case op.Verb == Apply && absent:
		return op.Result == Seen{UID: op.Result.UID, Generation: 1, Value: op.Value} && op.Result.UID != s.UID, op.Result
	case op.Verb == Swap && (absent || s != op.Read):
		return false, s
	case op.Verb == Delete && s.Deleting:
		next = s
	case op.Verb == Delete:
		next.Value, next.Deleting = s.Value, true
	}
	if op.Gone {
		return op.Result == next, Seen{}
	}
	return op.Result == next, next
}

// History checks that the requests on each resource happened one at a time, each at
// some moment between its start and its answer.
func History(ops []Op) error {
	model := porcupine.Model{
		Init: func() any { return Seen{} },
		Step: func(state, input, _ any) (bool, any) {
			s, _ := state.(Seen)
			op, _ := input.(Op)
			return step(s, op)
		},
	}
	byKey := map[string][]porcupine.Operation{}
	for _, op := range ops {
		byKey[op.Key] = append(byKey[op.Key], porcupine.Operation{
			ClientId: op.Client, Input: op, Call: int64(op.Began.Sub(ops[0].Began)), Return: int64(op.End.Sub(ops[0].Began)),
		})
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if result := porcupine.CheckOperationsTimeout(model, byKey[key], time.Minute); result != porcupine.Ok {
			return Broken(Linearizable, "the %d requests on %s have no order that explains their answers (%s)",
				len(byKey[key]), key, result)
		}
	}
	return nil
}
