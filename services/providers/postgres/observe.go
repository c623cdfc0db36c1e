package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

// snapshot is one reading of a catalog.
type snapshot[Row any] struct {
	noun    string
	found   map[string]*object[Row]
	standby bool
}

func (c catalog[Row]) snapshot(ctx context.Context, conn *session, names []string) (snapshot[Row], error) {
	found, err := c.read(ctx, conn, names)
	return snapshot[Row]{c.noun, found, conn.standby}, err
}

// observationOf returns the observation of a name, which describe makes if there is such an object.
func observationOf[Row, State any](
	from snapshot[Row], name string, describe func(Row) provider.Observation[State],
) (seen provider.Observation[State], err error) {
	switch o := from.found[name]; {
	case o != nil:
		seen = describe(o.state)
		seen.Exists = true
		seen.Stamp = o.stamp()
		seen.Incarnation = o.incarnation()
		return seen, nil
	case from.standby:
		return seen, fmt.Errorf("look for %s %q: %w", from.noun, name, errStandby())
	default:
		return seen, checkName(name)
	}
}

// observeBatch reads a catalog of the whole server once, and returns a function
// that describes each resource's object from that reading.
func observeBatch[Spec, Row, State any](
	ctx context.Context, s *server, c catalog[Row], batch []*provider.Resource[Spec],
	describe func(*provider.Resource[Spec], Row) provider.Observation[State],
) (func(*provider.Resource[Spec]) (provider.Observation[State], error), error) {
	names := make([]string, len(batch))
	for i, r := range batch {
		names[i] = r.ExternalName
	}
	var read snapshot[Row]
	err := s.read(ctx, func(ctx context.Context, conn *session) (err error) {
		read, err = c.snapshot(ctx, conn, names)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the server's %ss: %w", c.noun, err)
	}
	return func(r *provider.Resource[Spec]) (provider.Observation[State], error) {
		return observationOf(read, r.ExternalName, func(row Row) provider.Observation[State] { return describe(r, row) })
	}, nil
}

// observeLocal is observeBatch for a catalog that is read once in each database.
func observeLocal[Spec, State any](
	ctx context.Context, s *server, c catalog[State], batch []*provider.Resource[Spec], databaseOf func(*Spec) string,
) (func(*provider.Resource[Spec]) (provider.Observation[State], error), error) {
	names := map[string][]string{}
	for _, r := range batch {
		database := databaseOf(&r.Spec)
		names[database] = append(names[database], r.ExternalName)
	}
	readings, err := readInside(ctx, s, slices.Collect(maps.Keys(names)),
		func(ctx context.Context, conn *session, database string) (snapshot[State], error) {
			return c.snapshot(ctx, conn, names[database])
		})
	if err != nil {
		return nil, fmt.Errorf("read the server's %ss: %w", c.noun, err)
	}
	return func(r *provider.Resource[Spec]) (seen provider.Observation[State], err error) {
		database := databaseOf(&r.Spec)
		read := readings[database]
		if read.err != nil && !errors.Is(read.err, errNoDatabase) {
			return seen, read.err
		}
		seen, err = observationOf(read.value, r.ExternalName, func(state State) provider.Observation[State] {
			return provider.Observation[State]{AtProvider: state}
		})
		seen.Identity = qualified(database, r.ExternalName)
		return seen, err
	}, nil
}
