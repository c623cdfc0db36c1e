package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
)

// readiness follows a namespace's Widgets through a watch.
type readiness struct {
	api       *apiClient
	namespace string
	stream    io.ReadCloser
	lines     *bufio.Scanner
	version   string       // Where the stream starts.
	last      []byte       // The latest line.
	ready     map[int]bool // By serial.
}

// sighting has only the fields of a Widget that tell whether it is Ready.
type sighting struct {
	Spec struct {
		ForProvider struct{ Data struct{ Serial int } }
	}
	Status struct{ Conditions []condition }
}

type condition struct{ Type, Status string }

// versioned is a list or an object, with the point in the server's history that it shows.
type versioned struct {
	Metadata struct{ ResourceVersion string }
}

// watchNew creates a namespace, and returns once a watch of it has started.
func (c *cluster) watchNew(ctx context.Context, namespace string) (*readiness, error) {
	if err := c.admin.createNamespace(ctx, namespace); err != nil {
		return nil, err
	}
	var empty versioned
	if err := c.admin.get(ctx, widgetsIn(namespace)+"?resourceVersion=0", &empty); err != nil {
		return nil, err
	}
	r := &readiness{api: c.admin, namespace: namespace, version: empty.Metadata.ResourceVersion, ready: map[int]bool{}}
	return r, r.start(ctx)
}

func (r *readiness) start(ctx context.Context) error {
	stream, err := r.api.open(ctx, http.MethodGet, widgetsIn(r.namespace)+"?watch=true&resourceVersion="+r.version, "", "")
	if err != nil {
		return err
	}
	r.stream, r.lines = stream, bufio.NewScanner(stream)
	return nil
}

// resume continues after the last change. The API server ends a watch that falls behind.
func (r *readiness) resume(ctx context.Context) error {
	r.stop()
	if len(r.last) > 0 {
		var change struct{ Object versioned }
		if err := json.Unmarshal(r.last, &change); err != nil || change.Object.Metadata.ResourceVersion == "" {
			return fmt.Errorf("the watch ended with %s", r.last)
		}
		r.version = change.Object.Metadata.ResourceVersion
	}
	return r.start(ctx)
}

func (r *readiness) stop() { _ = r.stream.Close() }

// next returns the serial of the next Widget that is seen Ready for the first time.
func (r *readiness) next(ctx context.Context) (int, error) {
	for {
		for r.lines.Scan() {
			r.last = append(r.last[:0], r.lines.Bytes()...)
			// The clients share the cores, so they parse only what could be Ready.
			if !bytes.Contains(r.last, []byte(`"Available"`)) {
				continue
			}
			var change struct{ Object sighting }
			if err := json.Unmarshal(r.last, &change); err != nil {
				return 0, err
			}
			serial := change.Object.Spec.ForProvider.Data.Serial
			if !r.ready[serial] && slices.Contains(change.Object.Status.Conditions, condition{"Ready", "True"}) {
				r.ready[serial] = true
				return serial, nil
			}
		}
		if err := r.lines.Err(); err != nil {
			return 0, err
		}
		if err := r.resume(ctx); err != nil {
			return 0, err
		}
	}
}

// await returns when that many Widgets have been seen Ready.
func (r *readiness) await(ctx context.Context, count int) error {
	for len(r.ready) < count {
		if _, err := r.next(ctx); err != nil {
			return fmt.Errorf("%d of %d Widgets in %s are Ready: %w", len(r.ready), count, r.namespace, err)
		}
	}
	return nil
}
