package identity

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"cel.dev/cel-go/cel"

	"github.com/setpoint/setpoint/services/state/internal/identity/issuer"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
)

const maxUsernameBytes = 512

// ProviderSpec is the spec of an IdentityProvider.
type ProviderSpec struct {
	Issuer               string     `json:"issuer" setpoint:"required" maxLength:"1024" description:"The issuer's URL, exactly as in the claim iss of its tokens."`
	Audience             string     `json:"audience" setpoint:"required" minLength:"1" maxLength:"1024" description:"What a token must have in its claim aud. For signing in, it is also the id of Setpoint's client at the issuer."`
	SignIn               *bool      `json:"signIn" default:"true" description:"Whether the console and setpoint login offer it. Turn it off for an issuer of CI jobs."`
	ClientSecretRef      *SecretKey `json:"clientSecretRef" description:"Where the client's secret is, unless the client is public."`
	Scopes               []string   `json:"scopes" maxItems:"50" description:"The scopes to ask for besides openid. The default is profile and email, with groups and offline_access if the issuer lists them."`
	Username             string     `json:"username" description:"A CEL expression over claims, for the name in the history and the audit log. The default is a CI job's repository and run, else the verified email address, else the subject."`
	CertificateAuthority string     `json:"certificateAuthority" description:"The CAs to trust for the issuer in place of the system's, as PEM."`
	JWKS                 string     `json:"jwks" description:"The issuer's public keys as a JSON Web Key Set, for an issuer from which they cannot be fetched."`
}

// SecretKey names one value of a Secret.
type SecretKey struct {
	Namespace string `json:"namespace" setpoint:"required" description:"The Secret's namespace."`
	Name      string `json:"name" setpoint:"required" description:"The Secret's name."`
	Key       string `json:"key" setpoint:"required" description:"The key of the value."`
}

// RecordKey returns the key of the Secret's record.
func (k SecretKey) RecordKey() string { return key.New(catalog.Secret, k.Namespace, k.Name) }

// provider is a compiled IdentityProvider.
type provider struct {
	name   string
	spec   ProviderSpec
	issuer *issuer.Issuer
	// username is nil for the default.
	username *expression
}

// CheckProvider returns what is wrong with an IdentityProvider's spec that has passed its schema. It does not contact
// the issuer.
func CheckProvider(text string) []fault.Violation {
	_, violations := parseProvider("", text)
	return violations
}

func parseProvider(name, text string) (_ *provider, violations []fault.Violation) {
	p := &provider{name: name}
	if err := json.Unmarshal([]byte(text), &p.spec); err != nil {
		return nil, []fault.Violation{fault.Field("spec", err.Error())}
	}
	refuse := func(field, problem string) {
		if problem != "" {
			violations = append(violations, fault.Field("spec."+field, problem))
		}
	}
	spec := p.spec
	config := issuer.Config{URL: spec.Issuer, Audience: spec.Audience}
	err := issuer.CheckURL(spec.Issuer)
	if err != nil {
		refuse("issuer", err.Error())
	} else if u, _ := url.Parse(spec.Issuer); u.User != nil || strings.ContainsAny(spec.Issuer, "?#") {
		refuse("issuer", "must have no login, query or fragment")
	}
	if spec.CertificateAuthority != "" {
		config.Roots = x509.NewCertPool()
		if !config.Roots.AppendCertsFromPEM([]byte(spec.CertificateAuthority)) {
			refuse("certificateAuthority", "has no certificate in PEM form")
		}
	}
	if spec.JWKS != "" {
		if config.Keys, err = issuer.ParseKeys([]byte(spec.JWKS)); err != nil {
			refuse("jwks", err.Error())
		}
	}
	if spec.Username != "" {
		if p.username, err = compile(spec.Username, cel.StringType); err != nil {
			refuse("username", err.Error())
		}
	}
	if ref := spec.ClientSecretRef; ref != nil {
		refuse("clientSecretRef.namespace", names.NamespaceProblem(ref.Namespace))
		refuse("clientSecretRef.name", names.Problem(ref.Name))
		refuse("clientSecretRef.key", names.SecretKeyProblem(ref.Key))
	}
	if !p.offersSignIn() && (spec.ClientSecretRef != nil || len(spec.Scopes) > 0) {
		refuse("signIn", "is false, so clientSecretRef and scopes have no use; remove them")
	}
	if len(violations) > 0 {
		return nil, violations
	}
	p.issuer = issuer.New(config)
	return p, nil
}

func (p *provider) offersSignIn() bool { return p.spec.SignIn == nil || *p.spec.SignIn }

// isFor reports whether claims have the provider's issuer and audience.
func (p *provider) isFor(claims *issuer.Claims) bool {
	return claims.Issuer == p.spec.Issuer && claims.Audience.Contains(p.spec.Audience)
}

// nameOf returns PROVIDER:NAME. Neither a token's name nor a provider's has a colon, so it can be no one else's.
func (p *provider) nameOf(claims map[string]any) (string, error) {
	name := defaultName(claims)
	if p.username != nil {
		result, err := p.username.evaluate(claims)
		if name, _ = result.(string); name == "" {
			return "", fault.New(fault.Unauthenticated, "spec.username of identityprovider/%s gives no name for the token: %v",
				p.name, cmp.Or(err, errors.New("its value is empty or not a string")))
		}
	}
	if len(name) > maxUsernameBytes {
		return "", fault.New(fault.Unauthenticated, "the name in the token has %d bytes, past the limit of %d",
			len(name), maxUsernameBytes)
	}
	var escaped strings.Builder
	for _, c := range []byte(name) {
		if c == '%' || needsEscape(rune(c)) {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return p.name + ":" + escaped.String(), nil
}

// needsEscape is true for the characters with which one name could look like another, or like several words.
func needsEscape(c rune) bool { return c <= ' ' || c > '~' }

func defaultName(claims map[string]any) string {
	text := func(name string) string {
		value, _ := claims[name].(string)
		return value
	}
	switch {
	case text("repository") != "" && text("run_id") != "": // GitHub Actions
		return text("repository") + "/runs/" + text("run_id")
	case text("project_path") != "" && text("pipeline_id") != "": // GitLab CI
		return text("project_path") + "/pipelines/" + text("pipeline_id")
	default:
		return cmp.Or(verifiedEmail(claims), text("sub"))
	}
}

// verifiedEmail returns the email address if the issuer vouches for it, or "". Some issuers say so with a string.
func verifiedEmail(claims map[string]any) string {
	address, _ := claims["email"].(string)
	if verified := claims["email_verified"]; verified != true && verified != "true" {
		return ""
	}
	return address
}
