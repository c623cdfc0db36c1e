package compose

import (
	"fmt"
	"runtime"
	"testing"
)

// The test is not parallel, because it counts the allocations of the whole process.
func TestOneSyncOfAChainOfEntriesIsLinear(t *testing.T) {
	allocated := func(entries, created int) uint64 {
		config := "resources:" + entry("e0", "A", "e0", "")
		for i := 1; i < entries; i++ {
			config += entry(fmt.Sprint("e", i), "A", fmt.Sprint("e", i), fmt.Sprintf(`v: "${e%d.status.id}"`, i-1))
		}
		r := newRig(t, config)
		for i := range created {
			r.children = append(r.children, stored(fmt.Sprint("A/e", i), fmt.Sprint("e", i), true, "{id: 1}"))
		}
		must(r.try())
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		desired := must(r.syncOnce())
		runtime.ReadMemStats(&after)
		equal(t, desired.Message, fmt.Sprintf("a/e%d is not created yet", created))
		return after.TotalAlloc - before.TotalAlloc
	}
	for _, tenths := range []int{0, 5} {
		if small, large := allocated(20, 2*tenths), allocated(200, 20*tenths); large > 13*small {
			t.Errorf("with %d tenths created, 20 entries allocate %d bytes, and 200 allocate %d", tenths, small, large)
		}
	}
}
