package postgres

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

const (
	// loginTime is how long one batch keeps starting logins. The remaining roles wait for the next poll.
	loginTime    = 5 * time.Second
	loginTimeout = 5 * time.Second
	// The server says only that some role has changed, out of perhaps thousands, so those logins are rate-limited.
	loginsPerSecond = 2
	loginBurst      = 50
)

// loginChecker checks passwords by logging in with them. A login costs the server a process and a line in
// its log, so it is made only when asked for, after a restart, and after some role has been altered.
type loginChecker struct {
	settings pgconn.Config
	slots    slots
	limiter  *rate.Limiter

	mu sync.Mutex
	// latest is keyed by the name of the role.
	latest map[string]loginRecord
}

// loginRecord describes the latest login as a role, or the latest write of its password.
type loginRecord struct {
	digest  string
	server  serverFacts
	verdict verdict
	at      time.Time
}

func newLoginChecker(settings pgconn.Config) *loginChecker {
	// The password is never sent as text, and a server that asks for none proves nothing.
	settings.RequireAuth = "scram-sha-256,md5"
	settings.RuntimeParams = map[string]string{"application_name": "setpoint password check"}
	return &loginChecker{
		settings: settings, slots: make(slots, connectionsPerPool),
		limiter: rate.NewLimiter(loginsPerSecond, loginBurst), latest: map[string]loginRecord{},
	}
}

func (l *loginChecker) record(r *role, server serverFacts, v verdict) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest[r.ExternalName] = loginRecord{passwordDigest(r), server, v, time.Now()}
}

// lastLogin returns the zero record if there is none for the role's present password.
func (l *loginChecker) lastLogin(r *role) loginRecord {
	l.mu.Lock()
	defer l.mu.Unlock()
	if record := l.latest[r.ExternalName]; record.digest == passwordDigest(r) {
		return record
	}
	return loginRecord{}
}

func (l *loginChecker) forget(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.latest, name)
}

// check gives verdicts to the checks that are due, starting with those that have waited longest.
func (l *loginChecker) check(ctx context.Context, checks []*passwordCheck) {
	records := make(map[*passwordCheck]loginRecord, len(checks))
	for _, c := range checks {
		records[c] = l.lastLogin(c.role)
	}
	slices.SortFunc(checks, func(a, b *passwordCheck) int { return records[a].at.Compare(records[b].at) })
	var logins errgroup.Group
	logins.SetLimit(cap(l.slots))
	until := time.Now().Add(loginTime)
	for _, c := range checks {
		last := records[c]
		now := c.state.server
		restarted := c.record.Started != now.started
		polled := c.role.Claim == ""
		asked := c.role.Recheck || c.role.Restored
		switch {
		case !c.state.Login || c.state.expired:
			// The server refuses any password then.
		case !asked && last.server == now &&
			(last.verdict == passwordCorrect || c.record.FromBackup && last.verdict != unchecked):
			// No role has changed since that verdict, and no write follows it.
			c.verdict = last.verdict
		case time.Now().After(until):
		case restarted, asked, last.verdict == passwordWrong, polled && last.server != now && l.limiter.Allow():
			logins.Go(func() error {
				c.verdict = l.logIn(ctx, c.role)
				l.record(c.role, now, c.verdict)
				// Writing the password would itself change a role, and so cause another check and another write.
				if c.verdict == uncheckable && !restarted && !asked {
					c.verdict = unchecked
				}
				return nil
			})
		}
	}
	_ = logins.Wait() // Each outcome is its check's verdict.
}

func (l *loginChecker) logIn(ctx context.Context, r *role) verdict {
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-ctx.Done():
		return unchecked
	}
	limited, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	settings := l.settings.Copy()
	settings.User = r.ExternalName
	settings.Password = passwordOf(r).Reveal()
	switch conn, err := pgconn.ConnectConfig(limited, settings); {
	case err == nil:
		closeAndWait(ctx, conn)
		return passwordCorrect
	case hasCode(err, invalidPassword):
		return passwordWrong
	case hasCode(err, insufficientPrivilege), atRoleLimit(err):
		// The server looks at CONNECT and at the role's limit once it has accepted the password.
		return passwordCorrect
	case ctx.Err() != nil:
		return unchecked
	default:
		return uncheckable
	}
}

func atRoleLimit(err error) bool {
	const tooManyConnections = "53300"
	return hasCode(err, tooManyConnections) && pgErrorIn(err).Routine == "InitializeSessionUserId"
}
