package adapter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/semaphore"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// session is a plugin process that has been configured with one configuration.
type session struct {
	*plugin.Process
	// account is the part of the target that the target itself has named, if any.
	target, account string
	// asked says that the target has named its own account, so other credentials would show as another target.
	asked         bool
	reads, writes *semaphore.Weighted
	log           *slog.Logger
	// createPlans is keyed by the UID of the resource.
	createPlans *lru.Cache[string, createPlan]

	started time.Time
	// startup is how long the start took.
	startup, maxAge time.Duration

	mu sync.Mutex
	// failures counts consecutive failed calls, during which Successes has stayed at successesAtLastFailure.
	failures               int
	successesAtLastFailure int64
}

// A process is replaced after maxFailures consecutive failures. To keep one broken resource from restarting it in a
// loop, it must also have run for minAgeInStartups times as long as its start took, and for minAgeWithoutSuccess if no
// call has succeeded.
const (
	maxFailures          = 3
	minAgeInStartups     = 10
	minAgeWithoutSuccess = time.Minute
)

// noteFailure counts a call that has failed. The cause may be a login that has expired.
func (s *session) noteFailure() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if worked := s.Successes(); worked != s.successesAtLastFailure {
		s.failures = 0
		s.successesAtLastFailure = worked
	}
	s.failures++
}

// NeedsReplacement reports whether the process has died, is old or keeps failing. Plugins log in once, when they
// are configured.
func (s *session) NeedsReplacement() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	age := time.Since(s.started)
	failing := s.failures >= maxFailures && s.Successes() == s.successesAtLastFailure
	worthAStart := age >= minAgeInStartups*s.startup && (s.successesAtLastFailure > 0 || age >= minAgeWithoutSuccess)
	return s.Exited() || age >= s.maxAge || failing && worthAStart
}

func (s *session) Close() {
	if s.Exited() {
		s.log.Warn("a plugin has exited by itself")
	}
	s.Process.Close()
	s.log.Debug("stopped a plugin")
}

func (a *Adapter) start(ctx context.Context, p *catalog.Plugin, config cty.Value) (*session, error) {
	if path := p.Schema.Config.MissingRequired("", config); path != "" {
		return nil, errors.New("the ProviderConfig needs a value in " + path)
	}
	if err := p.CheckFile(); err != nil {
		return nil, err
	}
	var variables []string
	if p.IsSmall() {
		// Most plugins are Go programs that allocate much and keep little, so they would collect garbage at every few calls.
		variables = append(variables, "GOGC=400")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Mapping.Environment)) {
		variables = append(variables, name+"="+p.Mapping.Environment[name])
	}
	ctx, cancel := context.WithTimeout(ctx, configureTimeout)
	defer cancel()
	began := time.Now()
	process, err := plugin.Start(ctx, p.Path, append(variables, a.options.Variables...))
	if err != nil {
		return nil, err
	}
	s := &session{Process: process, reads: semaphore.NewWeighted(maxReads), writes: semaphore.NewWeighted(maxWrites)}
	s.createPlans, _ = lru.New[string, createPlan](maxCreatePlans) // It fails only for a size below 1.
	if err = process.Configure(ctx, p.Schema, config); err == nil {
		s.asked = canAsk(p, config)
		s.account, err = askAccount(ctx, process, p, config)
		s.target = target(p, s.account, config)
	}
	if err != nil {
		process.Close()
		return nil, fmt.Errorf("configure the plugin %s: %w", p.Name, err)
	}
	s.started = time.Now()
	s.startup = time.Since(began)
	s.maxAge = a.options.MaxAge
	s.log = a.options.Log.With("plugin", p.Name, "target", s.target)
	s.log.Debug("started a plugin")
	return s, nil
}
