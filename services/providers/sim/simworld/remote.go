package simworld

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

const maxConnections = 8

// ServeHTTP lets other processes share the world. It asks for no token, and is for loopback.
func (w *World) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	var calls []Call
	if err := decode(request.Body, &calls); err != nil {
		http.Error(response, err.Error(), http.StatusBadRequest)
		return
	}
	replies, _ := w.Do(request.Context(), calls...) // A World itself never fails.
	_ = json.NewEncoder(response).Encode(replies)   // The caller notices a lost reply.
}

// Remote is a World that another process serves.
type Remote struct {
	url    string
	client *http.Client
}

// Dial returns the world at HOST:PORT.
func Dial(address string) *Remote {
	transport := &http.Transport{MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections}
	return &Remote{url: "http://" + address, client: &http.Client{Transport: transport}}
}

// Close ends the idle connections.
func (r *Remote) Close() { r.client.CloseIdleConnections() }

// Do implements Doer.
func (r *Remote) Do(ctx context.Context, calls ...Call) ([]Reply, error) {
	body, err := json.Marshal(calls)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("call the simulated world: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	var replies []Reply
	if err := decode(response.Body, &replies); err != nil || len(replies) != len(calls) {
		return nil, fmt.Errorf("call the simulated world: it answered %s, with %d replies to %d calls",
			response.Status, len(replies), len(calls))
	}
	return replies, nil
}
