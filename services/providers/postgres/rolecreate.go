package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/libs/provider"
)

// roleCreate is what the create of a role has to send, and its result.
type roleCreate struct {
	*roleMutation
	statement string
	settings  []string
	password  passwordRecord
	done      provider.Done
}

func createRole(ctx context.Context, s *server, m *roleMutation) (provider.Done, error) {
	c := &roleCreate{roleMutation: m}
	err := s.planRoleCreate(c)
	if err == nil {
		err = s.roleCreates.do(ctx, struct{}{}, c)
	}
	return c.done, s.suggestPlainPasswords(failedTo(fmt.Sprintf("create role %q", m.ExternalName), err))
}

func (s *server) planRoleCreate(c *roleCreate) (err error) {
	r := &c.Resource
	if err := checkName(r.ExternalName); err != nil {
		return err
	}
	options := roleOptions(c.roleMutation, roleState{Inherit: true, ConnectionLimit: -1, ValidUntil: never}, everything)
	var password string
	switch {
	case passwordOf(r).IsZero():
	case passwordCanWait(r):
		c.password.Deferred = true
	default:
		if password, c.password, err = s.passwordClause(r); err != nil {
			return err
		}
	}
	c.statement = "CREATE ROLE " + identifier(r.ExternalName) + strings.Join(options, "") + password
	c.settings, err = allSettingStatements(s.config, "ROLE", r, roleSecrets(r, nil), everything)
	return err
}

// createRoles creates and stamps roles in one transaction.
func (s *server) createRoles(ctx context.Context, creates []*roleCreate) error {
	return s.writeWith(ctx, s.roleWrites, func(conn *session) error {
		return conn.transact(ctx, func() error {
			ctx, cancel := limitShared(ctx, len(creates))
			defer cancel()
			return s.applyRoleCreates(ctx, conn, creates)
		})
	})
}

func (s *server) applyRoleCreates(ctx context.Context, conn *session, creates []*roleCreate) error {
	var (
		names, statements, stamps, settings []string
		memberships                         []func() error
	)
	for _, c := range creates {
		names = append(names, c.ExternalName)
		statements = append(statements, c.statement)
		stamps = append(stamps, stampStatement("ROLE", c.ExternalName, c.UID))
		settings = append(settings, c.settings...)
		memberships = append(memberships, membershipSteps(ctx, conn, &c.Resource, sorted(c.Spec.MemberOf), nil)...)
	}
	if err := conn.execPipelined(ctx, statements); err != nil {
		return err
	}
	if err := conn.comment(ctx, stamps...); err != nil {
		return err
	}
	if err := conn.execPipelined(ctx, settings); err != nil {
		return err
	}
	if err := runSteps(memberships); err != nil {
		return err
	}
	found, err := roles().read(ctx, conn, names)
	if err != nil {
		return err
	}
	for _, c := range creates {
		created := found[c.ExternalName]
		if created == nil {
			return errRenamedByServer()
		}
		created.state.MemberOf = nil // It had none before they were declared.
		c.done = provider.Done{
			Incarnation: created.incarnation(), PrivateState: s.recordPasswordWrite(c.roleMutation, created.state, c.password),
		}
	}
	return nil
}
