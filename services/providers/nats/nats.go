// Package nats is the provider of JetStream streams, consumers, key-value buckets and object stores.
//
// It writes only to the target and the external resource that were observed, and changes only what differs.
// JetStream replaces a whole configuration at each update, so the provider keeps configurations as the JSON that
// the server sent. A client library's structs would drop the settings that are newer than the library.
package nats

import "github.com/setpoint/setpoint/libs/provider"

const apiVersion = "nats.setpoint.dev/v1"

// New returns the provider.
func New() (*provider.Provider, error) {
	return provider.New(provider.Definition[config, *server]{
		Connect: connect,
		Watch:   watch,
		Kinds:   []provider.AnyKind[*server]{streamKind(), consumerKind(), keyValueKind(), objectStoreKind()},
	})
}
