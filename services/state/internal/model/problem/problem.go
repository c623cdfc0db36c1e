// Package problem lists the infrastructure problems that can keep Setpoint itself from working. The system status
// and the metrics use the same fixed set of causes.
package problem

// Cause is a type of problem. Its value is used as a metric label.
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

// Causes returns every Cause.
func Causes() []Cause {
	return []Cause{DiskFull, ReadOnly, StoreExhausted, StoreCrashed, ClockSkew, ClockStep, BusRefusal}
}

// Problem is an observed problem.
type Problem struct {
	Cause   Cause
	Message string
}

// FromBusErrors returns a problem for each request that the bus has refused.
func FromBusErrors(refusals []error) (all []Problem) {
	for _, err := range refusals {
		all = append(all, Problem{BusRefusal, "NATS refuses what Setpoint needs: " + err.Error()})
	}
	return all
}
