package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/platform/scram"
	"github.com/setpoint/setpoint/libs/provider"
)

// passwordRecord is what is known about a role's password from when it was last written or verified.
type passwordRecord struct {
	// Digest is a hash of the password, and Verifier a hash of the verifier that the server stored.
	Digest   string `json:"digest,omitempty"`
	Verifier string `json:"verifier,omitempty"`
	// Started is when the server had started. A restore or a failover changes that.
	Started string `json:"started,omitempty"`
	// FromBackup says that the password comes from a backup of Setpoint's store and has not been verified since. The
	// server's password may be newer, and overwriting it would lock its users out.
	FromBackup bool `json:"fromBackup,omitempty"`
	// Deferred says that the role was created without its password, because passwordCanWait.
	Deferred bool `json:"deferred,omitempty"`
}

func digest(text string) string {
	const kept = 12
	sum := sha256.Sum256([]byte(text))
	return base64.RawStdEncoding.EncodeToString(sum[:kept])
}

// passwordOf returns the password that a role is meant to have. An adopted role
// that declares none has no such password until it is rotated, and keeps its own.
func passwordOf(r *role) provider.Secret {
	if !r.Spec.Password.IsZero() {
		return r.Spec.Password
	}
	return r.GeneratedSecrets["password"]
}

// passwordCanWait reports whether a role's password is a generated one that its spec keeps anyone from using. Setting a
// password costs the server many times as much as creating the role.
func passwordCanWait(r *role) bool {
	return r.Spec.Password.IsZero() && differs(r.Spec.Login, true) && !r.Ignored("login") && !r.Ignored("password")
}

// passwordIsDue reports whether a deferred password can wait no longer.
func passwordIsDue(r *role) bool {
	return declaredBefore(r).Password.Deferred && !passwordCanWait(r) && !r.Ignored("password")
}

func passwordDigest(r *role) string { return digest(r.UID + passwordOf(r).Reveal()) }

// looksHashed matches the text that Postgres would store as a hash, and not as a password.
var looksHashed = regexp.MustCompile(`^(md5[0-9a-f]{32}$|SCRAM-SHA-256\$)`)

// passwordClause returns the clause that sets a role's password, and the record to keep of it.
func (s *server) passwordClause(r *role) (string, passwordRecord, error) {
	text := passwordOf(r).Reveal()
	record := passwordRecord{Digest: passwordDigest(r)}
	switch {
	case text == "" || strings.ContainsRune(text, 0):
		return "", record, provider.Terminal(
			errors.New("the password is empty or has a NUL character, so no one could log in with it; change its Secret"))
	case s.config.PlainPasswords && looksHashed.MatchString(text):
		return "", record, provider.Terminal(
			errors.New("the server would take the password for a hash, so no one could log in with it; change its Secret"))
	case s.config.PlainPasswords:
		return " PASSWORD " + literal(text), record, nil
	}
	hashed, err := scram.New(text, scram.DefaultIterations)
	record.Verifier = digest(hashed)
	return " PASSWORD " + literal(hashed), record, provider.Retry(err)
}

// wantsPlainPassword matches the refusals of Neon and of the extension credcheck, and their like.
var wantsPlainPassword = regexp.MustCompile(`(?i)(plain|clear)[ -]?text|(hashed|encrypted) password`)

// suggestPlainPasswords adds advice to a server's refusal of a hashed password.
func (s *server) suggestPlainPasswords(err error) error {
	if s.config.PlainPasswords || pgErrorIn(err) == nil ||
		!wantsPlainPassword.MatchString(pgErrorIn(err).Message+pgErrorIn(err).Detail) {
		return err
	}
	return fmt.Errorf("%w; for a host that takes only plain passwords, set plainPasswords: true in the ProviderConfig, "+
		"with sslMode require, verify-ca or verify-full", err)
}

// verdict is the result of checking a password.
type verdict int

const (
	// unchecked is for a password that needs no check now, or has to wait for one.
	unchecked verdict = iota
	passwordCorrect
	passwordWrong
	// uncheckable is for one that needs a check, which the server does not allow.
	uncheckable
)

// passwordCheck is one role's check.
type passwordCheck struct {
	role    *role
	state   roleState
	record  passwordRecord
	verdict verdict
}

// newPasswordCheck returns nil if Setpoint does not manage the role's password, or is about to write it anyway.
func newPasswordCheck(r *role, state roleState, login string) *passwordCheck {
	record := declaredBefore(r).Password
	switch {
	case !r.Owned, passwordOf(r).IsZero(), r.Ignored("password"), r.ExternalName == login:
		return nil
	case record.Digest != "" && record.Digest != passwordDigest(r):
		return nil
	case r.Restored && (state.Login || !record.Deferred):
		record = passwordRecord{Digest: passwordDigest(r), FromBackup: true}
	}
	return &passwordCheck{role: r, state: state, record: record}
}

// checkPasswords gives each check its verdict: by the stored verifiers if the provider
// may read them, as a superuser may, and otherwise by logging in.
func (s *server) checkPasswords(ctx context.Context, checks []*passwordCheck) {
	if len(checks) == 0 {
		return
	}
	if checks[0].state.server.showsVerifiers && s.compareVerifiers(ctx, checks) == nil {
		return
	}
	s.logins.check(ctx, checks)
	for _, c := range checks {
		if c.verdict == passwordCorrect {
			c.record.Digest = passwordDigest(c.role)
			c.record.Started = c.state.server.started
			c.record.FromBackup = false
			c.record.Deferred = false
		}
	}
}

func (s *server) compareVerifiers(ctx context.Context, checks []*passwordCheck) error {
	names := make([]string, len(checks))
	stored := map[string]string{}
	for i, c := range checks {
		names[i] = c.role.ExternalName
	}
	err := s.read(ctx, func(ctx context.Context, conn *session) error {
		const query = `SELECT rolname, coalesce(rolpassword, '') FROM pg_authid WHERE rolname = ANY($1::text[]::name[])`
		var name, verifier string
		rows, _ := conn.Query(ctx, query, names) // ForEachRow returns the error too.
		_, err := pgx.ForEachRow(rows, []any{&name, &verifier}, func() error {
			stored[name] = verifier
			return nil
		})
		return err
	})
	if err != nil {
		return err
	}
	for _, c := range checks {
		switch verifier, exists := stored[c.role.ExternalName]; {
		case !exists, verifier == "" && c.record.Deferred && passwordCanWait(c.role):
		case digest(verifier) == c.record.Verifier, scram.Verifies(verifier, passwordOf(c.role).Reveal()):
			c.verdict = passwordCorrect
			c.record.Digest = passwordDigest(c.role)
			c.record.Verifier = digest(verifier)
			c.record.FromBackup = false
			c.record.Deferred = false
		default:
			c.verdict = passwordWrong
		}
	}
	return nil
}

// showLogin says in an observation whether the role's users can log in. The check may be nil.
func showLogin(seen *provider.Observation[roleState], r *role, c *passwordCheck) {
	state := &seen.AtProvider
	switch {
	case passwordOf(r).IsZero():
		seen.Message = "the password cannot be observed, and Setpoint has not set it"
		return
	case r.Ignored("password"):
		return
	case state.expired:
		seen.Message = "its password expired at " + state.ValidUntil
	case !state.server.showsVerifiers:
		seen.Message = "the password cannot be observed, so it is checked by logging in, " +
			"or else written again after a restart or a reconcile"
	}
	lockedOut := ""
	switch {
	case c != nil && c.verdict == passwordWrong && c.record.FromBackup:
		lockedOut = "its password in the server may be newer than the one in Setpoint's restored store, " +
			"and is left as it is; apply the current value of its Secret, " +
			"or run `setpoint rotate-password` if it is generated"
	case c != nil && c.verdict == passwordWrong:
		state.wrongPassword = true
		lockedOut = "its password in the server is not the one that Setpoint has set"
	case state.expired && r.Spec.ValidUntil == nil:
		lockedOut = seen.Message + "; declare validUntil to correct that"
	case state.ConnectionLimit == 0 && r.Spec.ConnectionLimit == nil:
		lockedOut = "its connection limit is 0, so no one can log in; declare connectionLimit to correct that"
	}
	if lockedOut != "" && state.Login && r.Owned {
		seen.Availability = provider.Unavailable
		seen.Message = lockedOut
	}
	if c != nil && c.verdict == uncheckable && !c.record.FromBackup {
		seen.Unverified = []string{"password"}
	}
}
