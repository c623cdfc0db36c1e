package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// variant is a way to run a load, and the share of the first variant's throughput that it should keep.
type variant struct {
	name   string
	target float64
	run    func() (float64, error)
}

// ratios has the variants take turns, and compares each with the first.
func ratios(s settings, variants ...variant) error {
	all := make([]runs, len(variants))
	for range s.rounds {
		for i, v := range variants {
			rate, err := v.run()
			if err != nil {
				return fmt.Errorf("%s: %w", v.name, err)
			}
			fmt.Printf("%s: %.0f/s\n", v.name, rate)
			all[i] = append(all[i], rate)
		}
	}
	table := [][]string{{"", "CONVERGED A SECOND", "RATIO", "TARGET"}, {variants[0].name, all[0].String(), "", ""}}
	for i, v := range variants[1:] {
		ratio := all[i+1].median() / all[0].median()
		table = append(table, []string{v.name, all[i+1].String(), number(ratio), atLeast(ratio, v.target)})
	}
	return printTable(table...)
}

// loadOnce runs a load on a new rig.
func loadOnce(ctx context.Context, s settings, t tuning, l load) (rate float64, err error) {
	err = withRig(ctx, s, t, func(r *rig) (err error) {
		if rate, err = r.throughput(ctx, l); err != nil {
			return err
		}
		return r.verify(writes{creates: l.widgets})
	})
	return rate, err
}

// scaleOut makes the workers the limit: each has few slots, and each call takes 50 ms.
func scaleOut(ctx context.Context, s settings) error {
	with := func(workers int) func() (float64, error) {
		own := s
		own.workers = workers
		l := s.inBulk("slow", max(1, workers*s.widgets/5))
		l.more = `"latency":"50ms","readLatency":"50ms",`
		return func() (float64, error) { return loadOnce(ctx, own, tuning{env: []string{"SETPOINT_SLOTS=32"}}, l) }
	}
	return ratios(s, variant{"1 worker", 0, with(1)}, variant{"4 workers", 3.5, with(4)})
}

// replicas compares two replicas of the state service with one.
func replicas(ctx context.Context, s settings) error {
	for _, l := range []load{s.singly("single", s.widgets), s.inBulk("bulk", s.widgets)} {
		with := func(t tuning) func() (float64, error) {
			return func() (float64, error) { return loadOnce(ctx, s, t, l) }
		}
		err := ratios(s, variant{l.namespace + ", one replica", 0, with(tuning{})},
			variant{l.namespace + ", two replicas", 0.9, with(tuning{twoReplicas: true})})
		if err != nil {
			return err
		}
	}
	return nil
}

// handicaps measures the cost of many watchers, and that of a disk or a standby that is slow to confirm commits.
func handicaps(ctx context.Context, s settings) error {
	const watchers = 1000
	l := s.singly("single", s.widgets)
	l.labels = func(i int) map[string]string { return map[string]string{"team": fmt.Sprint("t", i%watchers)} }
	// Postgres then sleeps before each flush of its log, however few transactions are open.
	slow := tuning{postgres: map[string]string{"commit_delay": "2000", "commit_siblings": "0"}}
	plain := func(name string, l load) variant {
		return variant{name, 0, func() (float64, error) { return loadOnce(ctx, s, tuning{}, l) }}
	}
	watched := func(l load) variant {
		return variant{"1,000 watchers", 0.75, func() (rate float64, err error) {
			err = withRig(ctx, s, tuning{}, func(r *rig) (err error) {
				rate, err = r.watchedThroughput(ctx, l, watchers)
				return err
			})
			return rate, err
		}}
	}
	err := ratios(s, plain("single applies", l), watched(l),
		variant{"2 ms more a commit", 0.7, func() (float64, error) { return loadOnce(ctx, s, slow, l) }})
	if err != nil {
		return err
	}
	// One commit then wakes every watcher at once.
	l.perApply, l.clients = l.widgets, 1
	return ratios(s, plain("one apply", l), watched(l))
}

// watchedThroughput gives each team of a load a watcher, and times the load until each has seen all its Widgets Ready.
func (r *rig) watchedThroughput(ctx context.Context, l load, teams int) (float64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	clients, closeAll, err := r.connect(r.clients)
	if err != nil {
		return 0, err
	}
	defer closeAll()
	results := make(chan error, teams)
	for team := range teams {
		seen, err := watch(ctx, clients[team%len(clients)],
			&apiv1.Selector{Kind: "widget", Labels: fmt.Sprint("team=t", team)})
		if err != nil {
			return 0, err
		}
		go func() {
			defer seen.stop()
			results <- seen.await((l.widgets + teams - 1 - team) / teams)
			<-ctx.Done()
		}()
	}
	rate, err := r.throughput(ctx, l)
	loaded := time.Now()
	for i := 0; i < teams && err == nil; i++ {
		err = <-results
	}
	rate = float64(l.widgets) / (float64(l.widgets)/rate + time.Since(loaded).Seconds())
	return rate, errors.Join(err, r.verify(writes{creates: l.widgets}))
}
