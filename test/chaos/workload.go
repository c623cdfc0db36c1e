package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
	"github.com/setpoint/setpoint/test/chaos/internal/judge"
)

// A few names of each kind are fought over. The many others are left alone for long
// enough that a pass which was frozen finds its generation unchanged.
const (
	hotNames  = 2
	coldNames = 24
)

// The times that specs ask for. A stale read ends within the grace, and a slow or late
// write within the timeout: that is what a provider promises by stating them.
const (
	writeTimeout = 4 * time.Second
	grace        = time.Second
	staleFor     = 400 * time.Millisecond
	slowWrite    = 1300 * time.Millisecond
	lateBy       = 900 * time.Millisecond
)

func kinds() []string { return []string{"widget", "gadget", "gizmo"} }

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func someKey(random *rand.Rand) string {
	return fmt.Sprintf("%s/n%d", oneOf(random, kinds()...), random.IntN(oneOf(random, hotNames, hotNames+coldNames, hotNames+coldNames)))
}

// behaviour returns members of forProvider that make the target hard to deal with.
// A gentle one never loses an answer.
func behaviour(random *rand.Rand, gentle bool) string {
	var b strings.Builder
	maybe := func(chance float64, name string, d time.Duration) {
		if random.Float64() < chance {
			fmt.Fprintf(&b, `,%q:%q`, name, d)
		}
	}
	maybe(0.5, "latency", oneOf(random, 20*time.Millisecond, 200*time.Millisecond, slowWrite))
	maybe(0.4, "readLatency", oneOf(random, 50*time.Millisecond, 200*time.Millisecond))
	maybe(0.15, "readyAfter", 700*time.Millisecond)
	maybe(0.25, "staleFor", staleFor)
	classes := []string{"retry", "throttle"}
	if !gentle {
		classes = append(classes, "unknown", "late", "hang", "panic")
	}
	if random.Float64() < 0.2 {
		fmt.Fprintf(&b, `,"fail":{"on":%q,"class":%q,"after":%q,"times":1}`, oneOf(random, "create", "update", "delete", "observe"), oneOf(random, classes...), lateBy)
	}
	return b.String()
}

// work makes random requests until stop ends. Ctx bounds the last of them.
func (u *user) work(ctx, stop context.Context, random *rand.Rand, gentle bool) error {
	for loop.Sleep(stop, time.Duration(20+random.IntN(140))*time.Millisecond) {
		// All is drawn first, so that the answers have no say in what a seed asks for.
		key, more, roll := someKey(random), behaviour(random, gentle), random.IntN(100)
		var err error
		switch {
		case roll < 45:
			_, err = u.apply(ctx, key, more, nil)
		case roll < 60:
			_, err = u.patch(ctx, key)
		case roll < 78:
			_, err = u.delete(ctx, key)
		default:
			read, failure := u.get(ctx, key)
			if err = failure; err == nil && read.Refusal == "" && roll < 90 {
				_, err = u.apply(ctx, key, more, &read)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// meddle is a person who changes and removes things by hand, and makes some under
// names that Setpoint wants.
func meddle(ctx, stop context.Context, world simworld.Doer, random *rand.Rand) error {
	for loop.Sleep(stop, time.Duration(100+random.IntN(300))*time.Millisecond) {
		kind, roll, which := oneOf(random, "", "Gadget", "Gizmo"), random.IntN(4), random.Int()
		byHand := func(op simworld.Op, kind, name string) simworld.Call {
			return simworld.Call{Op: op, Target: judge.Target, Kind: kind, Name: name, Data: map[string]any{"value": "by hand"}}
		}
		listed, err := world.Do(ctx, byHand(simworld.List, kind, ""))
		if err != nil {
			return err
		}
		name := fmt.Sprint("n", which%(2*hotNames))
		calls := []simworld.Call{byHand(simworld.Delete, "", name), byHand(simworld.Create, "", name)}
		if things := listed[0].Resources; len(things) > 0 && roll > 0 {
			calls = []simworld.Call{byHand([]simworld.Op{simworld.Update, simworld.Delete}[roll%2], kind, things[which%len(things)].Name)}
		}
		if _, err := world.Do(ctx, calls...); err != nil {
			return err
		}
	}
	return nil
}
