// Package dnstest answers a test binary's DNS queries from memory.
package dnstest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// Zone has the names that exist.
type Zone struct {
	mu  sync.Mutex
	ips map[string][]string
}

// Install makes a zone the only source of names, and turns proxies off. Call it from TestMain.
func Install() *Zone {
	z := &Zone{ips: map[string][]string{}}
	_ = os.Setenv("NO_PROXY", "*") // The name is valid.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go z.answer(far)
		return near, nil
	}}
	return z
}

// Set gives a name its IPv4 addresses. With none, it no longer exists.
func (z *Zone) Set(name string, ips ...string) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.ips[name+"."] = ips
}

// answer serves one query, framed as over TCP.
func (z *Zone) answer(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var length uint16
	if binary.Read(conn, binary.BigEndian, &length) != nil {
		return
	}
	var m dnsmessage.Message
	query := make([]byte, length)
	if _, err := io.ReadFull(conn, query); err != nil || m.Unpack(query) != nil {
		return
	}
	question := m.Questions[0]
	z.mu.Lock()
	ips := z.ips[question.Name.String()]
	z.mu.Unlock()
	m.Response, m.Authoritative = true, true
	if len(ips) == 0 {
		m.RCode = dnsmessage.RCodeNameError
	}
	for _, ip := range ips {
		if question.Type == dnsmessage.TypeA {
			header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
			m.Answers = append(m.Answers,
				dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: netip.MustParseAddr(ip).As4()}})
		}
	}
	if reply, err := m.Pack(); err == nil {
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
}
