package nats

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/setpoint/setpoint/libs/provider"
)

const (
	maxNameBytes = 255
	tokenRule    = `NATS accepts no empty name, and none with a space, a control character or any of . * > / \`
)

// location identifies a stream or a consumer in JetStream. Its names have been checked, so each is one token of a
// subject.
type location struct {
	stream string
	// consumer is empty for the stream itself.
	consumer string
}

// endpoint returns the API endpoint that applies a verb to the stream or consumer.
func (l location) endpoint(verb string) string {
	if l.consumer == "" {
		return "STREAM." + verb + "." + l.stream
	}
	return "CONSUMER." + verb + "." + l.stream + "." + l.consumer
}

// listing returns the API endpoint whose list includes the stream or consumer.
func (l location) listing() string {
	if l.consumer == "" {
		return "STREAM.LIST"
	}
	return "CONSUMER.LIST." + l.stream
}

// identity is empty for a stream, whose external name is enough. No name contains a slash.
func (l location) identity() string {
	if l.consumer == "" {
		return ""
	}
	return l.stream + "/" + l.consumer
}

func isToken(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool {
		return r == ' ' || unicode.IsControl(r) || strings.ContainsRune(`.*>/\`, r)
	})
}

func checkName(noun, name string) error {
	if !isToken(name) || len(name) > maxNameBytes {
		return provider.Terminal(fmt.Errorf("%q cannot name a %s: %s, or of more than %d bytes; choose another",
			name, noun, tokenRule, maxNameBytes))
	}
	return nil
}
