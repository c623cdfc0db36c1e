// Package replicas finds the replicas behind a service's address, and follows them.
//
// An address is one HOST:PORT, or several with commas between them. Each of a DNS
// name's IP addresses is a replica.
package replicas

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/setpoint/setpoint/internal/platform/secure"
)

const lookupTimeout = 5 * time.Second

// Replica is one place to connect to.
type Replica struct {
	// Name is the HOST:PORT that was written, whose host the certificate must have.
	Name string
	// Addr is what to dial.
	Addr string
}

// Split returns each HOST:PORT of an address.
func Split(address string) ([]string, error) {
	var names []string
	for name := range strings.SplitSeq(address, ",") {
		name = strings.TrimSpace(name)
		if _, port, err := net.SplitHostPort(name); err != nil || port == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("the address is %q; write it as HOST:PORT, without a scheme, "+
				"or as several with commas between them", address)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Single reports whether names can only ever resolve to one replica.
func Single(names []string) bool { return len(names) == 1 && fixed(names[0]) }

// fixed reports whether a name is dialled as it is. A proxy looks names up by itself.
func fixed(name string) bool {
	host, _, _ := net.SplitHostPort(name)
	if _, err := netip.ParseAddr(host); err == nil || secure.Loopback(host) {
		return true
	}
	proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: name}})
	return proxy != nil
}

// directory remembers the replicas that each name last resolved to.
type directory struct {
	names []string
	known [][]Replica
}

// refresh resolves the names. It keeps the replicas of a name that cannot be resolved, because DNS can be down
// while they are up. It fails only if no replica is known.
func (d *directory) refresh(ctx context.Context) ([]Replica, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	failures := make([]error, len(d.names))
	var lookups sync.WaitGroup
	for i, name := range d.names {
		lookups.Go(func() {
			found, err := lookUp(ctx, name)
			failures[i] = err
			if err == nil {
				d.known[i] = found
			}
		})
	}
	lookups.Wait()
	if all := slices.Concat(d.known...); len(all) > 0 {
		return all, nil
	}
	return nil, errors.Join(failures...)
}

func lookUp(ctx context.Context, name string) ([]Replica, error) {
	if fixed(name) {
		return []Replica{{Name: name, Addr: name}}, nil
	}
	host, port, _ := net.SplitHostPort(name)
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	slices.Sort(ips)
	var found []Replica
	for _, ip := range slices.Compact(ips) {
		found = append(found, Replica{Name: name, Addr: net.JoinHostPort(ip, port)})
	}
	return found, err
}
