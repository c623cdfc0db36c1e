package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sys/unix"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

// part is the processes that do one job.
type part struct {
	name string
	pids []int
}

func (r *rig) servers() []part {
	postgres := []int{r.postgres.PID()}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", r.postgres.PID()))
	for child := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(child)
		postgres = append(postgres, pid)
	}
	var workers []int
	for _, w := range r.running {
		workers = append(workers, w.PID())
	}
	return []part{
		{"Postgres", postgres}, {"state", []int{r.State.PID()}}, {"workers", workers},
		{"provider", []int{r.provider.PID()}}, {"NATS", []int{r.nats.Process.Pid}},
	}
}

// mebibytes reads a field of a file in /proc/PID. A process that has ended has none.
func mebibytes(pid int, file, field string) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024
}

func (p part) pss() (sum float64) {
	for _, pid := range p.pids {
		sum += mebibytes(pid, "smaps_rollup", "Pss")
	}
	return sum
}

// peak returns the most resident memory that any one of the processes has had.
func (p part) peak() (most float64) {
	for _, pid := range p.pids {
		most = max(most, mebibytes(pid, "status", "VmHWM"))
	}
	return most
}

// cpu returns the CPU time of the processes, and of their children that have ended.
func (p part) cpu() (sum time.Duration) {
	// The children's times are two fields, counted from the one after the command's name.
	const firstTime, times = 13, 2
	for _, pid := range p.pids {
		// This is the id that clock_getcpuclockid gives. The clock is exact, while /proc counts ticks.
		var own unix.Timespec
		_ = unix.ClockGettime(int32(^pid<<3|2), &own)
		sum += time.Duration(own.Nano())
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if fields := strings.Fields(
			string(text[strings.LastIndexByte(string(text), ')')+1:])); len(fields) >= firstTime+times {
			for _, field := range fields[firstTime : firstTime+times] {
				ticks, _ := strconv.Atoi(field)
				sum += time.Duration(ticks) * tick
			}
		}
	}
	return sum
}

// memory returns the PSS of all the servers, and each one's part in words.
func (r *rig) memory() (total float64, parts string) {
	var each []string
	for _, p := range r.servers() {
		pss := p.pss()
		total = total + pss
		each = append(each, fmt.Sprintf("%s %.0f", p.name, pss))
	}
	return total, strings.Join(each, ", ")
}

// meterCPU returns a function that reports each server's CPU time since this call, divided by a count.
func (r *rig) meterCPU() func(count int) string {
	all := func() []part { return append(r.servers(), part{"clients", []int{os.Getpid()}}) }
	var before []time.Duration
	for _, p := range all() {
		before = append(before, p.cpu())
	}
	return func(count int) string {
		var each []string
		for i, p := range all() {
			each = append(each, fmt.Sprintf("%s %d", p.name, (p.cpu()-before[i]).Microseconds()/int64(max(count, 1))))
		}
		return "µs of CPU each: " + strings.Join(each, ", ")
	}
}

// metric returns a metric of a process that has no labels.
func metric(ctx context.Context, p *stack.Process, name string) (value float64, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.Health+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(page), "\nsetpoint_"+name+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("read the metric %s: %w", name, err)
	}
	return value, nil
}

// queryNumber runs the statements, and returns the one number that the last of them gives.
func queryNumber(ctx context.Context, url string, statements ...string) (value float64, err error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close(ctx) }()
	last := len(statements) - 1
	for _, statement := range statements[:last] {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return 0, err
		}
	}
	err = conn.QueryRow(ctx, statements[last]).Scan(&value)
	return value, err
}

func (r *rig) storeMiB(ctx context.Context) (float64, error) {
	return queryNumber(ctx, r.DatabaseURL, `SELECT pg_database_size(current_database())::float8 / 1048576`)
}
