package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// runs are the values that one figure has had.
type runs []float64

func (r runs) median() float64 {
	sorted := slices.Sorted(slices.Values(r))
	return (sorted[(len(r)-1)/2] + sorted[len(r)/2]) / 2
}

// String gives the median and the range.
func (r runs) String() string {
	if len(r) == 1 {
		return number(r[0])
	}
	return fmt.Sprintf("%s (%s to %s)", number(r.median()), number(slices.Min(r)), number(slices.Max(r)))
}

func number(v float64) string {
	switch {
	case v < 10:
		return strconv.FormatFloat(v, 'f', 2, 64)
	case v < 100:
		return strconv.FormatFloat(v, 'f', 1, 64)
	default:
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
}

func atLeast(value, target float64) string { return verdict(value >= target, "at least", target) }

func atMost(value, target float64) string { return verdict(value <= target, "at most", target) }

func verdict(reached bool, bound string, target float64) string {
	if reached {
		return fmt.Sprintf("%s %g: reached", bound, target)
	}
	return fmt.Sprintf("%s %g: MISSED", bound, target)
}

func printTable(rows ...[]string) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{nil}, rows...) {
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

// percentile returns milliseconds, by the nearest rank.
func percentile(latencies []time.Duration, p int) float64 {
	return slices.Sorted(slices.Values(latencies))[(len(latencies)*p+99)/100-1].Seconds() * 1000
}
