package pod

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Resources is what a container needs and what it may use.
type Resources struct {
	Limits   Quantities `json:"limits,omitzero" description:"The most that an image may use. It is throttled at the CPU limit, and killed at the memory limit."`
	Requests Quantities `json:"requests,omitzero" description:"What the scheduler sets aside for it on its node. Each is the same as its limit unless given."`
}

// Quantities are written as in Kubernetes, as numbers or as strings.
type Quantities struct {
	CPU    any `json:"cpu,omitempty" description:"Cores, such as 2, 0.5 or 250m."`
	Memory any `json:"memory,omitempty" description:"Bytes, such as 128Mi or 1G."`
}

// Amount is an amount of CPU and memory.
type Amount struct{ MilliCPU, MemoryBytes int64 }

// Plus returns the sum of two amounts.
func (a Amount) Plus(b Amount) Amount {
	return Amount{a.MilliCPU + b.MilliCPU, a.MemoryBytes + b.MemoryBytes}
}

// Quantities spells the amount as Kubernetes does.
func (a Amount) Quantities() Quantities {
	return Quantities{
		CPU:    resource.NewMilliQuantity(a.MilliCPU, resource.DecimalSI).String(),
		Memory: resource.NewQuantity(a.MemoryBytes, resource.BinarySI).String(),
	}
}

// The largest quantities, which keep the sum over a node's Pods far from an overflow.
const (
	maxCores = 100_000
	maxBytes = 1 << 46
)

// shortQuantity keeps out the long numbers and exponents that would take minutes to parse.
var shortQuantity = regexp.MustCompile(`^[0-9.]{1,32}([eE][+-]?[0-9]{1,2}|[a-zA-Z]{0,2})$`)

// parseQuantity reads a quantity from 0 to most. Nil is 0.
func parseQuantity(v any, most int64) (resource.Quantity, bool) {
	text := fmt.Sprint(v)
	if !shortQuantity.MatchString(text) {
		return resource.Quantity{}, v == nil
	}
	q, err := resource.ParseQuantity(text)
	if err != nil || q.CmpInt64(most) > 0 {
		return resource.Quantity{}, false
	}
	return q, true
}

// Amount returns the quantities of a spec that has passed Check. One that is not given is 0.
func (q Quantities) Amount() Amount {
	cpu, _ := parseQuantity(q.CPU, maxCores)
	memory, _ := parseQuantity(q.Memory, maxBytes)
	return Amount{cpu.MilliValue(), memory.Value()}
}

// Requested returns what the container needs.
func (r Resources) Requested() Amount {
	requests := r.Requests
	if requests.CPU == nil {
		requests.CPU = r.Limits.CPU
	}
	if requests.Memory == nil {
		requests.Memory = r.Limits.Memory
	}
	return requests.Amount()
}

// Requested returns what the Pod's containers need together.
func (s Spec) Requested() (sum Amount) {
	for _, c := range s.Containers {
		sum = sum.Plus(c.Resources.Requested())
	}
	return sum
}

func (c *checker) resources(at string, r Resources) {
	c.quantities(at+".limits", r.Limits)
	c.quantities(at+".requests", r.Requests)
	limits, requests := r.Limits.Amount(), r.Requests.Amount()
	const overLimit = "must not be more than its limit"
	c.refuse(limits.MilliCPU > 0 && requests.MilliCPU > limits.MilliCPU, at+".requests.cpu", overLimit)
	c.refuse(limits.MemoryBytes > 0 && requests.MemoryBytes > limits.MemoryBytes, at+".requests.memory", overLimit)
}

func (c *checker) quantities(at string, q Quantities) {
	_, ok := parseQuantity(q.CPU, maxCores)
	c.refuse(!ok, at+".cpu", "must be a number of cores from 0 to 100000, such as 2, 0.5 or 250m")
	_, ok = parseQuantity(q.Memory, maxBytes)
	c.refuse(!ok, at+".memory", "must be a number of bytes from 0 to 64Ti, such as 128Mi or 1G")
}
