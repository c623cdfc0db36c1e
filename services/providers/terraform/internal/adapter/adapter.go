// Package adapter implements the provider protocol on top of Terraform plugins. An observation is a read and a plan, a
// write is a plan and an apply, and an adoption is an import.
//
// The adapter stores nothing about an external resource. The plugin's state is sent with each call as the resource's
// private state, which the store keeps encrypted.
package adapter

import (
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/pool"
)

const (
	// These limit the concurrent observations and writes of one plugin process.
	maxReads         = 16
	maxWrites        = 32
	configureTimeout = 2 * time.Minute
)

// Options are the settings of New.
type Options struct {
	// Variables are the plugins' environment, as NAME=VALUE.
	Variables []string
	// Idle is how long a process keeps running after its last use. Processes is the maximum number of processes.
	Idle      time.Duration
	Processes int
	// MaxAge is the age after which a process gets no new calls and is replaced.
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
	// validConfigs outlasts the processes, which may stop between two drift checks.
	validConfigs *lru.Cache[configDigest, struct{}]
	// crashingGuesses is the set of guessed lookup methods that have crashed a plugin, by type and method.
	crashingGuesses sync.Map
	// namedByID is the set of types whose id has been observed to equal their name. importable caches, by type, whether
	// the plugin supports an import.
	namedByID, importable sync.Map
}

type kindName struct{ apiVersion, kind string }

// New returns an Adapter, which must be closed.
func New(plugins []*catalog.Plugin, options Options) *Adapter {
	a := &Adapter{
		options: options, kinds: map[kindName]*catalog.Kind{}, sessions: pool.New[*session](options.Idle, options.Processes),
	}
	a.validConfigs, _ = lru.New[configDigest, struct{}](maxValidConfigs) // It fails only for a size below 1.
	for _, p := range plugins {
		for _, k := range p.Kinds {
			a.kinds[kindName{k.Described.GetApiVersion(), k.Described.GetKind()}] = k
		}
	}
	return a
}

// Close stops the plugins' processes. No call may be under way.
func (a *Adapter) Close() { a.sessions.Close() }
