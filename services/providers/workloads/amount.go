package workloads

import (
	"encoding/json"
	"strconv"
	"strings"
)

// amount is a number of Pods, or a percentage of them.
type amount struct {
	n       int
	percent bool
}

// parseAmount reads a field that is a number or a percentage, which a schema made from Go types cannot
// check.
func parseAmount(v any) (a amount, ok bool) {
	var digits string
	switch v := v.(type) {
	case json.Number:
		digits = string(v)
	case string:
		digits, a.percent = strings.CutSuffix(v, "%")
		if !a.percent {
			return amount{}, false
		}
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	a.n = int(n)
	return a, err == nil
}

// amount returns a field's value, or fallback if it is absent or wrong.
func (p *problems) amount(path string, v any, fallback amount) amount {
	a, ok := parseAmount(v)
	p.addIf(v != nil && !ok, path, "must be a whole number from 0 to 65535, or a percentage such as 25%")
	if !ok {
		return fallback
	}
	return a
}

func (a amount) exceedsAll() bool { return a.percent && a.n > 100 }

func (a amount) roundedDown(total int) int {
	if a.percent {
		return a.n * total / 100
	}
	return a.n
}

func (a amount) roundedUp(total int) int {
	if a.percent {
		return (a.n*total + 99) / 100
	}
	return a.n
}
