package webhook

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Hosts are the hosts that an admin has allowed. The zero value allows none.
type Hosts []rule

// rule allows a name, or else the addresses in a range.
type rule struct {
	// name is in lower case, and may start with "*.".
	name string
	// port is "" for any.
	port string
	// addresses is optional with a name, which must otherwise lead to a public address.
	addresses netip.Prefix
}

var hostName = regexp.MustCompile(`^(\*\.)?([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*$`)

// ParseHosts reads entries such as hooks.slack.com, *.example.com, chat.internal:8065=10.0.0.0/8 and 192.0.2.0/24.
func ParseHosts(entries []string) (Hosts, error) {
	var hosts Hosts
	for i, entry := range entries {
		r, err := parseRule(strings.ToLower(strings.TrimSpace(entry)))
		if err != nil {
			// The entry is not quoted, since it may be a webhook's whole URL.
			return nil, fmt.Errorf("entry %d %w", i+1, err)
		}
		hosts = append(hosts, r)
	}
	return hosts, nil
}

func parseRule(entry string) (r rule, err error) {
	malformed := errors.New("is not like hooks.slack.com, *.example.com, chat.internal:8065=10.0.0.0/8 or 192.0.2.7")
	host, within, hasRange := strings.Cut(entry, "=")
	if name, port, err := net.SplitHostPort(host); err == nil {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return r, malformed
		}
		host, r.port = name, port
	}
	if r.addresses = parseRange(host); r.addresses.IsValid() && !hasRange {
		return r, nil
	}
	r.name, r.addresses = host, parseRange(within)
	if !hostName.MatchString(host) || hasRange && !r.addresses.IsValid() {
		return r, malformed
	}
	return r, nil
}

// parseRange reads a range or one address. The result is not valid if the text is neither.
func parseRange(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix
}

// matches reports whether the rule is about a URL's host and port.
func (r rule) matches(host, port string) bool {
	if r.port != "" && r.port != port {
		return false
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return r.name == "" && r.addresses.Contains(address.Unmap())
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if suffix, wildcard := strings.CutPrefix(r.name, "*"); wildcard {
		return strings.HasSuffix(host, suffix)
	}
	return r.name != "" && host == r.name
}

func (r rule) permits(address netip.Addr) bool {
	switch {
	case r.addresses.IsValid():
		return r.addresses.Contains(address)
	case r.name == "localhost":
		return address.IsLoopback()
	default:
		return isPublic(address)
	}
}

// reserved lists the ranges that pass for global unicast but lead to a local network or a cloud's metadata service, or
// have an IPv4 address inside them.
func reserved() []string {
	return []string{
		"0.0.0.0/8", "100.64.0.0/10", "168.63.129.16/32", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/96", "64:ff9b::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10",
	}
}

func isPublic(address netip.Addr) bool {
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(reserved(), func(text string) bool { return netip.MustParsePrefix(text).Contains(address) })
}

const howToAllow = "an admin allows it by adding %s to --allowed-hosts (SETPOINT_ALLOWED_HOSTS) of " +
	"`setpoint serve notifier`, or to --notifier-allowed-hosts of `setpoint dev`"

// checkHost refuses a URL's host unless it is allowed. It looks nothing up.
func (h Hosts) checkHost(host, port string) *Problem {
	if slices.ContainsFunc(h, func(r rule) bool { return r.matches(host, port) }) {
		return nil
	}
	return problem(HostNotAllowed, "the webhook's host %s is not allowed on port %s; "+howToAllow, host, port, host)
}

// checkAddress refuses an address that a URL's host has led to, unless that host may lead there.
func (h Hosts) checkAddress(host, port string, address netip.Addr) *Problem {
	address = address.Unmap().WithZone("")
	if slices.ContainsFunc(h, func(r rule) bool { return r.matches(host, port) && r.permits(address) }) {
		return nil
	}
	return problem(HostNotAllowed,
		"the webhook's host %s leads to an address that is not allowed, such as a private one; "+howToAllow,
		host, host+"=RANGE, with a range such as 10.0.0.0/8,")
}
