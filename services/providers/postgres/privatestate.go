package postgres

import (
	"encoding/json"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

// declarations is the private state of a role or a database. It records what the spec has declared, so that nothing
// else is ever revoked or reset.
type declarations struct {
	MemberOf []string `json:"memberOf,omitempty"`
	// AdoptedMemberOf has the declared memberships that came with an adopted role.
	AdoptedMemberOf []string `json:"adoptedMemberOf,omitempty"`
	Settings        []string `json:"settings,omitempty"`

	SecretSettings secretSettingsRecord `json:"secretSettings,omitzero"`
	// Password is for a role.
	Password passwordRecord `json:"password,omitzero"`
}

// declaredBefore returns the recorded declarations. It ignores those from a time when the resource only observed,
// so that adopting with a shorter spec removes nothing.
func declaredBefore[Spec any](r *provider.Resource[Spec]) declarations {
	if !r.Owned {
		return declarations{}
	}
	return decodePrivateState[declarations](r.PrivateState)
}

// stillDeclared returns what is declared now, and what was before and is still in force.
func stillDeclared(now, before []string, inForce func(string) bool) []string {
	return sorted(append(slices.DeleteFunc(slices.Clone(before),
		func(name string) bool { return !inForce(name) }), now...))
}

func encodePrivateState(state any) []byte {
	encoded, _ := json.Marshal(state) // It holds only strings, bytes and booleans.
	return encoded
}

// decodePrivateState returns the zero value for state that it cannot read. That is safe, because nothing is then
// revoked or reset.
func decodePrivateState[T any](stored []byte) T {
	var state T
	if len(stored) == 0 || json.Unmarshal(stored, &state) != nil {
		return *new(T)
	}
	return state
}
