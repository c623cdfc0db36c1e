package compose

import "fmt"

const (
	maxExpressionLength = 10_000
	maxExpressions      = 2000
	// maxMembers limits the children of a parent, and the items of one forEach.
	maxMembers = 1000

	// A unit of cost is about one step, one element of a list, or bytesPerUnit of text.
	maxExpressionCost = 1_000_000
	maxSyncCost       = 10_000_000
	bytesPerUnit      = 10

	maxOutputBytes = 16 << 20
	// valueBytes is the size that each value counts for in addition to its text.
	valueBytes = 8
)

// outputBudget counts the bytes that have been rendered.
type outputBudget struct{ taken int }

// take counts one value with that many bytes of text, and fails once the limit is exceeded.
func (a *outputBudget) take(textBytes int) error {
	a.taken += valueBytes + textBytes
	if a.taken > maxOutputBytes {
		return fmt.Errorf("the templates give more than the limit of %d MiB for one resource", maxOutputBytes>>20)
	}
	return nil
}
