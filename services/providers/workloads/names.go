package workloads

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

const (
	maxNameBytes  = 253
	maxLabelBytes = 63
)

// digest returns a short hash for use in a name or a label. Its result for a stored template must never
// change, or an upgrade would replace every Pod.
func digest(parts ...any) string {
	text, err := json.Marshal(parts)
	if err != nil {
		panic(fmt.Sprintf("workloads: hash something other than JSON: %v", err))
	}
	sum := sha256.Sum256(text)
	return strings.ToLower(base32.HexEncoding.EncodeToString(sum[:5]))
}

// childName returns NAME-SUFFIX. A name that is too long for that ends in a hash of itself.
func childName(name, suffix string) string {
	if available := maxNameBytes - len(suffix) - 1; len(name) > available {
		hash := digest(name)
		name = name[:available-len(hash)] + hash
	}
	return name + "-" + suffix
}

// nextPodName returns a name that the parent has not used, and advances its count of them.
func nextPodName(parent provider.Object, children []provider.Object, created *int64) string {
	for {
		*created++
		name := childName(parent.Name, digest(parent.Kind, parent.Name, *created))
		if !slices.ContainsFunc(children, func(o provider.Object) bool { return o.Name == name }) {
			return name
		}
	}
}
