package identity

import (
	"context"
	"errors"
	"strings"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity/issuer"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

// SignInProviders returns the names of the IdentityProviders through which people can sign in.
func (a *Authenticator) SignInProviders(ctx context.Context) (offered []string, err error) {
	d, err := a.readDirectory(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range d.providers {
		if p.offersSignIn() {
			offered = append(offered, p.name)
		}
	}
	return offered, nil
}

// BeginSignIn starts a sign-in. It stores nothing, so any replica can finish it.
func (a *Authenticator) BeginSignIn(
	ctx context.Context, request *apiv1.BeginSignInRequest,
) (response *apiv1.BeginSignInResponse, err error) {
	client, err := a.signInClient(ctx, request.GetIdentityProvider())
	if err != nil {
		return nil, err
	}
	if redirect := request.GetRedirectUri(); redirect == "" {
		response, err = client.BeginDeviceFlow(ctx)
	} else {
		response, err = client.BeginCodeFlow(ctx, redirect)
	}
	if err != nil {
		return nil, withoutRetry(err)
	}
	response.Attempt.IdentityProvider = request.GetIdentityProvider()
	return response, nil
}

// FinishSignIn starts a session for the person whom the issuer has signed in, if a RoleBinding matches them. It
// also returns their name, which is "" while the sign-in is pending.
func (a *Authenticator) FinishSignIn(
	ctx context.Context, request *apiv1.FinishSignInRequest,
) (_ *apiv1.FinishSignInResponse, person string, _ error) {
	name := request.GetAttempt().GetIdentityProvider()
	client, err := a.signInClient(ctx, name)
	if err != nil {
		return nil, "", err
	}
	grant, err := client.Finish(ctx, request.GetAttempt(), request.GetCode())
	if slowDown := errors.Is(err, issuer.ErrSlowDown); slowDown || errors.Is(err, issuer.ErrPending) {
		return &apiv1.FinishSignInResponse{SlowDown: slowDown}, "", nil
	} else if err != nil {
		return nil, "", withoutRetry(err)
	}
	p, err := a.fromClaims(ctx, name, grant.Claims)
	if err != nil {
		return nil, "", err
	}
	if len(p.Grants) == 0 {
		return nil, "", fault.New(fault.PermissionDenied,
			"no RoleBinding matches %s; ask an admin for one. The claims are %s", p.Name, grant.Claims.JSON)
	}
	secret, err := a.startSession(ctx, p, grant.RefreshToken)
	return &apiv1.FinishSignInResponse{Secret: secret}, p.Name, err
}

// withoutRetry changes the reason of an issuer's outage to one that clients report at once, since a person is waiting.
func withoutRetry(err error) error {
	if fault.Is(err, fault.Unavailable) {
		return fault.New(fault.ProviderFailed, "%v", err)
	}
	return err
}

func (a *Authenticator) signInClient(ctx context.Context, name string) (issuer.Client, error) {
	d, err := a.readDirectory(ctx)
	if err != nil {
		return issuer.Client{}, err
	}
	from := d.named(name)
	if from == nil || !from.offersSignIn() {
		return issuer.Client{}, fault.New(fault.NotFound, "there is no IdentityProvider %.100q to sign in with", name)
	}
	return a.clientOf(ctx, from)
}

func (a *Authenticator) clientOf(ctx context.Context, from *provider) (issuer.Client, error) {
	client := issuer.Client{Issuer: from.issuer, Scopes: from.spec.Scopes}
	ref := from.spec.ClientSecretRef
	if ref == nil {
		return client, nil
	}
	k := ref.RecordKey()
	secret, err := a.clientSecrets.get(ctx, k+" "+ref.Key, func(ctx context.Context, _ *string) (*string, error) {
		values, err := a.ReadSecret(ctx, k)
		return new(strings.TrimSpace(string(values[ref.Key]))), err
	})
	if err != nil {
		return client, err
	}
	if client.Secret = *secret; client.Secret == "" {
		return client, fault.New(fault.ProviderFailed,
			"the Secret or the key that spec.clientSecretRef of identityprovider/%s names is missing or empty", from.name)
	}
	return client, nil
}
