package e2e

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/setpoint/setpoint/libs/provider"
)

// CloudSettings is the ProviderConfig of the providers that tests serve in their own process.
type CloudSettings struct {
	Region string `json:"region" default:"main"`
}

// Region is the connection that those providers make from CloudSettings.
type Region string

func (r Region) Target() string { return string(r) }
func (Region) Close()           {}

// ServeProvider runs a provider in the test's own process, and registers it.
func (sp *Setpoint) ServeProvider(name string, p *provider.Provider) {
	sp.T.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	sp.Must(err)
	sp.ServeProviderOn(listener, p)
	sp.Must(sp.Register(sp.T.Context(), name, listener.Addr().String()))
}

// ServeProviderOn runs a provider in the test's own process, without registering it.
func (sp *Setpoint) ServeProviderOn(listener net.Listener, p *provider.Provider) {
	served := make(chan error, 1)
	go func() {
		served <- provider.Serve(sp.T.Context(), listener, p, provider.ServeOptions{Token: sp.ProviderToken})
	}()
	sp.T.Cleanup(func() { sp.Must(<-served) })
}

// ReplicaBalancer returns an address that hands its connections to each of the backends in turn.
func ReplicaBalancer(t *testing.T, backends ...string) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); relays.Wait() })
	relays.Go(func() {
		for turn := 0; ; turn++ {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", backends[turn%len(backends)])
			if err != nil {
				_ = near.Close()
				continue
			}
			relays.Go(func() { _, _ = io.Copy(near, far); _ = near.Close() })
			relays.Go(func() { _, _ = io.Copy(far, near); _ = far.Close() })
		}
	})
	return listener.Addr().String()
}
