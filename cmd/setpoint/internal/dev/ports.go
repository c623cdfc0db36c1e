package dev

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/keyfile"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/serve"
	"github.com/setpoint/setpoint/internal/devstack/localnats"
	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/platform/endpoint"
)

const loopback = "127.0.0.1"

// ports are the ports of the last start. Zero means that a port has not been chosen yet.
type ports struct {
	API                int `json:"api"`
	HTTP               int `json:"http"`
	Console            int `json:"console"`
	Store              int `json:"store"`
	Bus                int `json:"bus"`
	PostgresProvider   int `json:"postgresProvider"`
	NATSProvider       int `json:"natsProvider"`
	KubernetesProvider int `json:"kubernetesProvider"`
	ComposeProvider    int `json:"composeProvider"`
	WorkloadsProvider  int `json:"workloadsProvider"`
	SimProvider        int `json:"simProvider"`
	PlaygroundPostgres int `json:"playgroundPostgres"`
	PlaygroundNATS     int `json:"playgroundNATS"`
	// Terraform has the port of each plugin's provider.
	Terraform map[string]*int `json:"terraform,omitempty"`
}

func loadPorts(f folder) (p ports, err error) {
	text, err := os.ReadFile(f.path(portsFile))
	if err == nil {
		err = json.Unmarshal(text, &p)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return p, fmt.Errorf("read %s: %w; correct it, or restore it from a backup", f.path(portsFile), err)
	}
	return p, nil
}

func (p ports) save(f folder) error {
	text, err := json.MarshalIndent(p, "", "  ")
	if err == nil {
		err = keyfile.Write(f.path(portsFile), append(text, '\n'), keyfile.Private)
	}
	if err != nil {
		return fmt.Errorf("record the ports in %s: %w", f.path(portsFile), err)
	}
	return nil
}

// onSomePort calls start with the previous port, and then with random ports until one is free. It stores the port
// that worked in port.
func onSomePort(port *int, start func(port int) error) error {
	const attempts = 50
	try := *port
	for attempt := 1; ; attempt++ {
		if try == 0 {
			try = nonEphemeralPort()
		}
		err := start(try)
		if err == nil {
			*port = try
		}
		if !portTaken(err) || attempt == attempts {
			return err
		}
		try = 0
	}
}

// onSamePort is like onSomePort, but never changes a port once it is chosen. The playground's address is in
// ProviderConfigs, connection secrets and users' own files.
func onSamePort(f folder, port *int, start func(port int) error) error {
	if *port == 0 {
		return onSomePort(port, start)
	}
	err := start(*port)
	if portTaken(err) {
		return fmt.Errorf("port %d is in use, and the playground keeps its address; stop what listens there, "+
			"or change the port in %s and in the ProviderConfigs that name it", *port, f.path(portsFile))
	}
	return err
}

func portTaken(err error) bool {
	return errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, localpg.ErrPortInUse) ||
		errors.Is(err, localnats.ErrPortInUse)
}

// nonEphemeralPort returns a random port outside the ephemeral range, so that it is very likely to be free at the
// next start.
func nonEphemeralPort() int {
	// The default range of Linux, which also covers that of macOS.
	first, last := 32768, 65535
	if text, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range"); err == nil {
		_, _ = fmt.Sscan(string(text), &first, &last)
	}
	low, high := portsOutside(first, last)
	return low + rand.N(high-low+1)
}

// portsOutside returns a range of ports above the well-known ones. It avoids the ephemeral range from first to
// last, if that leaves enough ports.
func portsOutside(first, last int) (low, high int) {
	const lowest, usualHighest, highest, enough = 12000, 29999, 65535, 1000
	switch {
	case first-lowest >= enough:
		return lowest, min(first-1, usualHighest)
	case highest-last >= enough:
		return max(last+1, lowest), highest
	default:
		return lowest, usualHighest
	}
}

func listenOnSomePort(ctx context.Context, host string, port *int, insecure bool) (listener net.Listener, err error) {
	err = onSomePort(port, func(port int) (err error) {
		listener, err = endpoint.Listen(ctx, net.JoinHostPort(host, strconv.Itoa(port)), insecure)
		return err
	})
	return listener, err
}

// listenForAPI opens the API's listener. With port 0 it tries the previous port first, so that a separately
// started worker can reconnect.
func listenForAPI(ctx context.Context, address string, insecure bool, p *ports) (net.Listener, error) {
	if host, port, err := net.SplitHostPort(address); err == nil && port == "0" {
		return listenOnSomePort(ctx, host, &p.API, insecure)
	}
	listener, err := endpoint.Listen(ctx, address, insecure)
	if portTaken(err) {
		return nil, fmt.Errorf("%w; stop what listens there, or pass --listen %s:0 for a free port", err, loopback)
	}
	return listener, err
}

// listenForHTTP opens the HTTP API's listener. Unless it is given an address, it uses the gRPC API's host, and tries
// the default port first if that API was not given port 0.
func (d *instance) listenForHTTP(ctx context.Context) (net.Listener, error) {
	host, port, _ := net.SplitHostPort(cmp.Or(d.httpListen, d.listen))
	switch {
	case port == "0":
	case d.httpListen != "":
		return endpoint.Listen(ctx, d.httpListen, d.insecure)
	default:
		_, usual, _ := net.SplitHostPort(serve.DefaultHTTPAddress)
		d.ports.HTTP, _ = strconv.Atoi(usual)
	}
	return listenOnSomePort(ctx, host, &d.ports.HTTP, d.insecure)
}

// address returns the API's address in a form that can be dialled.
func (d *instance) address() string { return dialAddress(d.api) }

func (d *instance) httpURL() string { return "http://" + dialAddress(d.http) }

func dialAddress(listener net.Listener) string {
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return net.JoinHostPort(loopback, strconv.Itoa(tcp.Port))
	}
	return listener.Addr().String()
}
