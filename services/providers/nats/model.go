package nats

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

// kindModel has what differs between the kinds. State embeds Spec, so that observed fields have the same names as
// declared ones.
type kindModel[Spec, State any] struct {
	name, description string
	// noun is the kind in a sentence.
	noun string
	// maxNameBytes leaves room for what the kind puts before the name.
	maxNameBytes int

	// locate checks a resource's names, and returns the location of its stream or consumer.
	locate func(name string, spec *Spec) (location, error)
	// candidates lists the locations that may hold an external resource of this kind.
	candidates func(context.Context, *session) ([]location, error)
	// externalName returns the external name of the stream or consumer with these settings, or an error if it is not
	// of this kind.
	externalName func(location, settings) (string, error)
	// initialSettings returns the settings to create from an empty spec.
	initialSettings func(name string) settings
	// describe returns the part of the state that is in no setting, and the connection details. It may normalise s,
	// which is a copy, before the rest of the state is read from it.
	describe func(name string, at location, s settings) (State, map[string]string)
	// fillDefaults replaces zero values with the defaults that the server applies to them.
	fillDefaults func(settings)
	// finalize prepares settings to be sent, once the selected fields are written. It refuses values that the server
	// would silently override.
	finalize func(r *provider.Resource[Spec], s settings, written selector) error
	// compare, if set, makes the final adjustments to the differences.
	compare func(r *provider.Resource[Spec], observed *State, found []provider.Difference) []provider.Difference
	// losses is keyed by the name of the field.
	losses map[string]lossCheck
}

func (k kindModel[Spec, State]) kind() provider.Kind[*server, Spec, State] {
	return provider.Kind[*server, Spec, State]{
		APIVersion:  apiVersion,
		Name:        k.name,
		Description: k.description,
		// No grace period is needed, because answers come from the leader of the stream, consumer or cluster.
		Traits: provider.Traits{
			FoundBy:              provider.FoundByName,
			HoldsData:            true,
			StampsAtomically:     true,
			MaxExternalNameBytes: k.maxNameBytes,
		},
		ObserveBatch: k.observeBatch,
		Create:       k.create,
		Update:       k.update,
		Delete:       k.delete,
		List:         k.list,
		Diff:         k.diff,
		Loss:         k.loss,
	}
}

func (k kindModel[Spec, State]) observeBatch(
	ctx context.Context, s *server, batch []*provider.Resource[Spec],
) (func(*provider.Resource[Spec]) (provider.Observation[State], error), error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	conn, err := s.session(ctx)
	if err != nil {
		return nil, err
	}
	wanted := make([]location, 0, len(batch))
	for _, r := range batch {
		if at, err := k.locate(r.ExternalName, &r.Spec); err == nil {
			wanted = append(wanted, at)
		}
	}
	readings := conn.getAll(ctx, wanted)
	s.consumers.record(readings)

	return func(r *provider.Resource[Spec]) (seen provider.Observation[State], err error) {
		at, err := k.locate(r.ExternalName, &r.Spec)
		if err != nil {
			return seen, err
		}
		found := readings[at]
		if found.err == nil {
			found.err = checkSameCluster(s, conn, r, found.entry)
		}
		switch {
		case found.err != nil:
			err = found.err
		case found.entry == nil:
			seen.Identity = at.identity()
			seen.MayRecreate = mayRecreate(r, at)
		default:
			seen, err = k.observation(s, found.entry)
		}
		// If this pass still needs other subjects, its update joins the waitlist again.
		if r.Claim != "" {
			s.waiting.leave(at)
		}
		return seen, k.failed("read", r, err)
	}, nil
}

func (k kindModel[Spec, State]) observation(s *server, e *entry) (seen provider.Observation[State], err error) {
	at := e.location()
	name, err := k.externalName(at, e.Config)
	if err != nil {
		return seen, provider.Terminal(err)
	}
	shown := withoutReserved(e.Config)
	state, names := k.describe(name, at, shown)
	if err := shown.decode(reflect.ValueOf(&state).Elem(), true); err != nil {
		return seen, err
	}
	seen = provider.Observation[State]{
		Exists: true, Identity: at.identity(), ExternalName: name, Stamp: e.stamp(), Incarnation: e.incarnation(),
		AtProvider: state, ConnectionDetails: s.connectionDetails(names), PrivateState: s.privateState(e),
	}
	if e.leaderless() {
		seen.Availability = provider.Unavailable
		seen.Message = "its replicas have no leader"
	} else if e.Cluster != nil && e.Cluster.Desired != nil {
		seen.Message = "its replicas are still being moved or scaled"
	}
	return seen, nil
}

func (k kindModel[Spec, State]) list(ctx context.Context, s *server) ([]provider.Observation[State], error) {
	conn, err := s.session(ctx)
	if err != nil {
		return nil, err
	}
	candidates, err := k.candidates(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("list the %ss: %w", k.noun, err)
	}
	readings := conn.getAll(ctx, candidates)
	var all []provider.Observation[State]
	for _, at := range candidates {
		found := readings[at]
		if found.err == nil && found.entry != nil && k.isOfKind(at, found.Config) {
			var seen provider.Observation[State]
			seen, found.err = k.observation(s, found.entry)
			all = append(all, seen)
		}
		// An incomplete list would be mistaken for a complete one.
		if found.err != nil {
			return nil, fmt.Errorf("list the %ss: %s: %w", k.noun, at.endpoint("INFO"), found.err)
		}
	}
	return all, nil
}

func (k kindModel[Spec, State]) isOfKind(at location, s settings) bool {
	_, err := k.externalName(at, s)
	return err == nil
}

// diff drops each difference whose repair would leave the settings as they are, such
// as a limit of 0 where the server says -1.
func (k kindModel[Spec, State]) diff(
	_ *server, r *provider.Resource[Spec], observed State, found []provider.Difference,
) []provider.Difference {
	if len(found) > 0 {
		current := encode(&observed)
		k.fillDefaults(current)
		found = slices.DeleteFunc(found, func(d provider.Difference) bool {
			// A difference without a desired value is a removed metadata entry, which patch does not write.
			if d.Desired == "" {
				return false
			}
			repaired := maps.Clone(current)
			repair := provider.Mutation[Spec]{Differences: []provider.Difference{d}}
			repaired.patch(reflect.ValueOf(&r.Spec).Elem(), repair.Changed)
			k.fillDefaults(repaired)
			return repaired.text() == current.text()
		})
	}
	if k.compare != nil {
		return k.compare(r, &observed, found)
	}
	return found
}

// failed names the action and the object in an error.
func (k kindModel[Spec, State]) failed(action string, r *provider.Resource[Spec], err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s %q: %w", action, k.noun, r.ExternalName, err)
}
