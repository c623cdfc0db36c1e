package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/test/chaos/internal/cluster"
)

// faultWindow is the period in which faults start. Requests continue until the last fault has ended.
const faultWindow = 6 * time.Second

// schedule is everything that a seed determines. How its steps interleave depends on the machine.
type schedule struct {
	seed   uint64
	shape  cluster.Shape
	faults []planned
	// lossless says that no fault can lose a response, so no call may fail and no create may park.
	lossless bool
}

type planned struct {
	fault
	at, duration time.Duration
}

func fullShape() cluster.Shape {
	return cluster.Shape{
		States: 2, Workers: 3, Providers: 2,
		Lease: 1500 * time.Millisecond, Poll: time.Second, Retention: time.Hour, WriteTimeout: writeTimeout, Grace: grace,
	}
}

// scheduleOf gives every third seed one fault alone, each in its turn, and the others a mix.
func scheduleOf(seed uint64) schedule {
	all := faults()
	random := rand.New(rand.NewPCG(seed, 0))
	if seed%3 == 0 {
		return alone(seed, all[(seed/3+uint64(len(all))-1)%uint64(len(all))].name)
	}
	all = slices.DeleteFunc(all, func(f fault) bool { return f.name == natsMinute })
	chosen := make([]fault, 4+random.IntN(5))
	for i := range chosen {
		chosen[i] = oneOf(random, all...)
	}
	return newSchedule(seed, random, chosen)
}

func alone(seed uint64, name string) schedule {
	all := faults()
	f, times := all[slices.IndexFunc(all, func(f fault) bool { return f.name == name })], 3
	if name == natsMinute || name == rollingRestart || name == failover || name == stalledCommit {
		times = 1
	}
	s := newSchedule(seed, rand.New(rand.NewPCG(seed, 0)), slices.Repeat([]fault{f}, times))
	s.lossless = name == rollingRestart
	if s.lossless {
		s.shape.Lease, s.shape.WriteTimeout = 5*time.Second, 30*time.Second
	}
	return s
}

func newSchedule(seed uint64, random *rand.Rand, chosen []fault) schedule {
	s := schedule{seed: seed, shape: fullShape()}
	s.shape.Composites = true
	if seed%2 == 0 {
		s.shape.Retention = 2 * time.Second
	}
	for _, f := range chosen {
		at := time.Second + time.Duration(random.Int64N(int64(faultWindow-time.Second)))
		s.faults = append(s.faults, planned{f, at, time.Duration(500+random.IntN(2500)) * time.Millisecond})
		s.shape.Standby = s.shape.Standby || f.name == failover
	}
	slices.SortFunc(s.faults, func(a, b planned) int { return int(a.at - b.at) })
	return s
}

func (s schedule) String() string {
	var names []string
	for _, p := range s.faults {
		names = append(names, p.name)
	}
	return strings.Join(slices.Compact(names), "; ")
}
