package postgres

import (
	"context"
	"errors"

	"github.com/setpoint/setpoint/libs/provider"
)

// listShared lists the objects that pick accepts in a catalog of the whole server.
func listShared[State any](
	ctx context.Context, s *server, c catalog[State], pick func(*session, *object[State]) (State, bool),
) ([]provider.Observation[State], error) {
	var resources []provider.Observation[State]
	err := s.read(ctx, func(ctx context.Context, conn *session) error {
		all, err := c.all(ctx, conn)
		for _, o := range all {
			if state, ok := pick(conn, o); ok {
				resources = append(resources, provider.Observation[State]{Exists: true, ExternalName: o.name, AtProvider: state})
			}
		}
		return err
	})
	return resources, failedTo("list the server's "+c.noun+"s", err)
}

// listLocal lists the objects of a catalog in every database, except for built-in ones and those that skip accepts.
func listLocal[State any](
	ctx context.Context, s *server, c catalog[State], skip func(name string) bool,
) ([]provider.Observation[State], error) {
	resources, err := listInside(ctx, s,
		func(ctx context.Context, conn *session, database string) (resources []provider.Observation[State], _ error) {
			all, err := c.all(ctx, conn)
			for _, o := range all {
				if !o.builtIn() && !skip(o.name) {
					resources = append(resources, provider.Observation[State]{
						Exists: true, ExternalName: o.name, Identity: qualified(database, o.name), AtProvider: o.state,
					})
				}
			}
			return resources, err
		})
	return resources, failedTo("list the server's "+c.noun+"s", err)
}

// listInside concatenates what list finds in each database. It leaves out templates, and databases that are closed
// to the provider, such as a hosting service's own.
func listInside[T any](
	ctx context.Context, s *server, list func(ctx context.Context, conn *session, database string) ([]T, error),
) ([]T, error) {
	var names []string
	err := s.read(ctx, func(ctx context.Context, conn *session) error {
		all, err := databases().all(ctx, conn)
		for _, o := range all {
			if o.state.open && !isTemplate(o) {
				names = append(names, o.name)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	readings, err := readInside(ctx, s, names, list)
	if err != nil {
		return nil, err
	}
	// A database may have been dropped since it was listed.
	absent, err := s.absentDatabases(ctx, names)
	if err != nil {
		return nil, err
	}
	var resources []T
	for _, name := range names {
		switch read := readings[name]; {
		case errors.Is(absent[name], errNoDatabase), errors.Is(read.err, errNoDatabase):
		case read.err != nil:
			return nil, read.err
		default:
			resources = append(resources, read.value...)
		}
	}
	return resources, nil
}
