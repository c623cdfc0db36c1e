package lifecycle

// GrowStack gives a new goroutine the stack that a pass or a write needs. Copying a stack is
// cheap while it has two frames, and otherwise a tenth of what such a goroutine costs.
//
//go:noinline
func GrowStack() {
	var room [12 << 10]byte
	keep(room[:])
}

//go:noinline
func keep([]byte) {}
