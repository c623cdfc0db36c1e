package provider

import (
	"fmt"
	"io"

	"github.com/setpoint/setpoint/internal/platform/mask"
)

// Secret is a string that prints, logs and marshals as "[redacted]". As a field
// of a config or a spec it must come from a Setpoint Secret, and it is masked in
// every error. Its zero value is a secret that was not given.
type Secret struct {
	// The value is behind a function, because fmt prints a struct's unexported fields without calling their methods,
	// and follows pointers for some verbs.
	value func() string
}

// newSecret returns a Secret that holds value.
func newSecret(value string) Secret {
	return Secret{func() string { return value }}
}

// IsZero reports whether no value was given, not even an empty one.
func (s Secret) IsZero() bool { return s.value == nil }

// Reveal returns the value.
func (s Secret) Reveal() string {
	if s.IsZero() {
		return ""
	}
	return s.value()
}

// Format prints a placeholder, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, mask.Placeholder) }

// MarshalText returns a placeholder.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask.Placeholder), nil }

// UnmarshalText sets the value to text.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = newSecret(string(text))
	return nil
}
