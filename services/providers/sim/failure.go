package sim

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

type failure struct {
	On           simworld.Op   `json:"on" setpoint:"required" enum:"create,update,delete,observe" description:"The call that fails."`
	Message      string        `json:"message" description:"The error's text."`
	Class        string        `json:"class" enum:"retry,terminal,throttle,unknown,late,hang,panic" description:"How it fails; retry unless given. With unknown and panic the write happens and its answer is lost, with late it happens afterwards, and with hang nothing happens until the deadline."`
	After        time.Duration `json:"after" description:"With throttle, how long to stay away; with late, how long until the write happens."`
	Times        int32         `json:"times" minimum:"1" description:"How many calls fail; all of them unless given."`
	EchoPassword bool          `json:"echoPassword" description:"Puts the password in the error's text, to show that it is masked."`
}

const (
	classTerminal = "terminal"
	classThrottle = "throttle"
	classUnknown  = "unknown"
	classLate     = "late"
	classHang     = "hang"
	classPanic    = "panic"
)

// failures counts, by UID, how often each resource has failed since its fail field last changed.
type failures struct {
	mu     sync.Mutex
	counts map[string]failureCount
}

type failureCount struct {
	asked failure
	times int32
}

// failsNow reports whether this call is to fail, and counts it if so.
func (f *failures) failsNow(op simworld.Op, r *resource) bool {
	asked := r.Spec.Fail
	if asked.On != op || asked.Times == 0 {
		return asked.On == op
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	count := f.counts[r.UID]
	if count.asked != asked {
		count = failureCount{asked: asked}
	}
	if count.times >= asked.Times {
		return false
	}
	count.times++
	f.counts[r.UID] = count
	return true
}

func (f *failures) forget(uid string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.counts, uid)
}

func (s *spec) failure() error {
	text := cmp.Or(s.Fail.Message, "the "+string(s.Fail.On)+" failed, as spec.forProvider.fail asks")
	if s.Fail.EchoPassword {
		text += " (password " + s.Password.Reveal() + ")"
	}
	switch err := errors.New(text); s.Fail.Class {
	case classTerminal:
		return provider.Terminal(err)
	case classThrottle:
		return provider.RetryAfter(err, s.Fail.After)
	case classUnknown, classLate, classHang:
		return provider.OutcomeUnknown(err)
	case classPanic:
		panic(text)
	default:
		return provider.Retry(err)
	}
}
