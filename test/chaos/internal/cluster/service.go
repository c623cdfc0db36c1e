package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// Service is a process that may be stopped and started again. Hold its lock to do either.
type Service struct {
	sync.Mutex
	Name string

	binary, dir string
	args, env   []string
	process     atomic.Pointer[stack.Process]
	// runs lists every process so far.
	runs []*stack.Process
}

// Process returns the latest process.
func (s *Service) Process() *stack.Process { return s.process.Load() }

// Start returns once a new process listens. It need not be ready.
func (s *Service) Start(ctx context.Context) error {
	p, err := stack.Launch(ctx, s.binary,
		filepath.Join(s.dir, fmt.Sprintf("%s.%d.log", s.Name, len(s.runs)+1)), s.args, s.env)
	if err == nil {
		s.runs = append(s.runs, p)
		s.process.Store(p)
	}
	return err
}

// Ask returns the body of a GET on the process's health listener.
func (s *Service) Ask(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.Process().Health+path, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s for %s", s.Name, response.Status, path)
	}
	return string(body), errors.Join(err, response.Body.Close())
}

// AtFailpoint reports whether the latest process has died at a failpoint, and at which.
func (s *Service) AtFailpoint() (string, bool) {
	_, name, found := bytes.Cut(s.Process().Log(), []byte("\nfailpoint "))
	name, _, _ = bytes.Cut(name, []byte("\n"))
	return string(name), found && s.Process().Exited()
}

// loggedErrors returns the first panic, error or data race in the logs of its processes. No injected fault may cause
// one.
func (s *Service) loggedErrors() error {
	for _, p := range s.runs {
		for line := range bytes.Lines(p.Log()) {
			// A spec may ask the sim provider to panic, which its SDK logs and survives.
			asked := bytes.Contains(line, []byte("as spec.forProvider.fail asks"))
			for _, sign := range []string{"panic: ", "fatal error: ", `"level":"ERROR"`, "DATA RACE"} {
				if bytes.Contains(line, []byte(sign)) && !asked {
					return fmt.Errorf("%s: %.500s", filepath.Base(p.LogFile), line)
				}
			}
		}
	}
	return nil
}

// Addresses returns a function that lists where the services listen now.
func Addresses(services ...*Service) func() []string {
	return func() (addresses []string) {
		for _, s := range services {
			// The port of a process that has exited may have been reused.
			if p := s.Process(); p != nil && !p.Exited() {
				addresses = append(addresses, p.Address)
			}
		}
		return addresses
	}
}
