package stack

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// reservations are UDP sockets on the same numbers as the TCP ports that were handed out last. While one is open, no
// process that uses this package is given its port, even if the port's server has not started yet or is restarting.
var reservations struct {
	sync.Mutex
	held []net.PacketConn
}

// maxReservations keeps a long run from using up the range.
const maxReservations = 1_000

// FreePort reserves an unused port, below the range that the kernel hands out.
func FreePort() int { return FreePorts(1) }

// FreePorts is FreePort for that many ports in a row, and returns the first.
func FreePorts(count int) int {
	for {
		first := 10_000 + rand.N(10_000)
		reserved := 0
		for reserved < count && reserve(first+reserved) {
			reserved++
		}
		if reserved == count {
			return first
		}
	}
}

func reserve(port int) bool {
	address := fmt.Sprintf("127.0.0.1:%d", port)
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		_ = socket.Close()
		return false
	}
	_ = listener.Close()

	reservations.Lock()
	defer reservations.Unlock()
	reservations.held = append(reservations.held, socket)
	if len(reservations.held) > maxReservations {
		_ = reservations.held[0].Close()
		reservations.held = reservations.held[1:]
	}
	return true
}
