package compose

import "fmt"

const (
	maxExpressionLength = 10_000
	maxExpressions      = 2000
	// maxMembers bounds the children of a parent, and what one forEach repeats.
	maxMembers = 1000

	// A unit of cost is about one step, one element of a list, or bytesPerUnit of text.
	maxExpressionCost = 1_000_000
	maxSyncCost       = 10_000_000
	bytesPerUnit      = 10

	maxOutputBytes = 16 << 20
	// valueBytes is what a value counts for besides its text.
	valueBytes = 8
)

// allowance counts the bytes that have been rendered.
type allowance struct{ taken int }

// take pays for one value with that many bytes of text.
func (a *allowance) take(textBytes int) error {
	if a.taken += valueBytes + textBytes; a.taken > maxOutputBytes {
		return fmt.Errorf("the templates give more than the limit of %d MiB for one resource", maxOutputBytes>>20)
	}
	return nil
}
