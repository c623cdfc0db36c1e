package manifest

import "regexp"

var (
	apiVersionPattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,200}[a-z0-9])?/v[0-9][a-z0-9]{0,20}$`)
	kindPattern       = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,127}$`)
)

// ValidAPIVersion reports whether a kind can be registered under an apiVersion.
func ValidAPIVersion(apiVersion string) bool { return apiVersionPattern.MatchString(apiVersion) }

// ValidKind reports whether a kind can be registered under a name.
func ValidKind(kind string) bool { return kindPattern.MatchString(kind) }

// The members of every ProviderConfig's spec that are Setpoint's own. No provider is sent them.
const (
	RateLimitField  = "rateLimit"
	SharedWithField = "sharedWith"
)

// OwnConfigFields returns the names of those members.
func OwnConfigFields() []string { return []string{RateLimitField, SharedWithField} }
