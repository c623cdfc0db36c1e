package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/view"
)

const (
	eventStream = "text/event-stream"
	// refreshInterval picks up changes that create no revision: events, workers, queues and ages.
	refreshInterval = 3 * time.Second
	// After each read, a page waits pauseFactor times as long as the read took, within these bounds. That
	// limits the load that one viewer puts on a busy store.
	pauseFactor   = 5
	shortestPause = 200 * time.Millisecond
	longestPause  = 5 * time.Second
	sendTimeout   = 10 * time.Second
	// streamLifetime limits how long a stream continues after its browser has dropped the cookie.
	streamLifetime = time.Minute
)

// update is one message to the page's script. One that is empty says that the page is current.
type update struct {
	// HTML is the new content of <main>.
	HTML  string `json:"html,omitempty"`
	Title string `json:"title,omitempty"`
	// Trouble says why the page cannot be brought up to date.
	Trouble   string `json:"trouble,omitempty"`
	SignedOut bool   `json:"signedOut,omitempty"`
	// Reconnect asks the browser to open a new stream, which checks that it still has its cookie.
	Reconnect bool `json:"reconnect,omitempty"`
}

// stream keeps a page up to date until the browser leaves. Its first message is the whole
// content, so a browser that reconnects, to any replica, misses nothing.
func (s *server) stream(w http.ResponseWriter, r *http.Request, p page) {
	ctx, cancel := context.WithTimeout(r.Context(), streamLifetime)
	defer cancel()
	defer context.AfterFunc(s.Stopping, cancel)()

	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no") // Or nginx would hold messages back.
	viewer, signedIn := s.Sessions.Of(r)
	if !signedIn || !viewer.BelongsTo(r.Header.Get(browserKeyHeader)) {
		_ = push(w, update{SignedOut: true})
		return
	}
	s.livePages.Add(1)
	defer s.livePages.Add(-1)
	s.follow(ctx, w, r, s.source(viewer), p)
	if ctx.Err() != nil && s.Stopping.Err() == nil {
		_ = push(w, update{Reconnect: true}) // The browser may have left.
	}
}

// follow sends updates until ctx ends, the browser leaves or the session ends.
func (s *server) follow(ctx context.Context, w http.ResponseWriter, r *http.Request, source view.Source, p page) {
	for shown := ""; ; {
		changed, stop := nextChange(ctx, source.API, nameIn(r).Namespace)
		began := time.Now()
		u := s.read(ctx, source, r, p)
		pause := min(max(pauseFactor*time.Since(began), shortestPause), longestPause)
		if u.HTML == shown {
			u.HTML, u.Title = "", ""
		} else if u.HTML != "" {
			shown = u.HTML
		}
		open := ctx.Err() == nil && push(w, u) == nil && !u.SignedOut && loop.Sleep(ctx, pause)
		if open {
			select {
			case <-changed:
			case <-time.After(refreshInterval - pause):
			case <-ctx.Done():
			}
		}
		stop()
		if !open {
			return
		}
	}
}

// nextChange returns a channel that is closed at the next change in a namespace, or in any if that is empty.
// The watch then ends, since under load following every change would cost more than reading the page.
func nextChange(ctx context.Context, api *client.Client, namespace string) (changed <-chan struct{}, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	started := make(chan struct{})
	seen := make(chan struct{})
	start := sync.OnceFunc(func() { close(started) })
	var watching sync.WaitGroup
	watching.Go(func() {
		defer start()
		// After an error, the periodic refresh still happens, and reports it.
		for response, err := range api.Watch(ctx, &apiv1.WatchRequest{Selector: &apiv1.Selector{Namespace: namespace}}) {
			start()
			if len(response.GetChanges()) > 0 || errors.Is(err, client.ErrUnauthenticated) {
				close(seen)
				return
			}
		}
	})
	select {
	case <-started:
	case <-time.After(shortestPause):
	}
	return seen, func() {
		cancel()
		watching.Wait()
	}
}

// read renders the page's content. While the state service is unreachable, the old content stays. Any other
// problem is shown in its place.
func (s *server) read(ctx context.Context, source view.Source, r *http.Request, p page) update {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	shown, err := p.load(ctx, source, r)
	if errors.Is(err, client.ErrUnauthenticated) {
		return update{SignedOut: true}
	}
	if err != nil {
		failure := problemOf(err)
		if failure.Status == http.StatusServiceUnavailable {
			return update{Trouble: failure.Headline}
		}
		p.template = "problem"
		shown = failure
	}
	html, err := s.templates.render(p.template, shown)
	if err != nil {
		s.Log.ErrorContext(ctx, "cannot render a page", "error", err)
		return update{Trouble: "The console cannot render this page"}
	}
	return update{HTML: string(html), Title: shown.Title()}
}

// push sends one server-sent event. Encoded JSON has no line breaks, so no text can forge an event.
func push(w http.ResponseWriter, u update) error {
	controller := http.NewResponseController(w)
	if err := controller.SetWriteDeadline(time.Now().Add(sendTimeout)); err != nil {
		return err
	}
	if _, err := fmt.Fprint(w, "data: "); err != nil {
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(u); err != nil {
		return err
	}
	if _, err := fmt.Fprint(w, "\n"); err != nil {
		return err
	}
	return errors.Join(controller.Flush(), controller.SetWriteDeadline(time.Time{}))
}
