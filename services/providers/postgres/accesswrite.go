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

// writeAccess carries out a plan in one transaction, which it commits only if the
// access control lists then say what was planned.
func (s *server) writeAccess(ctx context.Context, a *access, planned plan) (done provider.Done, _ error) {
	if err := a.checkIdentityFields(); err != nil {
		return done, err
	}
	write := func(conn *session) error {
		// The login cannot join a role inside this transaction. So the first round may only find out which owner it must
		// join, and the second makes the changes.
		var notJoined error
		for mayJoin := true; ; mayJoin = false {
			var owner string
			err := conn.transactSerially(ctx, func() (err error) {
				done, owner, err = applyPlan(ctx, conn, a, planned, mayJoin)
				return err
			})
			if err != nil && errors.Is(notJoined, errJoinsIAM) && !isConflict(err) {
				return fmt.Errorf("%w (%s)", err, notJoined.Error())
			}
			if err != nil || owner == "" {
				return err
			}
			// The provider may hold the grant option instead. If not, the write says so.
			notJoined = conn.join(ctx, owner)
			if notJoined != nil && a.defaults {
				return notJoined
			}
		}
	}
	var err error
	if a.isOnDatabase() {
		err = writeOn(ctx, func() (*session, error) { return s.session(ctx, s.roleWrites) }, write)
	} else {
		err = s.writeInside(ctx, a.database, write)
	}
	return done, err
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

// applyPlan makes the planned changes in the open transaction. If mayJoin is set and the login must first join an
// owner, it changes nothing and returns that owner.
func applyPlan(
	ctx context.Context, conn *session, a *access, planned plan, mayJoin bool,
) (done provider.Done, owner string, _ error) {
	st, err := readAccessState(ctx, conn, a)
	if err != nil {
		return done, "", err
	}
	changes, err := planned(st)
	if err != nil {
		return done, "", err
	}
	if len(changes) == 0 {
		return provider.Done{Incarnation: st.incarnation, PrivateState: st.nextRecord(true)}, "", nil
	}
	// The owner of a table is never joined: that would open its data to the provider.
	if mayJoin && !a.usesScope() {
		owner := conn.resolveOwner(changes[0].object.owner)
		member := false
		if err := conn.QueryRow(ctx, `SELECT pg_has_role($1::name, 'USAGE')`, owner).Scan(&member); err != nil || !member {
			return done, owner, asRefusal(err)
		}
	}
	if err := st.applyChanges(ctx, conn, changes); err != nil {
		return done, "", err
	}
	read, err := readACLs(ctx, conn, a)
	if err != nil {
		return done, "", err
	}
	after, err := newAccessState(a, read, conn.version)
	if err != nil {
		return done, "", err
	}
	if err := after.checkIncarnation(st.incarnation); err != nil {
		return done, "", err
	}
	done = provider.Done{Incarnation: after.incarnation, PrivateState: after.nextRecord(true)}
	return done, "", after.verify(read, changes, conn.login)
}

func readAccessState(ctx context.Context, conn *session, a *access) (*accessState, error) {
	read, err := readACLs(ctx, conn, a)
	if err != nil {
		return nil, err
	}
	return newAccessState(a, read, conn.version)
}

// statements returns the GRANT and REVOKE statements for changes. They name only the privileges that change.
func (st *accessState) statements(changes []change) []string {
	role := identifier(st.role)
	if st.toPublic() {
		role = public
	}
	type form struct{ before, after string }
	var forms []form
	objects := map[form][]string{}
	for _, c := range changes {
		add := func(verb string, set privileges, after string) {
			if f := (form{verb + " " + set.String(), after}); set != 0 {
				if objects[f] == nil {
					forms = append(forms, f)
				}
				objects[f] = append(objects[f], c.object.sql)
			}
		}
		add("GRANT", c.to.held&^c.from.held&^c.to.grantable, "TO "+role)
		add("GRANT", c.to.grantable&^c.from.grantable, "TO "+role+" WITH GRANT OPTION")
		add("REVOKE", c.from.held&^c.to.held, "FROM "+role+" RESTRICT")
		add("REVOKE GRANT OPTION FOR", c.from.grantable&^c.to.grantable&c.to.held, "FROM "+role+" RESTRICT")
	}

	prefix := ""
	on := strings.ToUpper(st.objectType)
	if st.objectType == onFunction {
		on = "ROUTINE" // FUNCTION would refuse a procedure.
	}
	if st.defaults {
		prefix = "ALTER DEFAULT PRIVILEGES FOR ROLE " + identifier(st.creator) + " "
		on += "S"
		if st.schema != "" {
			prefix += "IN SCHEMA " + identifier(st.schema) + " "
		}
	}
	statements := make([]string, len(forms))
	for i, f := range forms {
		statements[i] = prefix + f.before + " ON " + strings.TrimSpace(on+" "+strings.Join(objects[f], ", ")) + " " + f.after
	}
	return statements
}

// verify checks that a fresh reading shows the changes. If the provider lacks the right to make one, Postgres
// reports success, at most with a warning.
func (st *accessState) verify(read *acls, changes []change, login string) error {
	key := changes[0].object.aclKey
	now := map[uint32]*securable{}
	for _, o := range read.securables[key] {
		now[o.oid] = o
	}
	if st.defaults {
		o := read.defaultsOf(key, st.creator)
		now[o.oid] = o
	}
	for _, c := range changes {
		o := now[c.object.oid]
		if o == nil {
			return provider.Retry(errConflict)
		}
		got := st.holdingOn(o)
		if got.equal(c.to) {
			continue
		}
		verb := "grant"
		set := c.to.held&^got.held | c.to.grantable&^got.grantable
		advice := fmt.Sprintf("make the provider's login %q a member of the owner %q, or give it the grant option",
			login, o.owner)
		if set == 0 {
			verb = "revoke"
			set = got.held&^c.to.held | got.grantable&^c.to.grantable
			if len(got.grantors) > 0 {
				advice = "only a grantor can revoke, so have it revoked by " + quotedList(sorted(got.grantors))
			}
		}
		return provider.Retry(partError{fmt.Errorf("the server did not %s %s on %s; %s", verb, set, st.describe(o), advice)})
	}
	return nil
}
