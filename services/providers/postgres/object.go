package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/setpoint/setpoint/libs/provider"
)

// stampPrefix starts the comment that says which resource created an object.
const stampPrefix = "setpoint.dev/uid="

// firstUserOID is the least oid of an object that did not come with the server.
const firstUserOID = 16384

// object is a role, database, schema or extension, as read from its catalog.
type object[State any] struct {
	name, comment string
	oid           uint32
	// within is the oid of the database that the object is in, if it is in one.
	within uint32
	state  State
}

// incarnation includes the database, since every copy of a template has the same
// oids inside it.
func (o *object[State]) incarnation() string {
	if o.within != 0 {
		return fmt.Sprintf("%d/%d", o.within, o.oid)
	}
	return strconv.FormatUint(uint64(o.oid), 10)
}

func (o *object[State]) builtIn() bool { return o.oid < firstUserOID }

func (o *object[State]) stamp() string { return stampIn(o.comment) }

// stampIn returns the UID in a comment, which may have other text around the stamp.
func stampIn(comment string) string {
	_, rest, _ := strings.Cut(comment, stampPrefix)
	if words := strings.Fields(rest); len(words) > 0 {
		return words[0]
	}
	return ""
}

func stampStatement(objectType, name, uid string) string {
	return "COMMENT ON " + objectType + " " + identifier(name) + " IS " + literal(stampPrefix+uid)
}

// catalog reads one sort of object.
type catalog[State any] struct {
	noun string
	// query selects the name, oid and comment, and then the columns of state.
	query, nameColumn string
	state             func(*State) []any
	// local says that each database has a catalog of its own.
	local bool
}

func (c catalog[State]) collect(
	ctx context.Context, conn *session, query string, args ...any,
) (map[string]*object[State], error) {
	found := map[string]*object[State]{}
	var row object[State]
	if c.local {
		row.within = conn.databaseOID
	}
	rows, _ := conn.Query(ctx, query, args...) // ForEachRow returns the error too.
	_, err := pgx.ForEachRow(rows, append([]any{&row.name, &row.oid, &row.comment}, c.state(&row.state)...), func() error {
		found[row.name] = new(row)
		return nil
	})
	return found, err
}

// all returns every object, in the order of their names.
func (c catalog[State]) all(ctx context.Context, conn *session) ([]*object[State], error) {
	found, err := c.collect(ctx, conn, c.query)
	byName := func(a, b *object[State]) int { return cmp.Compare(a.name, b.name) }
	return slices.SortedFunc(maps.Values(found), byName), asRefusal(err)
}

// read returns the objects with these names, and perhaps others. A name that Postgres would truncate finds nothing.
func (c catalog[State]) read(ctx context.Context, conn *session, names []string) (map[string]*object[State], error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return checkName(name) != nil })
	found, err := c.collect(ctx, conn, c.query+" WHERE "+c.nameColumn+" = ANY($1::text[]::name[])", names)
	const untranslatableCharacter = "22P05"
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && answer.Code == untranslatableCharacter && len(names) > 1 {
		// One name that the server's encoding cannot represent must not fail the whole batch.
		found, err = c.collect(ctx, conn, c.query)
	}
	return found, asRefusal(err)
}

// get returns the object with a name, or nil.
func (c catalog[State]) get(ctx context.Context, conn *session, name string) (*object[State], error) {
	found, err := c.read(ctx, conn, []string{name})
	return found[name], err
}

// findObserved returns the object that a mutation is meant for, or nil if its name is
// free. Another object of that name is an error.
func findObserved[Spec, State any](
	ctx context.Context, conn *session, c catalog[State], m *provider.Mutation[Spec],
) (*object[State], error) {
	o, err := c.get(ctx, conn, m.ExternalName)
	switch {
	case err != nil, o == nil:
		return nil, err
	case m.Incarnation == o.incarnation(), m.Incarnation == "" && o.stamp() == m.UID:
		return o, nil
	default:
		return nil, c.errNameReused()
	}
}

func (c catalog[State]) errNameReused() error {
	return provider.Retry(fmt.Errorf(
		"it is not the %s that was observed; another has taken its name, and is left as it is", c.noun))
}

// requireObserved is findObserved for an object that must exist. Statements refer to objects by name, so a
// transaction calls it again after them, when their locks keep the answer true.
func requireObserved[Spec, State any](
	ctx context.Context, conn *session, c catalog[State], m *provider.Mutation[Spec],
) (*object[State], error) {
	o, err := findObserved(ctx, conn, c, m)
	if err == nil && o == nil {
		err = provider.Retry(errors.New("it no longer exists"))
	}
	return o, err
}

// alter runs statements in the open transaction, and makes sure that they hit the
// object that was observed.
func alter[Spec, State any](
	ctx context.Context, conn *session, c catalog[State], m *provider.Mutation[Spec], statements ...string,
) error {
	if err := conn.execAll(ctx, statements...); err != nil {
		return err
	}
	_, err := requireObserved(ctx, conn, c, m)
	return err
}

// getCreated returns the object that the open transaction has made.
func getCreated[State any](ctx context.Context, conn *session, c catalog[State], name string) (*object[State], error) {
	o, err := c.get(ctx, conn, name)
	if err == nil && o == nil {
		err = errRenamedByServer()
	}
	return o, err
}

func errRenamedByServer() error {
	return provider.Terminal(
		errors.New("the server gave it another name, so it was not kept; choose a name that fits the database's encoding"))
}

// checkFree refuses a name that is taken. The server would refuse it too, but only after the provider had joined
// roles for the create.
func checkFree[State any](ctx context.Context, conn *session, c catalog[State], name string) error {
	o, err := c.get(ctx, conn, name)
	if o != nil {
		return provider.Retry(errors.New("it already exists"))
	}
	return err
}
