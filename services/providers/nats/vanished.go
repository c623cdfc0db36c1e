package nats

import "github.com/setpoint/setpoint/libs/provider"

// storageOf returns the private state of a stream or a bucket, which is its storage type. That is recorded because
// the spec may omit it or differ, and a vanished stream cannot be asked. A consumer has no private state.
func storageOf(s settings) []byte {
	if storage := valueOf[string](s, "storage"); storage != "" {
		return []byte(storage)
	}
	return nil
}

// mayRecreate reports whether a vanished stream or consumer held nothing that a restore could bring back. A stream
// in memory is lost with its server, and a consumer may expire or be deleted with its stream.
func mayRecreate[Spec any](r *provider.Resource[Spec], at location) bool {
	storage := r.PrivateState
	if len(storage) == 0 {
		storage = storageOf(encode(&r.Spec))
	}
	return at.consumer != "" || string(storage) == "memory"
}
