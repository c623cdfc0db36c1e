package main

import (
	"context"
	"fmt"
	"time"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// intervals is how many readings a churn takes.
const intervals = 20

// churned are the tables that a churn writes to most.
var churned = []string{
	"resources", "changes", "events", "audit", "requests", "history", "refs", "terms", "bindings", "work",
}

// churn creates, edits and deletes Widgets as fast as they converge, and compares its last
// quarter with the one before.
func churn(ctx context.Context, s settings) error {
	short := tuning{
		env: []string{"SETPOINT_CHANGE_RETENTION=1m", "SETPOINT_EVENT_RETENTION=1m", "SETPOINT_AUDIT_RETENTION=1m"},
	}
	return withRig(ctx, s, short, func(r *rig) error {
		var rates, memory, store runs
		tables := map[string]runs{}
		cycles := 0
		start := time.Now()
		for interval := range intervals {
			began := time.Now()
			before := cycles
			for end := start.Add(s.churn * time.Duration(interval+1) / intervals); cycles == before ||
				time.Now().Before(end); cycles++ {
				if err := r.cycle(ctx, fmt.Sprint("cycle", cycles)); err != nil {
					return err
				}
			}
			rate := float64(3*(cycles-before)*s.widgets) / time.Since(began).Seconds()
			pss, parts := r.memory()
			size, err := r.storeMiB(ctx)
			if err != nil {
				return err
			}
			fmt.Printf("%s: %.0f changes/s; memory %.0f MiB: %s; the store %.0f MiB:",
				time.Since(start).Round(time.Second), rate, pss, parts, size)
			for _, name := range churned {
				size, err := queryNumber(ctx, r.DatabaseURL, `SELECT pg_total_relation_size('`+name+`')::float8 / 1048576`)
				if err != nil {
					return err
				}
				tables[name] = append(tables[name], size)
				fmt.Printf(" %s %.0f", name, size)
			}
			fmt.Println()
			rates = append(rates, rate)
			memory = append(memory, pss)
			store = append(store, size)
		}
		row := func(name string, all runs, judge func(value, target float64) string, target float64) []string {
			third, last := all[intervals/2:3*intervals/4], all[3*intervals/4:]
			ratio := last.median() / third.median()
			return []string{name, all[:intervals/4].String(), third.String(), last.String(), number(ratio), judge(ratio, target)}
		}
		table := [][]string{
			{"", "FIRST QUARTER", "THIRD", "LAST", "LAST OF THIRD", "TARGET"},
			row("Changes a second", rates, atLeast, 0.9), row("Memory, MiB", memory, atMost, 1.1),
			row("Store, MiB", store, atMost, 1.1),
		}
		for _, name := range churned {
			table = append(table, row("  "+name, tables[name], atMost, 1.1))
		}
		if err := printTable(table...); err != nil {
			return err
		}
		each := cycles * s.widgets
		return r.verify(writes{each, each, each})
	})
}

// cycle creates, edits and deletes a batch of Widgets.
func (r *rig) cycle(ctx context.Context, namespace string) error {
	l := r.singly(namespace, r.widgets)
	for l.version = range 2 {
		if _, err := r.throughput(ctx, l); err != nil {
			return err
		}
	}
	seen, err := watch(ctx, r.Client, l.selector())
	if err != nil {
		return err
	}
	defer seen.stop()
	for first := 0; first < l.widgets; first += r.bulk {
		request := &apiv1.DeleteRequest{}
		for i := first; i < min(first+r.bulk, l.widgets); i++ {
			request.Resources = append(request.Resources,
				&apiv1.Deletion{Ref: &apiv1.ResourceRef{Kind: "widget", Namespace: namespace, Name: l.name(i)}})
		}
		if _, err := r.Client.Delete(ctx, request); err != nil {
			return err
		}
	}
	for gone := 0; gone < l.widgets; {
		response, err, _ := seen.next()
		if err != nil {
			return fmt.Errorf("%d of %d have gone: %w", gone, l.widgets, err)
		}
		for _, change := range response.GetChanges() {
			if change.GetType() == apiv1.ChangeType_CHANGE_TYPE_DELETED {
				gone++
			}
		}
	}
	return nil
}
