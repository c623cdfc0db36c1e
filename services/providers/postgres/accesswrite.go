package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// change describes how a role's privileges on one object change.
type change struct {
	object   *securable
	from, to holding
}

// plan returns the changes that a write makes, given the current state.
type plan func(*accessState) ([]change, error)

func createAccess(ctx context.Context, s *server, a *access) (provider.Done, error) {
	// Any record is about privileges that no longer exist.
	a.record = accessRecord{}
	done, err := s.writeAccess(ctx, a, func(st *accessState) ([]change, error) {
		if err := st.checkReady(); err != nil {
			return nil, err
		}
		if unmet := st.unmetError(); unmet != nil && !st.hasWork(false) {
			return nil, provider.Retry(unmet)
		}
		if o := st.alreadyGranted(); o != nil {
			return nil, provider.Retry(fmt.Errorf("the role already has %s on %s", st.holdingOn(o).held, st.describe(o)))
		}
		return st.changesToDesired(everything), nil
	})
	return done, failedTo("set "+a.String(), err)
}

func updateAccess[Spec any](
	ctx context.Context, s *server, a *access, m *provider.Mutation[Spec],
) (provider.Done, error) {
	done, err := s.writeAccessPartially(ctx, a, func(st *accessState) ([]change, error) {
		if err := st.checkReady(); err != nil {
			return nil, err
		}
		return st.changesToDesired(m.Changed), cmp.Or(st.checkIncarnation(m.Incarnation), st.checkAnnounced(m.Differences))
	})
	return done, failedTo("change "+a.String(), err)
}

// deleteAccess revokes what the access has declared, and leaves what others have granted. Deleting one that
// declares no privileges does not restore any.
func deleteAccess(ctx context.Context, s *server, a *access, incarnation string) error {
	_, err := s.writeAccessPartially(ctx, a, func(st *accessState) ([]change, error) {
		changes := st.revocations(slices.Concat(st.covered, st.leaving))
		if len(changes) == 0 {
			return nil, nil
		}
		return changes, st.checkIncarnation(incarnation)
	})
	return failedTo("revoke "+a.String(), ignoreMissingDatabase(err))
}

func (st *accessState) checkReady() error {
	switch {
	case st.invalid != nil:
		return st.invalid.err()
	case st.missingParent != nil:
		return provider.Retry(st.missingParent)
	default:
		return nil
	}
}

func (st *accessState) errMissing() error {
	advice := "create it, or take it out of objects"
	if spelled, _, hasArguments := splitFunction(st.missing[0]); st.objectType == onFunction {
		overloads := slices.DeleteFunc(slices.Concat(st.others, namesOf(st.covered)), func(name string) bool {
			return !strings.HasPrefix(name, spelled+"(") && !strings.HasPrefix(name, st.nameIn(spelled)+"(")
		})
		if len(overloads) > 1 && !hasArguments {
			return fmt.Errorf("more than one function is called %q; add the types of its arguments: %s",
				spelled, quotedList(overloads))
		}
		if len(overloads) > 0 {
			advice += "; the schema has " + quotedList(overloads)
		}
	}
	return fmt.Errorf("there is no %s %s; %s", st.objectType, quotedList(st.missing), advice)
}

func (st *accessState) checkIncarnation(observed string) error {
	if st.incarnation != observed {
		return provider.Retry(errors.New(
			"the role, schema or database is not the one that was observed; another has taken its name, and is left as it is"))
	}
	return nil
}

// changesToDesired returns the changes that close the differences in the changed fields.
func (st *accessState) changesToDesired(changed fieldTest) []change {
	var changes []change
	newScope := changed("objects") || changed("allObjects")
	newPrivileges := changed("privileges")
	newOption := changed("withGrantOption")
	for _, o := range st.covered {
		from := st.holdingOn(o)
		to := from
		if newPrivileges || newScope && from.held == 0 {
			to.held = st.want
		}
		switch option := st.withGrantOption; {
		case option == nil:
		case *option && newOption:
			to.grantable |= st.want
		case *option:
			to.grantable |= to.held &^ from.held
		case newOption:
			to.grantable &^= st.want
		}
		to.grantable &= to.held
		if !to.equal(from) {
			changes = append(changes, change{o, from, to})
		}
	}
	if newScope && !slices.ContainsFunc(st.missing, st.isPendingName) {
		changes = append(changes, st.revocations(st.leaving)...)
	}
	return changes
}

func (st *accessState) revocations(objects []*securable) []change {
	var changes []change
	for _, o := range objects {
		if from := st.holdingOn(o); from.held&st.declared != 0 && st.mayRevoke(o) {
			to := holding{held: from.held &^ st.declared, grantable: from.grantable &^ st.declared}
			changes = append(changes, change{o, from, to})
		}
	}
	return changes
}

func (h holding) equal(other holding) bool {
	return h.held == other.held && h.grantable == other.grantable
}

// writeAccessPartially runs writeAccess. If the server refuses that, it still changes the objects that it can.
// Objects that an edit adds must wait, because only a successful write can record them as managed.
func (s *server) writeAccessPartially(ctx context.Context, a *access, planned plan) (provider.Done, error) {
	done, refusal := s.writeAccess(ctx, a, planned)
	if !a.usesScope() || !isPartialRefusal(refusal) {
		return done, refusal
	}
	_ = s.writeInside(ctx, a.database, func(conn *session) error { // The first refusal is reported.
		return conn.transactSerially(ctx, func() error {
			st, err := readAccessState(ctx, conn, a)
			if err != nil {
				return err
			}
			changes, err := planned(st)
			if err != nil || len(changes) == 1 {
				return err
			}
			var steps []func() error
			for _, c := range changes {
				if !st.newlyInScope(c.object) {
					steps = append(steps, func() error { return st.applyChanges(ctx, conn, []change{c}) })
				}
			}
			return conn.attemptEach(ctx, steps)
		})
	})
	return done, refusal
}

func readAccessState(ctx context.Context, conn *session, a *access) (*accessState, error) {
	read, err := readACLs(ctx, conn, a)
	if err != nil {
		return nil, err
	}
	return newAccessState(a, read, conn.version)
}
