package nats

import "github.com/setpoint/setpoint/libs/provider"

// storageOf returns the private state of a stream or a bucket: where it keeps its data. Once it has
// vanished nothing else can say, since a spec may leave that out or ask for another. A consumer has none.
func storageOf(s settings) []byte {
	if storage := valueOf[string](s, "storage"); storage != "" {
		return []byte(storage)
	}
	return nil
}

// mayRecreate reports whether what has vanished from a location held nothing that a restore could
// bring back. Memory is lost with its server, and a consumer may expire or go with its stream.
func mayRecreate[Spec any](r *provider.Resource[Spec], at location) bool {
	storage := r.PrivateState
	if len(storage) == 0 {
		storage = storageOf(encode(&r.Spec))
	}
	return at.consumer != "" || string(storage) == "memory"
}
