package logs

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// The kinds under which the audit log records tokens, sessions and freezes, which are not resources.
const (
	TokenKind   = "@token"
	SessionKind = "@session"
	FreezeKind  = "@freeze"
)

// AuditQuery selects audit entries with the filters of an EventQuery, and by actor and time.
type AuditQuery struct {
	EventQuery
	Actor string
	Since time.Time
	// Tokens includes the entries about tokens and sessions.
	Tokens bool
}

// Audit returns entries in order, and the serial to continue after.
func (l Logs) Audit(ctx context.Context, q AuditQuery) ([]*apiv1.AuditEntry, int64, error) {
	rows, err := l.pool.Query(ctx, `SELECT serial, at, actor, method, action, key,
		coalesce(uid::text, ''), generation, detail FROM audit
		WHERE `+eventFilter+` AND ($9 = '' OR actor = $9) AND at >= $10
		AND ($11 OR split_part(key, '/', 1) NOT IN ('`+TokenKind+`', '`+SessionKind+`'))
		ORDER BY serial LIMIT $6`, append(q.arguments(), q.Actor, q.Since, q.Tokens)...)
	if err != nil {
		return nil, 0, pg.Unavailable(err)
	}
	var entries []*apiv1.AuditEntry
	last := q.After
	err = pg.EachRow(rows, func(rows pgx.Rows) error {
		var k, uid string
		var at time.Time
		e := &apiv1.AuditEntry{}
		err := rows.Scan(&last, &at, &e.Actor, &e.Method, &e.Action, &k, &uid, &e.Generation, &e.Detail)
		e.Time = timestamppb.New(at)
		e.Resource = key.Ref(k)
		e.Resource.Uid = uid
		entries = append(entries, e)
		return err
	})
	return entries, last, pg.Unavailable(err)
}
