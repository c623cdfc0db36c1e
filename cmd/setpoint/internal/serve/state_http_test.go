package serve

import (
	"net"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/platform/secure"
)

func TestHTTPAPIIsNotExposedWithoutTLS(t *testing.T) {
	_, err := listenForHTTP(t.Context(), ":0", DefaultAddress, secure.Policy{})
	if err == nil || !strings.Contains(err.Error(), "--insecure") {
		t.Errorf("got %v", err)
	}
}

func TestReplicasOnOneMachineNeedNoHTTPAddress(t *testing.T) {
	for range 2 {
		listener, err := listenForHTTP(t.Context(), "", ":7400", secure.Policy{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			t.Errorf("it listens on %s", listener.Addr())
		}
	}
}
