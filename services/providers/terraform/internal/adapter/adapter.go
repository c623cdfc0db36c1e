// Package adapter serves the kinds of plugins. To observe is to read and plan, to
// write is to plan and apply, and to adopt is to import.
//
// It keeps nothing about a thing. A plugin's state travels with each call, as the
// resource's private state, which the store keeps sealed.
package adapter

import (
	"log/slog"
	"sync"
	"time"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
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
	// MaxAge is how long a process is given new work.
	MaxAge time.Duration
	Log    *slog.Logger
}

// Adapter is a provider.Adapter.
type Adapter struct {
	options  Options
	kinds    map[kindName]*catalog.Kind
	sessions *pool.Pool[*session]
	failures createFailures
	names    nameLocks
	// crashingGuesses has the ways to look for a name that have crashed a plugin.
	crashingGuesses sync.Map
	// namedByID has the types whose id has been seen to be their name, and importable whether a type has an import.
	namedByID, importable sync.Map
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
