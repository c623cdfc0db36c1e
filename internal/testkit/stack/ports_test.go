package stack

import (
	"fmt"
	"net"
	"testing"
)

// Of 600 ports that were only drawn at random, some 18 would repeat.
func TestAPortIsHandedOutOnceAndCanBeListenedOn(t *testing.T) {
	seen := map[int]bool{}
	for range 200 {
		first := FreePorts(3)
		for port := first; port < first+3; port++ {
			if seen[port] {
				t.Fatalf("got port %d twice", port)
			}
			seen[port] = true
			listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
			if err != nil {
				t.Fatal(err)
			}
			_ = listener.Close()
		}
	}
}
