package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

// summary is what the status shows of an accessState. It does not grow with the schema, and does not change when a
// new table gets the right privileges.
type summary struct {
	// common has the privileges that the role holds on every object on which it holds any.
	common          privileges
	withGrantOption bool
	// reached names the objects to which the access has been applied.
	reached     []string
	complete    bool
	differences []provider.Difference
	message     string
}

// observeAccesses reads each catalog once in each database, and returns a function
// that describes each resource from those readings.
func observeAccesses[Spec, State any](
	ctx context.Context, s *server, batch []*provider.Resource[Spec],
	accessOf func(*provider.Resource[Spec]) *access, show func(*accessState, summary) State,
) (func(*provider.Resource[Spec]) (provider.Observation[State], error), error) {
	accesses := make(map[*provider.Resource[Spec]]*access, len(batch))
	for _, r := range batch {
		accesses[r] = accessOf(r)
	}
	readingOf, err := readAccesses(ctx, s, slices.Collect(maps.Values(accesses)))
	if err != nil {
		return nil, fmt.Errorf("read the server's privileges: %w", err)
	}
	return func(r *provider.Resource[Spec]) (seen provider.Observation[State], _ error) {
		a := accesses[r]
		if err := a.checkIdentityFields(); err != nil {
			return seen, err
		}
		read := readingOf(a)
		if read.err != nil && !errors.Is(read.err, errNoDatabase) {
			return seen, read.err
		}
		st, err := newAccessState(a, read.value, s.version)
		if err != nil {
			return seen, err
		}
		seen.Exists = st.exists()
		seen.Identity = a.identity()
		seen.Parts = st.parts()
		if !seen.Exists && read.value != nil && read.value.standby {
			return seen, fmt.Errorf("look for %s: %w", a, errStandby())
		}
		// The refusal waits until the objects that can be updated have been.
		unmet := st.unmetError()
		if unmet != nil && !st.hasWork(seen.Exists) {
			seen.Refusal = unmet.Error()
		}
		if !seen.Exists {
			return seen, nil
		}
		sum := st.summarize()
		seen.AtProvider = show(st, sum)
		seen.Message = sum.message
		seen.Incarnation = st.incarnation
		seen.PrivateState = st.nextRecord(false)
		if unmet != nil {
			seen.Availability = provider.Unavailable
			seen.Message = unmet.Error()
		}
		if st.restored() {
			seen.Stamp = a.uid
		}
		return seen, nil
	}, nil
}

// unmetError explains why a write could not put the whole access in force. It returns nil if a write could.
func (st *accessState) unmetError() error {
	switch {
	case st.invalid != nil:
		return nil
	case len(st.missing) > 0 && !st.ignored("objects"):
		return st.errMissing()
	case st.inheritsUnwanted() && !st.ignored("privileges"):
		return fmt.Errorf(
			"%q gets %s on the new %ss of %q in every schema, and Postgres cannot take that away for one schema; "+
				"declare these DefaultPrivileges without a schema, to take it away in the whole database",
			st.role, st.inherited, st.objectType, st.creator)
	default:
		return nil
	}
}

// inheritsUnwanted reports whether the access asks for no privileges in one schema while the database's defaults
// give some. A schema's defaults can only add to the database's.
func (st *accessState) inheritsUnwanted() bool { return st.want == 0 && st.inherited != 0 }

// hasWork reports whether a write would do something for the objects that exist.
func (st *accessState) hasWork(exists bool) bool {
	if !exists {
		return len(st.covered) > 0 && !st.defaults
	}
	managed := func(keys ...string) bool { return !st.ignored(keys...) }
	return len(st.changesToDesired(managed)) > 0 || st.widened() && st.record.Written
}

func readAccesses(ctx context.Context, s *server, accesses []*access) (func(*access) reading[*acls], error) {
	var toDatabases []*access
	inside := map[string][]*access{}
	for _, a := range accesses {
		if a.isOnDatabase() {
			toDatabases = append(toDatabases, a)
		} else {
			inside[a.database] = append(inside[a.database], a)
		}
	}
	var (
		shared   *acls
		readings map[string]reading[*acls]
		err      error
	)
	if len(toDatabases) > 0 {
		err = s.read(ctx, func(ctx context.Context, conn *session) (err error) {
			shared, err = readACLs(ctx, conn, toDatabases...)
			return err
		})
	}
	if err == nil && len(inside) > 0 {
		readings, err = readInside(ctx, s, slices.Collect(maps.Keys(inside)),
			func(ctx context.Context, conn *session, database string) (*acls, error) {
				return readACLs(ctx, conn, inside[database]...)
			})
	}
	return func(a *access) reading[*acls] {
		if a.isOnDatabase() {
			return reading[*acls]{value: shared}
		}
		return readings[a.database]
	}, err
}

func (st *accessState) summarize() summary {
	// If only some objects have no privileges at all, that is reported as a difference in the scope. Any other
	// mismatch is reported as a difference in privileges.
	holds := func(o *securable) bool { return st.holdingOn(o).held != 0 }
	compared := st.covered
	var ungranted []*securable
	if st.want != 0 && slices.ContainsFunc(st.covered, holds) {
		compared = slices.DeleteFunc(slices.Clone(st.covered), func(o *securable) bool { return !holds(o) })
		ungranted = slices.DeleteFunc(slices.Clone(st.covered), holds)
	}
	sum := summary{
		common: st.want, withGrantOption: differs(st.withGrantOption, false), complete: len(ungranted)+len(st.missing) == 0,
	}
	sum.reached = sorted(slices.Concat(namesOf(compared), namesOf(st.ownedByRole), namesOf(st.leaving)))
	if len(compared) > 0 {
		sum.common = ^privileges(0)
		sum.withGrantOption = true
	}
	for _, o := range compared {
		h := st.holdingOn(o)
		sum.common &= h.held
		sum.withGrantOption = sum.withGrantOption && h.held != 0 && h.grantable == h.held
	}
	if len(st.ownedByRole) > 0 && !st.desiredAccess.AllObjects {
		sum.message = fmt.Sprintf("%q is the owner of %s, and an owner's privileges are left as they are",
			st.role, st.describe(st.ownedByRole[0]))
	}
	if st.invalid != nil {
		sum.differences = []provider.Difference{{Path: st.invalid.field}}
		sum.message = st.invalid.err().Error()
		return sum
	}
	losses := st.losses()
	st.compareScope(&sum, ungranted, losses[st.scopeField()] != "")
	st.comparePrivileges(&sum, compared)
	if st.inheritsUnwanted() && len(sum.differences) == 0 {
		sum.differences = append(sum.differences, difference("privileges", st.want.names(), st.inherited.names()))
	}
	for i, d := range sum.differences {
		sum.differences[i].Destructive = losses[d.Path] != ""
		sum.differences[i].Loss = losses[d.Path]
	}
	return sum
}

func (st *accessState) compareScope(sum *summary, ungranted []*securable, takesOver bool) {
	switch {
	case len(st.missing) > 0:
		sum.message = st.errMissing().Error()
	case len(ungranted) > 0:
		sum.message = fmt.Sprintf("%q has no privileges on %s", st.role, quotedList(namesOf(ungranted)))
	case len(st.leaving) > 0:
		sum.message = fmt.Sprintf("%q still has privileges on %s", st.role, quotedList(namesOf(st.leaving)))
	case takesOver, st.widened() && st.record.Written:
		// There is nothing to grant, but only an update can record the new objects.
		sum.complete = false
		sum.reached = st.record.Objects
	default:
		return
	}
	if st.desiredAccess.AllObjects {
		sum.differences = append(sum.differences, difference("allObjects", true, false))
	} else {
		sum.differences = append(sum.differences, difference("objects", st.desiredAccess.Objects, sum.reached))
	}
}

// comparePrivileges reports each field by the first object on which it differs.
func (st *accessState) comparePrivileges(sum *summary, objects []*securable) {
	if i := slices.IndexFunc(objects, func(o *securable) bool { return st.holdingOn(o).held != st.want }); i >= 0 {
		held := st.holdingOn(objects[i]).held
		sum.differences = append(sum.differences, difference("privileges", st.want.names(), held.names()))
		sum.message = fmt.Sprintf("%q has [%s] on %s", st.role, held, st.describe(objects[i]))
	}
	if option := st.withGrantOption; option != nil && slices.ContainsFunc(objects, func(o *securable) bool {
		h := st.holdingOn(o)
		return *option && h.held&st.want&^h.grantable != 0 || !*option && h.grantable&st.want != 0
	}) {
		sum.differences = append(sum.differences, difference("withGrantOption", *option, !*option))
	}
}

func (st *accessState) describe(o *securable) string {
	if st.defaults {
		return "new " + st.objectType + "s"
	}
	return fmt.Sprintf("%s %q", st.objectType, o.name)
}
