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

// Retry classifies err as a temporary failure. A create that returns it must have created nothing.
//
// Like the other functions that classify errors, it keeps the text of err, overrides any class inside err, and
// returns nil for nil. The class survives wrapping with %w.
func Retry(err error) error { return RetryAfter(err, 0) }

// RetryAfter is like Retry, for a target that said how long to wait.
func RetryAfter(err error, wait time.Duration) error {
	return classify(err, providerv1.ErrorClass_ERROR_CLASS_RETRY, wait)
}

// Terminal classifies err as a failure that lasts until the spec or the external resource changes. A create that
// returns it must have created nothing.
func Terminal(err error) error {
	return classify(err, providerv1.ErrorClass_ERROR_CLASS_TERMINAL, 0)
}

// OutcomeUnknown classifies err as a failure after which the write may or may not have happened. An unclassified
// error from a mutation means the same.
func OutcomeUnknown(err error) error {
	return classify(err, providerv1.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN, 0)
}

// Ended is like OutcomeUnknown, for a write that has finished: it can take effect within the kind's grace period,
// but not later. Setpoint then need not wait for the mutation's deadline.
func Ended(err error) error {
	if err == nil {
		return nil
	}
	return &classifiedError{error: err, class: providerv1.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN, ended: true}
}

// ConnectFailed classifies err as a failure to connect or log in that affects every resource of the
// ProviderConfig, so that the config's status shows it too. Errors from Connect are classified this way automatically.
func ConnectFailed(err error) error {
	if err == nil {
		return nil
	}
	return connectError{err}
}

type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

type classifiedError struct {
	error
	class providerv1.ErrorClass
	wait  time.Duration
	ended bool
}

func (e *classifiedError) Unwrap() error { return e.error }

func classify(err error, class providerv1.ErrorClass, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return &classifiedError{error: err, class: class, wait: wait}
}

// classOf returns the class of err. It does not look into joined errors, because the class of one of them says
// nothing about the others.
func classOf(err error, unmarked providerv1.ErrorClass) *classifiedError {
	for ; err != nil; err = errors.Unwrap(err) {
		if classed, ok := err.(*classifiedError); ok { //nolint:errorlint // errors.As would look into joined errors.
			return classed
		}
		if err == ErrTargetChanged { //nolint:errorlint // So would errors.Is.
			return &classifiedError{class: providerv1.ErrorClass_ERROR_CLASS_RETRY}
		}
	}
	return &classifiedError{class: unmarked}
}

// wire converts the error to the protocol's message.
func (e *classifiedError) wire(message string) *providerv1.Error {
	return &providerv1.Error{Class: e.class, Message: message, RetryAfter: optionalDuration(e.wait), Ended: e.ended}
}

// beforeWrite classifies an error that occurred before any write, so that its outcome is never unknown.
func beforeWrite(err error) error {
	const unknown = providerv1.ErrorClass_ERROR_CLASS_OUTCOME_UNKNOWN
	if classOf(err, unknown).class == unknown {
		return Retry(err)
	}
	return err
}

type panicError struct{ value, stack string }

func (e *panicError) Error() string { return "the provider panicked: " + e.value }

// recovering runs the provider author's code and turns a panic into an error, so that only one resource fails.
func recovering(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{fmt.Sprint(value), string(debug.Stack())}
		}
	}()
	return f()
}
