// Package problem names what can keep Setpoint itself from working, for the status and the metrics.
package problem

// Cause is a sort of problem, spelled as the label of its metric.
type Cause string

// The causes.
const (
	DiskFull       Cause = "store_disk_full"
	ReadOnly       Cause = "store_read_only"
	StoreExhausted Cause = "store_exhausted"
	StoreCrashed   Cause = "store_crashed"
	ClockSkew      Cause = "store_clock_skew"
	ClockStep      Cause = "store_clock_step"
	BusRefusal     Cause = "bus_refusal"
)

// Causes lists them all.
func Causes() []Cause {
	return []Cause{DiskFull, ReadOnly, StoreExhausted, StoreCrashed, ClockSkew, ClockStep, BusRefusal}
}

// Problem is one that has been seen.
type Problem struct {
	Cause   Cause
	Message string
}

// FromBusErrors returns a problem for each of the bus's refusals.
func FromBusErrors(refusals []error) (all []Problem) {
	for _, err := range refusals {
		all = append(all, Problem{BusRefusal, "NATS refuses what Setpoint needs: " + err.Error()})
	}
	return all
}
