package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/setpoint/setpoint/internal/resource/goschema"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const defaultTimeout = 30 * time.Second

// Kind is one type of external resource that a provider manages. Spec is its spec.forProvider, and Observed is its
// status.atProvider.
//
// Its functions are called for many resources at once, and must return soon
// after their context ends.
type Kind[C Client, Spec, Observed any] struct {
	// APIVersion is "group/version".
	APIVersion string
	Name       string
	// Plural is in lower case. It is derived from Name when empty.
	Plural      string
	Description string
	Traits      Traits

	// Observe reads an external resource and changes nothing. It reports that the resource is absent only if the
	// target said so, and returns an error when in doubt.
	Observe func(ctx context.Context, client C, r *Resource[Spec]) (Observation[Observed], error)
	// ObserveBatch replaces Observe if many external resources can be read at once. It reads them, and returns a
	// function that gives each one's observation without blocking.
	ObserveBatch func(
		ctx context.Context, client C, batch []*Resource[Spec],
	) (func(*Resource[Spec]) (Observation[Observed], error), error)
	// Create creates an external resource, and stamps it with the UID if the target has a place for that. It must
	// fail if the name is taken, unless Traits.CreateMayOverwrite is set.
	Create func(ctx context.Context, client C, m *Mutation[Spec]) (Done, error)
	// Update corrects the differences that were observed, and changes nothing else.
	Update func(ctx context.Context, client C, m *Mutation[Spec]) (Done, error)
	// Delete deletes an external resource. It must succeed if the resource is already gone.
	Delete func(ctx context.Context, client C, m *Mutation[Spec]) error

	// List, if set, returns the external resources that exist in the target, for setpoint
	// discover. Each needs its ExternalName and AtProvider, and its Identity and Parts
	// if the kind has those. Leave out what belongs to the target itself.
	List func(ctx context.Context, client C) ([]Observation[Observed], error)

	// Diff, if set, receives the differences that the default comparison found in an existing external resource, and
	// returns the differences to report.
	Diff func(client C, r *Resource[Spec], observed Observed, found []Difference) []Difference

	// Loss, if set, describes the stored data that correcting one difference would remove, such as "990 of 1,000
	// messages", or returns "" if there is none. A loss makes the difference destructive. So does an error, because
	// the loss is then unknown. Loss must change nothing.
	//
	// Just before Update, Loss is called again for each difference that was not destructive. If there is a loss by
	// then, the update fails and is retried.
	Loss func(ctx context.Context, client C, r *Resource[Spec], d Difference) (string, error)
}

// AnyKind is a Kind with the client type C and any other type arguments.
type AnyKind[C Client] interface {
	compile() (handler, error)
	// usesClient makes a kind with another client a compile-time error.
	usesClient(C)
}

// Traits are what Setpoint must know about a kind to act on it safely.
type Traits struct {
	// FoundBy is required.
	FoundBy FoundBy
	// HoldsData says that deleting the external resource destroys data. One that vanishes is not
	// created again by default, unless Observation.MayRecreate says so.
	HoldsData bool
	// CreateMayOverwrite says that Create succeeds if the name is taken, and overwrites the existing external
	// resource. A create then needs consent, unless Observation.NameIsFree is set. So that it can check the name,
	// Observe is called even while there is no id and no idempotency key.
	CreateMayOverwrite bool
	// StampsAtomically says that Create makes and stamps the external resource in one step.
	StampsAtomically bool
	// Grace is how long a new external resource may be reported as absent, and how late a write may take effect.
	Grace time.Duration
	// Timeout is how long a mutation may take. Zero means 30 s.
	Timeout time.Duration
	// PollInterval is how often to look for drift. Zero means a minute. An operator may override it.
	PollInterval time.Duration
	// GeneratedSecrets names the random values that Setpoint generates and stores before the first create. After
	// setpoint rotate-password, Mutation.Changed returns true for their names, and Update must write the new values.
	GeneratedSecrets []string
	// MaxExternalNameBytes is the length of the longest name that the target stores without truncating it. A longer
	// name is refused before the kind's functions are called. Zero means no limit.
	MaxExternalNameBytes int
}

// FoundBy says how an external resource is found if the response to its create is lost.
type FoundBy int32

const (
	// FoundByName means that Setpoint chooses the name, and the target refuses a
	// second external resource of that name.
	FoundByName FoundBy = iota + 1
	// FoundByKey means that the target chooses the id, and Observe can find it by
	// Resource.IdempotencyKey.
	FoundByKey
	// FoundByNothing means that the target chooses the id, and only a person can
	// find the external resource without it.
	FoundByNothing
)

// handler is a kind without its type parameters.
type handler interface {
	describe() *providerv1.Kind
	observe(ctx context.Context, c *call, resources []*providerv1.Resource, results chan<- *providerv1.ObserveResult)
	mutate(ctx context.Context, c *call, m *providerv1.Mutation) *providerv1.Operation
	list(ctx context.Context, c *call) ([]*providerv1.Found, error)
}

type compiledKind[C Client, Spec, Observed any] struct {
	Kind[C, Spec, Observed]
	spec, observed *goschema.Type
	description    *providerv1.Kind
}

func (Kind[C, Spec, Observed]) usesClient(C) {}

func (k Kind[C, Spec, Observed]) compile() (handler, error) {
	k.Traits.Timeout = cmp.Or(k.Traits.Timeout, defaultTimeout)
	compiled := &compiledKind[C, Spec, Observed]{Kind: k}
	if err := errors.Join(compiled.check(), compiled.analyseTypes()); err != nil {
		return nil, fmt.Errorf("define the kind %q: %w", k.Name, err)
	}
	compiled.description = &providerv1.Kind{
		ApiVersion:        k.APIVersion,
		Kind:              k.Name,
		Plural:            k.Plural,
		Description:       k.Description,
		ForProviderSchema: compiled.spec.Schema(),
		AtProviderSchema:  compiled.observed.Schema(),
		Traits: &providerv1.Traits{
			FoundBy:              providerv1.FoundBy(k.Traits.FoundBy),
			HoldsData:            k.Traits.HoldsData,
			CreateMayOverwrite:   k.Traits.CreateMayOverwrite,
			StampsAtomically:     k.Traits.StampsAtomically,
			Grace:                optionalDuration(k.Traits.Grace),
			Timeout:              optionalDuration(k.Traits.Timeout),
			PollInterval:         optionalDuration(k.Traits.PollInterval),
			GeneratedSecrets:     k.Traits.GeneratedSecrets,
			MaxExternalNameBytes: int32(min(k.Traits.MaxExternalNameBytes, math.MaxInt32)),
			IgnoresAtProvider:    true,
		},
	}
	return compiled, nil
}

func (k *compiledKind[C, Spec, Observed]) describe() *providerv1.Kind { return k.description }

func (k *compiledKind[C, Spec, Observed]) check() error {
	switch group, version, _ := strings.Cut(k.APIVersion, "/"); {
	case k.Name == "" || group == "" || version == "":
		return errors.New(`it needs a Name, and an APIVersion of the form "group/version"`)
	case k.Traits.FoundBy < FoundByName || k.Traits.FoundBy > FoundByNothing:
		return errors.New("Traits.FoundBy must be FoundByName, FoundByKey or FoundByNothing")
	case min(k.Traits.Grace, k.Traits.Timeout, k.Traits.PollInterval) < 0 || k.Traits.MaxExternalNameBytes < 0:
		return errors.New("its Traits have a negative value")
	case (k.Observe == nil) == (k.ObserveBatch == nil):
		return errors.New("it needs either Observe or ObserveBatch")
	case k.Create == nil || k.Update == nil || k.Delete == nil:
		return errors.New("it needs Create, Update and Delete")
	default:
		return nil
	}
}

func (k *compiledKind[C, Spec, Observed]) analyseTypes() (err error) {
	if k.spec, err = typeOf[Spec](); err != nil {
		return err
	}
	if k.observed, err = typeOf[Observed](); err != nil {
		return err
	}
	if k.observed.Sensitive() {
		return errors.New("its observed type has a Secret, and status is public; use Observation.ConnectionDetails")
	}
	return k.spec.Comparable(k.observed)
}

func optionalDuration(d time.Duration) *durationpb.Duration {
	if d <= 0 {
		return nil
	}
	return durationpb.New(d)
}
