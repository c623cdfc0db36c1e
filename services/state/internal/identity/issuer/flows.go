package issuer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

const (
	deviceGrant           = "urn:ietf:params:oauth:grant-type:device_code"
	defaultDeviceInterval = 5
)

// These errors say that the person has yet to complete a device flow.
var (
	ErrPending  = errors.New("the sign-in is pending")
	ErrSlowDown = errors.New("the sign-in is pending, and the issuer is asked too often")
)

// Client is Setpoint as the issuer knows it.
type Client struct {
	*Issuer
	// Secret is empty for a public client.
	Secret string
	// Scopes may be empty, for the usual ones that the issuer supports.
	Scopes []string
}

// Grant is the issuer's answer to a sign-in or a refresh.
type Grant struct {
	Claims       *Claims
	RefreshToken string
}

func (c Client) config(ctx context.Context, redirect string) (*oauth2.Config, error) {
	p, err := c.describe(ctx)
	if err != nil {
		return nil, err
	}
	config := &oauth2.Config{
		ClientID: c.Audience, ClientSecret: c.Secret, Endpoint: p.endpoint, RedirectURL: redirect, Scopes: c.Scopes,
	}
	// Detecting the style would send a code twice.
	config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	if c.Secret != "" && !slices.Contains(p.AuthMethods, "client_secret_post") {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	if len(c.Scopes) == 0 {
		config.Scopes = []string{oidc.ScopeProfile, oidc.ScopeEmail}
		for _, scope := range []string{"groups", oidc.ScopeOfflineAccess} {
			if slices.Contains(p.Scopes, scope) {
				config.Scopes = append(config.Scopes, scope)
			}
		}
	}
	if !slices.Contains(config.Scopes, oidc.ScopeOpenID) {
		config.Scopes = append([]string{oidc.ScopeOpenID}, config.Scopes...)
	}
	return config, nil
}

// admit limits the requests that callers without a token can cause.
func (c Client) admit() error {
	if c.signIns.Allow() {
		return nil
	}
	return fault.New(fault.Overloaded, "too many sign-ins at %s are under way; try again shortly", c.URL)
}

// BeginCodeFlow starts the code flow with PKCE.
func (c Client) BeginCodeFlow(ctx context.Context, redirect string) (*apiv1.BeginSignInResponse, error) {
	config, err := c.config(ctx, redirect)
	if err != nil {
		return nil, err
	}
	if err := CheckURL(config.Endpoint.AuthURL); err != nil {
		return nil, fault.New(fault.Invalid, "no one can sign in at %s: its authorization endpoint %v", c.URL, err)
	}
	attempt := &apiv1.SignInAttempt{
		RedirectUri: redirect, State: rand.Text(), Nonce: rand.Text(), CodeVerifier: oauth2.GenerateVerifier(),
	}
	page := config.AuthCodeURL(attempt.GetState(),
		oidc.Nonce(attempt.GetNonce()), oauth2.S256ChallengeOption(attempt.GetCodeVerifier()), oauth2.AccessTypeOffline)
	return &apiv1.BeginSignInResponse{Attempt: attempt, Url: page}, nil
}

// BeginDeviceFlow starts the device flow.
func (c Client) BeginDeviceFlow(ctx context.Context) (*apiv1.BeginSignInResponse, error) {
	config, err := c.config(ctx, "")
	if err != nil {
		return nil, err
	}
	if config.Endpoint.DeviceAuthURL == "" {
		return nil, fault.New(fault.Invalid, "the issuer %s has no device flow; sign in with a browser", c.URL)
	}
	if err := c.admit(); err != nil {
		return nil, err
	}
	var options []oauth2.AuthCodeOption
	if c.Secret != "" {
		options = append(options, oauth2.SetAuthURLParam("client_secret", c.Secret))
	}
	device, err := config.DeviceAuth(oidc.ClientContext(ctx, c.client), options...)
	if err != nil {
		return nil, c.explain(err)
	}
	return &apiv1.BeginSignInResponse{
		Attempt: &apiv1.SignInAttempt{DeviceCode: device.DeviceCode}, UserCode: device.UserCode,
		Url:             cmp.Or(device.VerificationURIComplete, device.VerificationURI),
		IntervalSeconds: int32(cmp.Or(device.Interval, defaultDeviceInterval)),
	}, nil
}

// Finish redeems the code of a code flow, or asks once whether a device flow is complete.
func (c Client) Finish(ctx context.Context, attempt *apiv1.SignInAttempt, code string) (Grant, error) {
	config, err := c.config(ctx, attempt.GetRedirectUri())
	if err != nil {
		return Grant{}, err
	}
	options := []oauth2.AuthCodeOption{oauth2.VerifierOption(attempt.GetCodeVerifier())}
	if attempt.GetDeviceCode() != "" {
		options = []oauth2.AuthCodeOption{
			oauth2.SetAuthURLParam("grant_type", deviceGrant), oauth2.SetAuthURLParam("device_code", attempt.GetDeviceCode()),
		}
	} else if code == "" || attempt.GetCodeVerifier() == "" || attempt.GetNonce() == "" {
		return Grant{}, fault.New(fault.Invalid, "a sign-in needs the issuer's code, and the attempt from BeginSignIn")
	}
	if err := c.admit(); err != nil {
		return Grant{}, err
	}
	answer, err := config.Exchange(oidc.ClientContext(ctx, c.client), code, options...)
	if err != nil {
		return Grant{}, c.explain(err)
	}
	grant, err := c.grantOf(ctx, answer)
	if err == nil && attempt.GetDeviceCode() == "" && grant.Claims.Nonce != attempt.GetNonce() {
		return Grant{}, refuse("the answer of %s belongs to another sign-in; start again", c.URL)
	}
	return grant, err
}

// Refresh gets new claims. Even after an error, the Grant has the refresh token to use next.
func (c Client) Refresh(ctx context.Context, refreshToken string) (Grant, error) {
	config, err := c.config(ctx, "")
	if err != nil {
		return Grant{RefreshToken: refreshToken}, err
	}
	answer, err := config.TokenSource(oidc.ClientContext(ctx, c.client), &oauth2.Token{RefreshToken: refreshToken}).Token()
	if err != nil {
		return Grant{RefreshToken: refreshToken}, c.explain(err)
	}
	return c.grantOf(ctx, answer)
}

func (c Client) grantOf(ctx context.Context, answer *oauth2.Token) (Grant, error) {
	grant := Grant{RefreshToken: answer.RefreshToken}
	text, _ := answer.Extra("id_token").(string)
	if text == "" {
		return grant, refuse("the issuer %s has sent no ID token", c.URL)
	}
	token, err := Parse(text)
	if err == nil {
		grant.Claims, err = c.Verify(ctx, token)
	}
	return grant, err
}

// explain tells a refusal from an outage. It never quotes a response's body, which may repeat a secret.
func (c Client) explain(err error) error {
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !answered:
		return c.unreachable(err)
	case answer.ErrorCode == "authorization_pending":
		return ErrPending
	case answer.ErrorCode == "slow_down":
		return ErrSlowDown
	case answer.ErrorCode == "", answer.Response.StatusCode >= http.StatusInternalServerError,
		answer.Response.StatusCode == http.StatusTooManyRequests:
		return c.unreachable(errors.New("it answers " + answer.Response.Status))
	}
	reason := strings.TrimSuffix(answer.ErrorCode+": "+answer.ErrorDescription, ": ")
	if c.Secret != "" {
		reason = strings.ReplaceAll(reason, c.Secret, "(the client secret)")
	}
	return refuse("the issuer %s refuses: %.*s", c.URL, maxQuoted, reason)
}
