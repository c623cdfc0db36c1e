package nats

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// lastSeen is the private state of a resource. It has what a vanished stream or consumer cannot be asked.
type lastSeen struct {
	// Storage is recorded because the spec may omit it or differ. A consumer has none.
	Storage string `json:"storage,omitempty"`
	// The other fields are set only on a cluster, whose identity has no address.
	Target      string   `json:"target,omitempty"`
	Addresses   []string `json:"addresses,omitempty"`
	Incarnation string   `json:"incarnation,omitempty"`
}

// privateState returns the private state for an entry that s has.
func (s *server) privateState(e *entry) []byte {
	seen := lastSeen{Storage: valueOf[string](e.Config, "storage")}
	if strings.HasPrefix(s.target, clusterPrefix) {
		seen.Target = s.target
		seen.Incarnation = e.incarnation()
		for _, server := range s.options.Servers {
			seen.Addresses = append(seen.Addresses, addressOf(server))
		}
	}
	encoded, _ := json.Marshal(seen) // It holds only strings.
	return encoded
}

func lastSeenOf[Spec any](r *provider.Resource[Spec]) (seen lastSeen) {
	_ = json.Unmarshal(r.PrivateState, &seen) // A resource that was never seen has no state.
	return seen
}

// addressOf returns the host and port of a server's URL, without the port if it is the default.
func addressOf(server string) string {
	parsed, err := url.Parse(server)
	if err != nil {
		return server
	}
	return strings.TrimSuffix(strings.ToLower(parsed.Host), ":4222")
}

// checkSameCluster fails if a new address leads to a cluster that has the bound one's name, but not the resource's own
// stream or consumer. Found is what has its name there, or nil. Reporting absence would have it created empty, or
// would complete a delete that never reached it.
func checkSameCluster[Spec any](s *server, conn *session, r *provider.Resource[Spec], found *entry) error {
	last := lastSeenOf(r)
	own := found != nil && (found.stamp() == r.UID || found.incarnation() == last.Incarnation)
	if !r.Owned || own || last.Target != s.target || slices.Contains(last.Addresses, conn.address) {
		return nil
	}
	return provider.Retry(fmt.Errorf("it was last seen at %s and is not at %s, which may be another cluster with the "+
		"same name, so nothing is done there; point the ProviderConfig back, or if the new url is right, "+
		"give it a new installation and run setpoint resolve --rebind on it",
		strings.Join(last.Addresses, ", "), conn.address))
}

// mayRecreate reports whether a vanished stream or consumer held nothing that a restore could bring back. A stream
// in memory is lost with its server, and a consumer may expire or be deleted with its stream.
func mayRecreate[Spec any](r *provider.Resource[Spec], at location) bool {
	storage := lastSeenOf(r).Storage
	if storage == "" {
		storage = valueOf[string](encode(&r.Spec), "storage")
	}
	return at.consumer != "" || storage == "memory"
}
