// Package terraform serves the resource types of unmodified Terraform and OpenTofu
// providers as managed kinds, and their data sources as read-only ones. docs/reference/terraform.md says how they
// behave.
package terraform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/adapter"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/download"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/locate"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
)

// The defaults of Options.
const (
	DefaultIdle      = 5 * time.Minute
	DefaultMaxAge    = 15 * time.Minute
	DefaultProcesses = 16
)

// Options are the settings of Open.
type Options struct {
	// Plugins are paths of provider binaries, paths of folders in which terraform init or tofu init has run, or
	// releases to download, as [HOST/]NAMESPACE/NAME@VERSION.
	Plugins []string
	// Cache is the folder that keeps downloaded plugins. The default is in the user's cache folder.
	Cache string
	// Mirror is the URL of a network mirror to download from, in place of the plugins' registries.
	Mirror string
	// LockFile must list each plugin to download. Without it, one in the working directory applies to those it lists.
	LockFile string
	// Mappings are paths of mapping files, which extend and override the built-in mappings.
	Mappings []string
	// Environment lists the environment variables that plugins receive, each as NAME, PREFIX* or NAME=VALUE.
	Environment []string
	// Idle is how long a plugin's process keeps running after its last use.
	Idle time.Duration
	// MaxAge is the age after which a process gets no new calls and is replaced.
	MaxAge time.Duration
	// Processes is the maximum number of plugin processes that run at once.
	Processes int
	// Log may be nil.
	Log *slog.Logger
}

// Bridge is a set of plugins whose schemas have been read.
type Bridge struct {
	plugins []*catalog.Plugin
	adapter *adapter.Adapter
}

// Open downloads the plugins that it must, and reads the schema of each. The Bridge must be closed.
func Open(ctx context.Context, o Options) (*Bridge, error) {
	if len(o.Plugins) == 0 {
		return nil, errors.New("name a plugin: NAMESPACE/NAME@VERSION, a provider's binary, " +
			"or a folder in which terraform init or tofu init has run")
	}
	if o.Idle < 0 || o.MaxAge < 0 || o.Processes < 0 {
		return nil, errors.New("the idle time, the age and the number of plugin processes must not be negative")
	}
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	variables, err := allowed(o.Environment, os.Environ())
	if err != nil {
		return nil, err
	}
	mappings, mapped, err := mapping.Load(o.Mappings)
	if err != nil {
		return nil, err
	}
	paths, err := download.Resolve(ctx, o.Plugins, download.Options{
		Cache: o.Cache, Mirror: o.Mirror, LockFile: o.LockFile, Environment: os.Environ(), Log: o.Log,
	})
	if err != nil {
		return nil, err
	}
	b := &Bridge{}
	for _, path := range paths {
		if err := b.load(ctx, path, variables, mappings, o.Log); err != nil {
			return nil, err
		}
	}
	for i, name := range mapped {
		if !slices.Contains(b.Names(), name) {
			return nil, fmt.Errorf("the mapping %s is for the plugin %s, and those given are %s",
				o.Mappings[i], name, strings.Join(b.Names(), ", "))
		}
	}
	// Parsing a large schema allocates hundreds of megabytes that are not needed again.
	debug.FreeOSMemory()
	b.adapter = adapter.New(b.plugins, adapter.Options{
		Variables: variables, Idle: cmp.Or(o.Idle, DefaultIdle), Processes: cmp.Or(o.Processes, DefaultProcesses),
		MaxAge: cmp.Or(o.MaxAge, DefaultMaxAge), Log: o.Log,
	})
	return b, nil
}

func (b *Bridge) load(
	ctx context.Context, path string, variables []string, mappings map[string]*mapping.Mapping, log *slog.Logger,
) error {
	files, err := locate.Plugins(path)
	if err != nil {
		return err
	}
	before := len(b.plugins)
	for _, file := range files {
		p, err := catalog.Load(ctx, file, variables, mappings, log)
		if errors.Is(err, catalog.ErrNoTypes) && len(files) > 1 {
			log.InfoContext(ctx, "skipped a plugin that has nothing to serve", "file", file)
			continue
		}
		if err != nil {
			return err
		}
		if i := slices.Index(b.Names(), p.Name); i >= 0 {
			return fmt.Errorf("%s and %s both serve the types of %s; give one of them", b.plugins[i].Path, file, p.Name)
		}
		b.plugins = append(b.plugins, p)
	}
	if len(b.plugins) == before {
		return fmt.Errorf("no plugin in %s has a resource type or a data source", path)
	}
	return nil
}

// allowed returns the environment variables that plugins receive. The ones that are always passed hold no credentials.
func allowed(rules, environment []string) (variables []string, err error) {
	for _, rule := range slices.Concat([]string{"PATH", "TZ", "LANG", "SSL_CERT_FILE", "SSL_CERT_DIR"}, rules) {
		name, _, hasValue := strings.Cut(rule, "=")
		prefix, wild := strings.CutSuffix(name, "*")
		switch {
		case prefix == "" || strings.Contains(prefix, "*") || wild && hasValue:
			return nil, fmt.Errorf("%q cannot be given to plugins; say NAME, PREFIX* or NAME=VALUE", name)
		case hasValue:
			variables = append(variables, rule)
			continue
		case !wild:
			prefix += "="
		}
		for _, variable := range environment {
			// A prefix must not match Setpoint's own tokens by accident.
			if strings.HasPrefix(variable, prefix) && (!wild || !strings.HasPrefix(variable, "SETPOINT_")) {
				variables = append(variables, variable)
			}
		}
	}
	return variables, nil
}

// Names returns the names of the plugins, such as "aws".
func (b *Bridge) Names() (names []string) {
	for _, p := range b.plugins {
		names = append(names, p.Name)
	}
	return names
}

// Provider returns the provider of the plugins with those names.
func (b *Bridge) Provider(names ...string) (*provider.Provider, error) {
	description := &providerv1.DescribeResponse{}
	var versions []string
	for _, p := range b.plugins {
		if !slices.Contains(names, p.Name) {
			continue
		}
		description.Configs = append(description.Configs, p.Config)
		versions = append(versions, strings.TrimSpace(p.Name+" "+p.Version))
		for _, k := range p.Kinds {
			description.Kinds = append(description.Kinds, k.Described)
		}
	}
	description.Version = strings.Join(versions, ", ")
	return provider.Adapt(description, b.adapter)
}

// Close stops the plugins' processes. Call it after their providers have stopped serving.
func (b *Bridge) Close() { b.adapter.Close() }
