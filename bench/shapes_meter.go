package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// meter measures all processes during a step.
type meter struct {
	site   *site
	before map[string]time.Duration
}

// parts returns the servers, each with the processes that it has started.
func (s *site) parts() []part {
	parts := slices.Concat(s.servers(), s.more)
	for i, p := range parts {
		parts[i].pids = withDescendants(p.pids)
	}
	return parts
}

func withDescendants(pids []int) []int {
	all := slices.Clone(pids)
	for i := 0; i < len(all); i++ {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", all[i]))
		for _, thread := range threads {
			children, _ := os.ReadFile(thread)
			for child := range strings.FieldsSeq(string(children)) {
				if pid, _ := strconv.Atoi(child); !slices.Contains(all, pid) {
					all = append(all, pid)
				}
			}
		}
	}
	return all
}

// ownCPU returns the CPU time of this process, which runs the Go client, and that of the commands that it has run.
func ownCPU() map[string]time.Duration {
	times := map[string]time.Duration{}
	for name, who := range map[string]int{"client": unix.RUSAGE_SELF, "CLI": unix.RUSAGE_CHILDREN} {
		var usage unix.Rusage
		_ = unix.Getrusage(who, &usage)
		times[name] = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return times
}

func (s *site) startMeter() meter {
	parts := s.parts()
	for _, p := range append(parts, part{pids: []int{os.Getpid()}}) {
		for _, pid := range p.pids {
			// This resets the peak of resident memory to the current value.
			_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)
		}
	}
	m := meter{s, ownCPU()}
	for _, p := range parts {
		m.before[p.name] = p.cpu()
	}
	return m
}

// read returns the CPU time of all processes, the part that used most of it, and the part that has the largest process.
func (m meter) read(commandPeak float64) (total time.Duration, busiest, largest string) {
	after := ownCPU()
	largest = "CLI"
	peak := commandPeak
	for _, p := range m.site.parts() {
		after[p.name] = p.cpu()
		if own := p.peak(); own > peak {
			largest = p.name
			peak = own
		}
	}
	var most time.Duration
	for name, cpu := range after {
		used := max(cpu-m.before[name], 0)
		total += used
		if used > most {
			busiest = name
			most = used
		}
	}
	return total, fmt.Sprintf("%s %d%%", busiest, 100*most/max(total, 1)), fmt.Sprintf("%s %.0f", largest, peak)
}
