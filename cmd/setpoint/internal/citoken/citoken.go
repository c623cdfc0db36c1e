// Package citoken gets the short-lived tokens that a CI platform gives to a job. A command may outlast any one of them.
package citoken

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// githubReuse is well below the five minutes for which GitHub's tokens last.
	githubReuse    = time.Minute
	requestTimeout = 20 * time.Second
)

// Source returns the token for a call.
type Source = func(context.Context) (string, error)

// File returns a Source that reads a file anew, since Kubernetes replaces a Pod's token while it runs. First is what
// the file held at the start. It is used if the file cannot be read again, as a pipe cannot.
func File(path, first string) Source {
	return func(context.Context) (string, error) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			text, err := os.ReadFile(path)
			if token := strings.TrimSpace(string(text)); err == nil && token != "" {
				return token, nil
			}
		}
		return first, nil
	}
}

// GitHub returns a Source that asks GitHub Actions for the job's token.
func GitHub(audience string) Source {
	var mu sync.Mutex
	var token string
	var fetched time.Time
	return func(ctx context.Context) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(fetched) > githubReuse {
			fresh, err := askGitHub(ctx, audience)
			if err != nil {
				return "", fmt.Errorf("get the job's token from GitHub Actions: %w", err)
			}
			token, fetched = fresh, time.Now()
		}
		return token, nil
	}
}

func askGitHub(ctx context.Context, audience string) (string, error) {
	address, credential := os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"), os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
	if address == "" || credential == "" {
		return "", errors.New(`ACTIONS_ID_TOKEN_REQUEST_URL is not set; give the job the permission "id-token: write"`)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	query := request.URL.Query()
	query.Set("audience", audience)
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Authorization", "Bearer "+credential)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	var answer struct{ Value string }
	if json.NewDecoder(response.Body).Decode(&answer) != nil || answer.Value == "" {
		return "", fmt.Errorf("it answers %s, with no token", response.Status)
	}
	return answer.Value, nil
}
