// Command threads prints the timer slack of a thread that is older than the call to Relax.
package main

import (
	"fmt"
	"runtime"
	"syscall"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/timers"
)

func main() {
	step := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		step <- struct{}{}
		<-step
		slack, _, _ := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0)
		fmt.Print(slack)
		close(step)
	}()
	<-step
	timers.Relax()
	step <- struct{}{}
	<-step
}
