package lifecycle

import (
	"sync"
	"time"
)

// linger is how long a member of a crew waits for another task.
const linger = 500 * time.Millisecond

// Crew is a sync.WaitGroup whose goroutines take one task after another while tasks keep
// coming. Starting a goroutine and growing its stack is a tenth of what a pass costs.
// No task ever waits for another. It is not for others' code, which may leave its thread locked.
type Crew struct {
	tasks     chan func()
	dismissed chan struct{}
	dismiss   sync.Once
	members   sync.WaitGroup
}

// NewCrew returns a crew without members.
func NewCrew() *Crew { return &Crew{tasks: make(chan func()), dismissed: make(chan struct{})} }

// Go starts a task.
func (c *Crew) Go(task func()) {
	select {
	case c.tasks <- task:
	default:
		c.members.Go(func() { c.serve(task) })
	}
}

// Wait returns when every task has ended, those that tasks start meanwhile too.
func (c *Crew) Wait() {
	c.dismiss.Do(func() { close(c.dismissed) })
	c.members.Wait()
}

func (c *Crew) serve(task func()) {
	GrowStack()
	idle := time.NewTimer(linger)
	defer idle.Stop()
	for {
		task()
		idle.Reset(linger)
		select {
		case task = <-c.tasks:
		case <-idle.C:
			return
		case <-c.dismissed:
			return
		}
	}
}
