package nats

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

const (
	// metadataKey is the name of both the setting and the spec's field.
	metadataKey = "metadata"
	// stampKey is the metadata entry that has the UID of the resource that created a stream or consumer.
	stampKey = "setpoint.dev/uid"
)

// reserved reports whether an entry of the metadata is Setpoint's or the server's.
func reserved(key string) bool { return key == stampKey || strings.HasPrefix(key, "_nats.") }

// withoutReserved returns a copy of s with only the metadata that people have set. The server's own entries differ
// between a listing and an answer by name.
func withoutReserved(s settings) settings {
	metadata := valueOf[map[string]string](s, metadataKey)
	maps.DeleteFunc(metadata, func(key, _ string) bool { return reserved(key) })
	s = maps.Clone(s)
	s.set(metadataKey, metadata)
	return s
}

func checkMetadata(declared map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		if reserved(key) {
			return provider.Terminal(
				fmt.Errorf("the metadata key %q is Setpoint's or the server's; remove it from the spec", key))
		}
	}
	return nil
}

// dropMetadata deletes the entries that gone selects, unless they are reserved.
func dropMetadata(s settings, gone func(key string) bool) {
	metadata := valueOf[map[string]string](s, metadataKey)
	maps.DeleteFunc(metadata, func(key, _ string) bool { return !reserved(key) && gone(key) })
	s.set(metadataKey, metadata)
}

func stamp(s settings, uid string) {
	metadata := map[string]string{stampKey: uid}
	maps.Copy(metadata, valueOf[map[string]string](s, metadataKey))
	s.set(metadataKey, metadata)
}
