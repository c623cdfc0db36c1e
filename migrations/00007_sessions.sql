-- +goose Up

-- The sessions of the console and of `setpoint login`. Their rows change without the store's lock.
CREATE TABLE sessions (
    digest     bytea PRIMARY KEY,
    -- The name of the token or the identity.
    owner      text COLLATE "C" NOT NULL,
    expires_at timestamptz NOT NULL,
    -- A setpoint.store.v1.Session, encrypted with the session's secret, of which only the digest is stored.
    sealed     bytea NOT NULL,
    -- Until then no other replica uses the refresh token, which an issuer may accept only once.
    leased_until timestamptz NOT NULL DEFAULT '-infinity'
);
CREATE INDEX sessions_by_owner ON sessions (owner, expires_at);
