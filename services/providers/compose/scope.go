package compose

import (
	"errors"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"
)

// waiting means that a value is not available yet. It is not a failure: whatever needs the value stays as it
// is.
type waiting struct {
	// on names a resource, as in "role/app", and why completes the sentence.
	on, why string
	// cause, if it is set, is what that resource waits for. It takes the place of why.
	cause *waiting
	// notFound is true if nothing in progress will provide the value.
	notFound bool
}

// lacksValue returns the wait for a value that a resource does not have.
func lacksValue(source string, err error) *waiting {
	return &waiting{on: source, why: "lacks a value: " + err.Error(), notFound: true}
}

func (w *waiting) Error() string {
	if w.cause != nil {
		return w.on + " waits for " + w.cause.on + ", which" + strings.TrimPrefix(w.cause.Error(), w.cause.on)
	}
	return w.on + " " + w.why
}

func asWaiting(err error) *waiting {
	w, _ := errors.AsType[*waiting](err)
	return w
}

// scope is what the expressions of one template can read.
type scope struct {
	*pass
	// item has the variables of forEach, and in readyWhen the resource under its own id.
	item map[string]binding
	// forStatus lets resources be read before they are ready.
	forStatus bool
}

type binding struct {
	value any
	// source names the resource that the value came from, if any.
	source string
}

func (s scope) countOutput(at location, textBytes int) error {
	if err := s.output.take(textBytes); err != nil {
		return at.errorf("%w", err)
	}
	return nil
}

// lookups provides the variables of one evaluation, and records which it asked for. That way an expression
// waits only for the resources in the branches that it takes.
type lookups struct {
	scope
	source  string
	blocked *waiting
}

func (l *lookups) Parent() interpreter.Activation { return nil }

func (l *lookups) ResolveName(name string) (any, bool) {
	if b, ok := l.item[name]; ok {
		if b.source != "" {
			l.source = b.source
		}
		return b.value, true
	}
	g := l.groups[name]
	if g == nil {
		v, ok := l.globals[name]
		return v, ok
	}
	if obstacle := g.unreadable(l.forStatus); obstacle != nil {
		if l.blocked == nil {
			l.blocked = obstacle
		}
		return types.NewErr("%s is not available", name), true
	}
	l.source = g.title()
	return g.value(), true
}
