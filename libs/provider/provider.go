// Package provider turns typed functions for one resource into a Setpoint provider.
//
// An author describes each [Kind] with four functions, gives [New] a way to
// connect to a target, and calls [Main]. The package implements the provider protocol and enforces its rules. A
// mutation runs at most once, never after its deadline, never concurrently with another for the same resource, and
// only on the target that was observed. An unclassified error from a write counts as an unknown outcome. No secret
// reaches a message, a log or a span.
//
// A kind whose resources produce other resources is a [Controller], which needs one function and no target. Kinds
// that are known only at run time use an [Adapter].
//
// # Types and tags
//
// Configs, specs and observations are structs, from which their JSON Schemas are
// made. Their fields are booleans, numbers, strings, [Secret], [time.Duration],
// [encoding/json.Number], types with MarshalText and UnmarshalText, any, or
// pointers, slices, string-keyed maps and structs of those. An optional field of
// a spec should be a pointer, which is nil when the field is not declared.
//
//	json:"name"         the field's name; every exported field needs one
//	description:"…"     the field's documentation
//	default:"5"         in a config, the value of an absent field; in a spec, of a removed one
//	enum:"a,b"          the values allowed; on a slice, for its elements
//	pattern:"^[a-z]+$"  also minimum, maximum, minLength, maxLength, minItems, maxItems
//	setpoint:"…"        any of required, immutable, identity, unordered, nodiff and nolateinit, with commas
//
// Each field of a spec is compared with the observed field of the same name, unless it is a Secret or is tagged
// nodiff. If such a field is a top-level scalar and is not declared, the stored spec shows its observed value,
// unless it is tagged nolateinit. An identity field says where the external resource is. It is immutable, and
// keeps the value that the external resource was created with until that is deleted.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/setpoint/setpoint/internal/platform/version"
	"github.com/setpoint/setpoint/internal/resource/goschema"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// Client is a connection to one target. Many goroutines use it at once.
type Client interface {
	// Target identifies the target, if possible by an id that the target itself reports. It never changes: a client
	// that finds another target at its address does nothing and returns ErrTargetChanged.
	Target() string
	// Close is called once, when nothing uses the client any more.
	Close()
}

// Definition defines a provider. Config is the spec of its ProviderConfig.
type Definition[Config any, C Client] struct {
	// Version is shown to users. It defaults to the version of the main module.
	Version string
	// ConfigOptional allows resources that have no ProviderConfig.
	ConfigOptional bool
	// Connect returns a client, which is kept forevery call with the same config.
	// It must change nothing in the target, and ctx ends when it returns.
	Connect func(ctx context.Context, config Config) (C, error)
	// Kinds are values of type Kind.
	Kinds []AnyKind[C]
	// Controllers are its composite kinds, if it has any.
	Controllers []AnyController
	// Watch, if set, listens to a target until ctx ends or the connection fails. It calls hint, from any goroutine,
	// for each external resource that may have changed. It should send the zero Hint once it is listening, and again
	// after every reconnect.
	Watch func(ctx context.Context, client C, hint func(Hint)) error
}

// Hint names an external resource that may have been created, changed or deleted. The zero Hint
// says that anything may have.
type Hint struct {
	// Kind is a Kind's Name.
	Kind string
	// Identity is as in Observation, or else the external name.
	Identity string
}

// Provider is a validated Definition, ready for Serve or Main.
type Provider struct {
	description *providerv1.DescribeResponse
	config      *goschema.Type
	connect     func(ctx context.Context, config string) (Client, error)
	watch       func(ctx context.Context, conn *connection, hint func(Hint)) error
	kinds       map[kindName]handler
	controllers map[kindName]syncer
	interpreted *interpreted
}

type kindName struct{ apiVersion, kind string }

// New checks a definition, its types and their tags.
func New[Config any, C Client](d Definition[Config, C]) (*Provider, error) {
	if d.Connect == nil || len(d.Kinds) == 0 {
		return nil, errors.New("define a provider: it needs a Connect function and at least one kind")
	}
	config, err := typeOf[Config]()
	if err != nil {
		return nil, fmt.Errorf("define a provider's config: %w", err)
	}
	p := &Provider{
		description: &providerv1.DescribeResponse{
			ConfigSchema:   config.Schema(),
			ConfigOptional: d.ConfigOptional,
			Version:        versionOr(d.Version),
			Watches:        d.Watch != nil,
		},
		config: config,
		kinds:  map[kindName]handler{},
		connect: func(ctx context.Context, text string) (Client, error) {
			decoded, err := decodeConfig[Config](config, text)
			if err != nil {
				return nil, Terminal(fmt.Errorf("read the ProviderConfig: %w", err))
			}
			return d.Connect(ctx, decoded)
		},
	}
	if d.Watch != nil {
		p.watch = func(ctx context.Context, conn *connection, hint func(Hint)) error {
			return d.Watch(ctx, clientOf[C](conn), hint)
		}
	}
	for _, k := range d.Kinds {
		h, err := k.compile()
		if err != nil {
			return nil, err
		}
		described := h.describe()
		name := kindName{described.GetApiVersion(), described.GetKind()}
		if p.kinds[name] != nil {
			return nil, fmt.Errorf("define the kind %s: it is given twice", name.kind)
		}
		p.kinds[name] = h
		p.description.Kinds = append(p.description.Kinds, described)
	}
	return p, p.addControllers(d.Controllers)
}

func versionOr(given string) string { return cmp.Or(given, version.String()) }

func decodeConfig[Config any](s *goschema.Type, text string) (config Config, err error) {
	document, err := jsondoc.ParseObject(text)
	if err != nil {
		return config, err
	}
	s.FillDefaults(document)
	err = s.Decode(document, &config)
	return config, err
}

func typeOf[T any]() (*goschema.Type, error) {
	return goschema.Of(reflect.TypeFor[T](), reflect.TypeFor[Secret]())
}
