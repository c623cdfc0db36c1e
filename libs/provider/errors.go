package provider

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// ErrTargetChanged says that a client found another target at its address, and
// wrote nothing there. The client is closed and Connect is called again.
var ErrTargetChanged = errors.New("another target now answers at the ProviderConfig's address")

// Retry marks err as a refusal for now. A create that says so has made nothing.
//
// Like the other marks it keeps the text of err, survives wrapping with %w,
// overrides the marks inside err, and returns nil for nil.
func Retry(err error) error { return RetryAfter(err, 0) }

// RetryAfter is Retry for a target that said when to come back.
func RetryAfter(err error, wait time.Duration) error {
	return classify(err, providerv1.ErrorClass_ERROR_CLASS_RETRY, wait)
}

// Terminal marks err as a refusal that lasts until the spec or the thing changes.
// A create that says so has made nothing.
func Terminal(err error) error {
	return classify(err, providerv1.ErrorClass_ERROR_CLASS_TERMINAL, 0)
}

// OutcomeUnknown marks err as leaving open whether the write happened. An
// unmarked error from a mutation means the same.
func OutcomeUnknown(err error) error {
	return classify(err, providerv1.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN, 0)
}

// Ended is OutcomeUnknown for a write that is over: it can land within the kind's
// grace, but no later. Setpoint then need not wait for the mutation's deadline.
func Ended(err error) error {
	if err == nil {
		return nil
	}
	return &classedError{error: err, class: providerv1.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN, ended: true}
}

// ConnectFailed marks err as a failure to connect or to log in that every resource of the
// ProviderConfig would meet, so that the config shows it too. An error of Connect needs no mark.
func ConnectFailed(err error) error {
	if err == nil {
		return nil
	}
	return connectError{err}
}

type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

type classedError struct {
	error
	class providerv1.ErrorClass
	wait  time.Duration
	ended bool
}

func (e *classedError) Unwrap() error { return e.error }

func classify(err error, class providerv1.ErrorClass, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return &classedError{error: err, class: class, wait: wait}
}

// markOf returns what may be concluded from err. It follows single wrapping
// only: that one of several joined errors is a refusal says nothing of the rest.
func markOf(err error, unmarked providerv1.ErrorClass) *classedError {
	for ; err != nil; err = errors.Unwrap(err) {
		if classed, ok := err.(*classedError); ok { //nolint:errorlint // errors.As would look into joined errors.
			return classed
		}
		if err == ErrTargetChanged { //nolint:errorlint // So would errors.Is.
			return &classedError{class: providerv1.ErrorClass_ERROR_CLASS_RETRY}
		}
	}
	return &classedError{class: unmarked}
}

// wire returns the mark as the protocol has it.
func (e *classedError) wire(message string) *providerv1.Error {
	return &providerv1.Error{Class: e.class, Message: message, RetryAfter: optionalDuration(e.wait), Ended: e.ended}
}

// refusal marks an error from before any write as definite, whatever it says.
func refusal(err error) error {
	const unknown = providerv1.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN
	if markOf(err, unknown).class == unknown {
		return Retry(err)
	}
	return err
}

type panicError struct{ value, stack string }

func (e *panicError) Error() string { return "the provider panicked: " + e.value }

// guard runs an author's code, so that a panic fails one resource and not all.
func guard(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{fmt.Sprint(value), string(debug.Stack())}
		}
	}()
	return f()
}
