// Package adapter serves the kinds of plugins. To observe is to read and plan, to
// write is to plan and apply, and to adopt is to import.
//
// It keeps nothing about a thing. A plugin's state travels with each call, as the
// resource's private state, which the store keeps sealed.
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

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/semaphore"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/pool"
)

const (
	// One process does this many observations, and this many writes, at once.
	maxReads, maxWrites = 16, 32
	configureTimeout    = 2 * time.Minute
)

// Options are the settings of New.
type Options struct {
	// Variables are the plugins' environment, as NAME=VALUE.
	Variables []string
	// Idle is how long a process outlives its last use, and Processes how many there may be.
	Idle      time.Duration
	Processes int
	Log       *slog.Logger
}

// Adapter is a provider.Adapter.
type Adapter struct {
	options  Options
	kinds    map[kindName]*catalog.Kind
	sessions *pool.Pool[*session]
	failures failures
	names    nameLocks
	// crashingGuesses has the ways to look for a name that have crashed a plugin.
	crashingGuesses sync.Map
}

type kindName struct{ apiVersion, kind string }

// New returns an Adapter, which must be closed.
func New(plugins []*catalog.Plugin, options Options) *Adapter {
	a := &Adapter{options: options, kinds: map[kindName]*catalog.Kind{}, sessions: pool.New[*session](options.Idle, options.Processes)}
	for _, p := range plugins {
		for _, k := range p.Kinds {
			a.kinds[kindName{k.Described.GetApiVersion(), k.Described.GetKind()}] = k
		}
	}
	return a
}

// Close stops the plugins' processes. No call may be under way.
func (a *Adapter) Close() { a.sessions.Close() }

// session is a process that has been given one configuration.
type session struct {
	*plugin.Process
	target        string
	reads, writes *semaphore.Weighted
	log           *slog.Logger
}

func (s *session) Close() {
	if s.Exited() {
		s.log.Warn("a plugin has exited by itself")
	}
	s.Process.Close()
	s.log.Debug("stopped a plugin")
}

func (a *Adapter) start(ctx context.Context, p *catalog.Plugin, config cty.Value) (*session, error) {
	if path := p.Schema.Config.Missing("", config); path != "" {
		return nil, errors.New("the ProviderConfig needs a value in " + path)
	}
	if err := p.CheckFile(); err != nil {
		return nil, err
	}
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(p.Mapping.Environment)) {
		variables = append(variables, name+"="+p.Mapping.Environment[name])
	}
	ctx, cancel := context.WithTimeout(ctx, configureTimeout)
	defer cancel()
	process, err := plugin.Start(ctx, p.Path, append(variables, a.options.Variables...))
	if err != nil {
		return nil, err
	}
	s := &session{Process: process, reads: semaphore.NewWeighted(maxReads), writes: semaphore.NewWeighted(maxWrites)}
	if err = process.Configure(ctx, p.Schema, config); err == nil {
		s.target, err = target(ctx, process, p, config)
	}
	if err != nil {
		process.Close()
		return nil, fmt.Errorf("configure the plugin %s: %w", p.Name, err)
	}
	s.log = a.options.Log.With("plugin", p.Name, "target", s.target)
	s.log.Debug("started a plugin")
	return s, nil
}
