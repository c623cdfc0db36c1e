package stack

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// claims are UDP sockets with the numbers of the latest TCP ports that were handed out. They keep
// every process that asks here from being given a port whose server is yet to start, or is restarting.
var claims struct {
	sync.Mutex
	held []net.PacketConn
}

// maxClaims keeps a long run from using up the range.
const maxClaims = 1_000

// FreePort reserves an unused port, below the range that the kernel hands out.
func FreePort() int { return FreePorts(1) }

// FreePorts is FreePort for that many ports in a row, and returns the first.
func FreePorts(count int) int {
	for {
		first, claimed := 10_000+rand.N(10_000), 0
		for claimed < count && claim(first+claimed) {
			claimed++
		}
		if claimed == count {
			return first
		}
	}
}

func claim(port int) bool {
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

	claims.Lock()
	defer claims.Unlock()
	if claims.held = append(claims.held, socket); len(claims.held) > maxClaims {
		_ = claims.held[0].Close()
		claims.held = claims.held[1:]
	}
	return true
}
