package timers

import (
	"syscall"
	"time"
)

const (
	// slack is how late a timer may fire. Go's own timers are no more exact in an idle process.
	slack = time.Millisecond
	// kernelSlack is Linux's default. Any other is an operator's choice.
	kernelSlack = 50 * time.Microsecond
)

// Relax gives every thread more timer slack, which programs that it starts inherit.
// In a build with cgo it does nothing, since Go cannot then reach all threads.
func Relax() {
	current, _, _ := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0)
	if time.Duration(current) != kernelSlack {
		return
	}
	// A refusal costs only speed.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(slack), 0)
}
