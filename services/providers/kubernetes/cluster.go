package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

const (
	// requestTimeout applies to reads. A write has its mutation's deadline.
	requestTimeout = 15 * time.Second
	// maxAnswerBytes is several times the size of the largest object that a cluster stores.
	maxAnswerBytes = 16 << 20
)

// cluster is a client of one cluster's API server.
type cluster struct {
	login  login
	server *url.URL
	http   *http.Client
	// The cluster is identified by the UID of a namespace. Unlike an address, a certificate or a token, that lasts as
	// long as the cluster's data, and a Role in that namespace can allow reading it.
	identityNamespace, uid string
}

func connect(ctx context.Context, c config) (*cluster, error) {
	l, err := c.login()
	if err != nil {
		return nil, unusableConfig(err)
	}
	return dial(ctx, l, c.IdentityNamespace)
}

func unusableConfig(err error) error {
	return provider.Terminal(fmt.Errorf("use the ProviderConfig: %w", err))
}

func dial(ctx context.Context, l login, identityNamespace string) (*cluster, error) {
	server, serverErr := l.url()
	security, securityErr := l.tls()
	if err := cmp.Or(serverErr, securityErr, checkNamespace(identityNamespace)); err != nil {
		return nil, unusableConfig(err)
	}
	c := &cluster{login: l, server: server, identityNamespace: identityNamespace, http: &http.Client{
		Transport: &http.Transport{
			TLSClientConfig: security, TLSHandshakeTimeout: requestTimeout, MaxIdleConnsPerHost: parallelReads,
			ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: requestTimeout},
		},
		// A redirect would send a Secret's values to another address.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	var err error
	if c.uid, err = c.identify(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *cluster) Target() string { return "cluster with namespace " + c.uid }
func (c *cluster) Close()         { c.http.CloseIdleConnections() }

func (c *cluster) identify(ctx context.Context) (string, error) {
	namespace, err := c.call(ctx, http.MethodGet, nil, "namespaces", c.identityNamespace)
	if refusal, ok := errors.AsType[*apiError](err); ok && (refusal.Code == http.StatusForbidden || notFound(err)) {
		err = fmt.Errorf("%w; set the ProviderConfig's identityNamespace to a namespace that its credentials may get", err)
	}
	if err != nil {
		return "", provider.ConnectFailed(provider.Retry(fmt.Errorf("identify the cluster: %w", err)))
	}
	return namespace.Metadata.UID, nil
}

// checkTarget returns provider.ErrTargetChanged if another cluster now answers at the address.
func (c *cluster) checkTarget(ctx context.Context) error {
	uid, err := c.identify(ctx)
	if err == nil && uid != c.uid {
		return provider.ErrTargetChanged
	}
	return err
}

// call sends a request to a path below /api/v1, and returns the object in the answer. A delete returns none.
func (c *cluster) call(ctx context.Context, method string, body any, path ...string) (*object, error) {
	if method == http.MethodGet {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, requestTimeout)
		defer cancel()
	}
	request, err := c.newRequest(ctx, method, body, path)
	if err != nil {
		return nil, provider.Retry(err)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the answer of %s: %w", c.server.Host, err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, failure(response, answer)
	case method == http.MethodDelete:
		return nil, nil
	}
	var found object
	if json.Unmarshal(answer, &found) != nil || found.Metadata.UID == "" {
		return nil, fmt.Errorf("the answer of %s is not a Kubernetes object; check the server's URL", c.server.Host)
	}
	return &found, nil
}

func (c *cluster) newRequest(ctx context.Context, method string, body any, path []string) (*http.Request, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server.JoinPath("api/v1").JoinPath(path...).String(),
		&content)
	if err != nil {
		return nil, err
	}
	token, err := c.login.bearerToken()
	if err != nil {
		return nil, fmt.Errorf("read the ServiceAccount's token: %w", err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// The cluster records this as the manager of the fields that are written.
	request.Header.Set("User-Agent", "setpoint")
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return request, nil
}
