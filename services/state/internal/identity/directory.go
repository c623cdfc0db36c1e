package identity

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/setpoint/setpoint/services/state/internal/identity/issuer"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const maxCachedIdentities = 1000

// directory is the IdentityProviders and RoleBindings at one moment.
type directory struct {
	fingerprint string
	// Both are ordered by name.
	providers []*provider
	bindings  []*binding
	// compiled has each provider and binding by its key and spec, for the next directory to reuse. A provider thereby
	// keeps its issuer's keys and rate limits.
	compiled map[[2]string]any
	// identities has the principals by the name of their provider and their claims.
	identities *lru.Cache[[2]string, Principal]
}

func (a *Authenticator) readDirectory(ctx context.Context) (*directory, error) {
	return a.directory.get(ctx, "", func(ctx context.Context, last *directory) (*directory, error) {
		last = cmp.Or(last, &directory{})
		records, fingerprint, err := a.source.OfKindsIfChanged(ctx, AdminKinds(), last.fingerprint)
		if err != nil || fingerprint == last.fingerprint {
			return last, err
		}
		d := &directory{fingerprint: fingerprint, compiled: map[[2]string]any{}}
		d.identities, _ = lru.New[[2]string, Principal](maxCachedIdentities) // The size is positive.
		for _, r := range records {
			// A binding is not Ready while a restore has suspended it.
			if !r.Deleting() && r.Ready() {
				d.add(r, last)
			}
		}
		return d, nil
	})
}

// add leaves out a resource that does not compile, so that it gives no access.
func (d *directory) add(r *store.Record, last *directory) {
	id := [2]string{r.Key(), r.Declared()}
	if r.KindName() == catalog.RoleBinding {
		b, _ := last.compiled[id].(*binding)
		if b == nil {
			b, _ = parseBinding(r.Name(), r.Declared())
		}
		if b != nil {
			d.compiled[id], d.bindings = b, append(d.bindings, b)
		}
		return
	}
	p, _ := last.compiled[id].(*provider)
	if p == nil {
		p, _ = parseProvider(r.Name(), r.Declared())
	}
	if p != nil {
		d.compiled[id], d.providers = p, append(d.providers, p)
	}
}

// named returns the provider with a name, or nil.
func (d *directory) named(name string) *provider {
	if i := slices.IndexFunc(d.providers, func(p *provider) bool { return p.name == name }); i >= 0 {
		return d.providers[i]
	}
	return nil
}

// providerFor returns the first provider that has the issuer and an audience of some claims.
func (d *directory) providerFor(claims *issuer.Claims) (*provider, error) {
	knowsIssuer := false
	for _, p := range d.providers {
		if p.isFor(claims) {
			return p, nil
		}
		knowsIssuer = knowsIssuer || p.spec.Issuer == claims.Issuer
	}
	if knowsIssuer {
		return nil, fault.New(fault.Unauthenticated,
			"the token is for the audience %.200q, which no IdentityProvider of %s has",
			strings.Join(claims.Audience, ", "), claims.Issuer)
	}
	return nil, fault.New(fault.Unauthenticated, "the token is from the issuer %.200q, which no IdentityProvider has",
		claims.Issuer)
}

// principal returns whom verified claims stand for, with a grant for each binding that matches.
func (d *directory) principal(from *provider, claims *issuer.Claims) (p Principal, err error) {
	id := [2]string{from.name, claims.JSON}
	if known, ok := d.identities.Get(id); ok {
		return known, nil
	}
	var values map[string]any
	if err := json.Unmarshal([]byte(claims.JSON), &values); err != nil {
		return Principal{}, fault.New(fault.Unauthenticated, "the token's claims are malformed")
	}
	p = Principal{provider: from.name, claims: claims, expires: claims.Expiry.Time()}
	if p.Name, err = from.nameOf(values); err != nil {
		return Principal{}, err
	}
	p.People = []string{subjectID(claims.Issuer, claims.Subject)}
	// The address need not be verified, which some issuers never say: it can only keep its holder from approving.
	if address, _ := values["email"].(string); address != "" {
		p.People = append(p.People, emailID(address))
	}
	for _, b := range d.bindings {
		if b.provider == from.name && b.matches(values) {
			p.Grants = append(p.Grants, b.grant)
		}
	}
	d.identities.Add(id, p)
	return p, nil
}

// fromIssuer returns the principal who has presented a JSON Web Token.
func (a *Authenticator) fromIssuer(ctx context.Context, secret string) (Principal, error) {
	token, err := issuer.Parse(secret)
	if err != nil {
		return Principal{}, err
	}
	d, err := a.readDirectory(ctx)
	if err != nil {
		return Principal{}, err
	}
	from, err := d.providerFor(token.Unverified)
	if err != nil {
		return Principal{}, err
	}
	claims, err := from.issuer.Verify(ctx, token)
	if err != nil {
		return Principal{}, err
	}
	// The bindings are read again, since the issuer may have taken seconds to answer.
	return a.fromClaims(ctx, from.name, claims)
}

// fromClaims returns the principal for claims that a provider has verified, provided that it still stands for them.
func (a *Authenticator) fromClaims(ctx context.Context, providerName string, claims *issuer.Claims) (Principal, error) {
	d, from, err := a.verifierOf(ctx, providerName, claims)
	if err != nil {
		return Principal{}, err
	}
	return d.principal(from, claims)
}

func (a *Authenticator) verifierOf(
	ctx context.Context, providerName string, claims *issuer.Claims,
) (*directory, *provider, error) {
	d, err := a.readDirectory(ctx)
	if err != nil {
		return nil, nil, err
	}
	from := d.named(providerName)
	if from == nil || !from.isFor(claims) {
		return nil, nil, fault.New(fault.Unauthenticated,
			"identityprovider/%s has been deleted, or has another issuer or audience now; sign in again", providerName)
	}
	return d, from, nil
}
