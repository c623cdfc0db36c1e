// Package kubernetes is the provider of Secrets and ConfigMaps in a Kubernetes cluster.
//
// It manages single keys, labels and annotations, and leaves those of other writers alone. A Secret's values reach
// only the cluster. Their digests reach only the private state, which is stored encrypted.
//
// It makes its four API calls with net/http. Linking client-go would slow the start of every setpoint command, and
// its kubeconfig loader runs programs and reads files.
package kubernetes

import "github.com/setpoint/setpoint/libs/provider"

const apiVersion = "kubernetes.setpoint.dev/v1"

// New returns the provider.
func New() (*provider.Provider, error) {
	return provider.New(provider.Definition[config, *cluster]{
		Connect: connect,
		Kinds:   []provider.AnyKind[*cluster]{secretKind(), configMapKind()},
	})
}
