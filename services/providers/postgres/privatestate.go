package postgres

import (
	"encoding/json"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

// declarations is the private state of a role or a database: what its spec has
// declared, so that only that is ever taken back.
type declarations struct {
	MemberOf []string `json:"memberOf,omitempty"`
	// AdoptedMemberOf has the declared memberships that came with an adopted role.
	AdoptedMemberOf []string `json:"adoptedMemberOf,omitempty"`
	Settings        []string `json:"settings,omitempty"`
	// Password is for a role.
	Password passwordRecord `json:"password,omitzero"`
}

// declaredBefore forgets what a resource declared while it only looked at a thing,
// so that taking the thing over with a shorter spec takes nothing from it.
func declaredBefore[Spec any](r *provider.Resource[Spec]) declarations {
	if !r.Owned {
		return declarations{}
	}
	return decodePrivateState[declarations](r.PrivateState)
}

// stillDeclared returns what is declared now, and what was before and is still in force.
func stillDeclared(now, before []string, inForce func(string) bool) []string {
	return sorted(append(slices.DeleteFunc(slices.Clone(before), func(name string) bool { return !inForce(name) }), now...))
}

func encodePrivateState(state any) []byte {
	encoded, _ := json.Marshal(state) // It holds only strings, bytes and booleans.
	return encoded
}

// decodePrivateState reads private state. What it cannot read is forgotten, which is safe:
// nothing is then taken back.
func decodePrivateState[T any](stored []byte) T {
	var state T
	if len(stored) == 0 || json.Unmarshal(stored, &state) != nil {
		return *new(T)
	}
	return state
}
