package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/libs/provider"
)

var errOverlap = errors.New("two writes concern the same privileges, so one must see the result of the other")

// accessCatalog is what the writes of one transaction have in common. The database is empty for privileges on
// databases.
type accessCatalog struct {
	database string
	source   aclSource
}

// accessWrite is a write of one access, and its result.
type accessWrite struct {
	*access
	planned plan
	done    provider.Done
	// refusal is the error of the plan. The write then has no part in the transaction.
	refusal error
}

// plannedWrite is a write with the changes that it makes to the current state.
type plannedWrite struct {
	write   *accessWrite
	before  *accessState
	changes []change
}

// writeAccess carries out a plan in a transaction, which is committed only if the access control lists then say what
// was planned.
func (s *server) writeAccess(ctx context.Context, a *access, planned plan) (provider.Done, error) {
	if err := a.checkIdentityFields(); err != nil {
		return provider.Done{}, err
	}
	key := accessCatalog{source: a.source()}
	if !a.isOnDatabase() {
		key.database = a.database
	}
	w := &accessWrite{access: a, planned: planned}
	err := s.accessWrites.do(ctx, key, w)
	return w.done, cmp.Or(w.refusal, err)
}

// writeAccesses carries out writes to one accessCatalog in one transaction.
func (s *server) writeAccesses(ctx context.Context, writes []*accessWrite) error {
	write := func(conn *session) error {
		// The login cannot join a role inside this transaction. So the first round may only find out which owners it must
		// join, and the second makes the changes.
		var notJoined error
		for mayJoin := true; ; mayJoin = false {
			var owners []string
			err := conn.transactSerially(ctx, func() (err error) {
				ctx, cancel := limitShared(ctx, len(writes))
				defer cancel()
				owners, err = applyPlans(ctx, conn, writes, mayJoin)
				return err
			})
			if err != nil && errors.Is(notJoined, errJoinsIAM) && !isConflict(err) && !mayBeCommitted(err) {
				return fmt.Errorf("%w (%s)", err, notJoined.Error())
			}
			if err != nil || len(owners) == 0 {
				return err
			}
			// The provider may hold the grant option instead. If not, the write says so.
			for _, owner := range owners {
				notJoined = conn.join(ctx, owner)
				if notJoined != nil && writes[0].defaults {
					return uncommitted(notJoined)
				}
			}
		}
	}
	if writes[0].isOnDatabase() {
		return s.writeWith(ctx, s.roleWrites, write)
	}
	return s.writeInside(ctx, writes[0].database, write)
}

// applyPlans makes the planned changes in the open transaction. If mayJoin is set and the login must first join
// owners, it changes nothing and returns those.
func applyPlans(ctx context.Context, conn *session, writes []*accessWrite, mayJoin bool) (owners []string, _ error) {
	plans, err := planWrites(ctx, conn, writes)
	if err != nil || len(plans) == 0 {
		return nil, err
	}
	if mayJoin {
		if owners, err = ownersToJoin(ctx, conn, plans); err != nil || len(owners) > 0 {
			return owners, err
		}
	}
	var statements []privilegeStatement
	for _, p := range plans {
		if len(p.before.revokedTables(p.changes)) == 0 {
			statements = append(statements, p.before.statements(p.changes)...)
		} else if err := p.before.applyChanges(ctx, conn, p.changes); err != nil {
			return nil, err
		}
	}
	if err := conn.execPipelined(ctx, combine(statements)); err != nil {
		return nil, err
	}
	return nil, verifyWrites(ctx, conn, plans)
}

// planWrites plans all writes from one reading, and returns those that change something. The others get their result.
func planWrites(ctx context.Context, conn *session, writes []*accessWrite) ([]plannedWrite, error) {
	accesses := make([]*access, len(writes))
	for i, w := range writes {
		accesses[i] = w.access
		w.refusal = nil
	}
	read, err := readACLs(ctx, conn, accesses...)
	if err != nil {
		return nil, err
	}
	type holder struct {
		aclKey
		object, role uint32
	}
	taken := map[holder]bool{}
	var plans []plannedWrite
	for _, w := range writes {
		p := plannedWrite{write: w}
		if p.before, w.refusal = newAccessState(w.access, read, conn.version); w.refusal == nil {
			p.changes, w.refusal = w.planned(p.before)
		}
		if w.refusal != nil {
			continue
		}
		for _, o := range slices.Concat(p.before.covered, p.before.leaving) {
			h := holder{o.aclKey, o.oid, p.before.roleOID}
			if taken[h] {
				return nil, partError{errOverlap}
			}
			taken[h] = true
		}
		if len(p.changes) == 0 {
			w.done = p.before.written()
		} else {
			plans = append(plans, p)
		}
	}
	return plans, nil
}

// ownersToJoin returns the owners of the changed objects for which the login cannot act. The owner of a table is never
// joined: that would open its data to the provider.
func ownersToJoin(ctx context.Context, conn *session, plans []plannedWrite) (unjoined []string, _ error) {
	var owners []string
	for _, p := range plans {
		if !p.before.usesScope() {
			owners = append(owners, conn.resolveOwner(p.changes[0].object.owner))
		}
	}
	if len(owners) == 0 {
		return nil, nil
	}
	const query = `SELECT ARRAY(SELECT o FROM unnest($1::text[]) o WHERE NOT pg_has_role(o::name, 'USAGE'))`
	err := conn.QueryRow(ctx, query, sorted(owners)).Scan(&unjoined)
	return unjoined, asRefusal(err)
}

// verifyWrites checks each write against one fresh reading, and gives it its result.
func verifyWrites(ctx context.Context, conn *session, plans []plannedWrite) error {
	accesses := make([]*access, len(plans))
	for i, p := range plans {
		accesses[i] = p.write.access
	}
	read, err := readACLs(ctx, conn, accesses...)
	if err != nil {
		return err
	}
	for _, p := range plans {
		after, err := newAccessState(p.write.access, read, conn.version)
		if err != nil {
			return err
		}
		if err := after.checkIncarnation(p.before.incarnation); err != nil {
			return err
		}
		if err := after.verify(read, p.changes, conn.login); err != nil {
			return err
		}
		p.write.done = after.written()
	}
	return nil
}

// written returns the result of a write that has led to this state.
func (st *accessState) written() provider.Done {
	return provider.Done{Incarnation: st.incarnation, PrivateState: st.nextRecord(true)}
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
