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

// Clients compete for a few hot names of each kind. The many cold names are edited rarely enough that a suspended pass
// can resume and find its generation unchanged.
const (
	hotNames  = 2
	coldNames = 24
)

// These are the delays that specs request from the sim provider. A stale read ends within the grace period, and a slow
// or late write ends within the timeout, as a provider must guarantee.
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
	return fmt.Sprintf("%s/n%d", oneOf(random, kinds()...),
		random.IntN(oneOf(random, hotNames, hotNames+coldNames, hotNames+coldNames)))
}

// behaviour returns fields of forProvider that make the target slow or unreliable. If lossless is set, no response is
// lost.
func behaviour(random *rand.Rand, lossless bool) string {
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
	if !lossless {
		classes = append(classes, "unknown", "late", "hang", "panic")
	}
	if random.Float64() < 0.2 {
		fmt.Fprintf(&b, `,"fail":{"on":%q,"class":%q,"after":%q,"times":1}`,
			oneOf(random, "create", "update", "delete", "observe"), oneOf(random, classes...), lateBy)
	}
	return b.String()
}

// work makes random requests until stop ends. Ctx bounds the last of them.
func (u *user) work(ctx, stop context.Context, random *rand.Rand, lossless bool) error {
	for loop.Sleep(stop, time.Duration(20+random.IntN(140))*time.Millisecond) {
		// Draw all random values first, so that responses cannot change which requests a seed makes.
		key := someKey(random)
		more := behaviour(random, lossless)
		roll := random.IntN(100)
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

// changeByHand acts as a person who changes and deletes external resources by hand, and creates some under names that
// Setpoint needs.
func changeByHand(ctx, stop context.Context, world simworld.Doer, random *rand.Rand) error {
	for loop.Sleep(stop, time.Duration(100+random.IntN(300))*time.Millisecond) {
		kind := oneOf(random, "", "Gadget", "Gizmo")
		roll := random.IntN(4)
		which := random.Int()
		byHand := func(op simworld.Op, kind, name string) simworld.Call {
			return simworld.Call{Op: op, Target: judge.Target, Kind: kind, Name: name, Data: map[string]any{"value": "by hand"}}
		}
		listed, err := world.Do(ctx, byHand(simworld.List, kind, ""))
		if err != nil {
			return err
		}
		name := fmt.Sprint("n", which%(2*hotNames))
		calls := []simworld.Call{byHand(simworld.Delete, "", name), byHand(simworld.Create, "", name)}
		if resources := listed[0].Resources; len(resources) > 0 && roll > 0 {
			calls = []simworld.Call{
				byHand([]simworld.Op{simworld.Update, simworld.Delete}[roll%2], kind, resources[which%len(resources)].Name),
			}
		}
		if _, err := world.Do(ctx, calls...); err != nil {
			return err
		}
	}
	return nil
}
