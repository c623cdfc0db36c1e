// Package goroutine prepares the goroutines that run passes, writes and the reads of requests, of which thousands
// start each second.
package goroutine

// GrowStack gives a new goroutine the stack that such work needs. The runtime grows a stack by copying it,
// which is cheap now and costly once it is deep. docs/reference/performance.md has the measurement.
//
//go:noinline
func GrowStack() {
	var frame [12 << 10]byte
	use(frame[:])
}

// use stops the compiler from removing the frame.
//
//go:noinline
func use([]byte) {}
