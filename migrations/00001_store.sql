-- +goose Up

-- A dump holds no rows of a materialized view, and loading one computes them anew, as
-- its last step. A standby, pg_upgrade and a copy of the files keep them. So this id
-- differs from store.home exactly when the store has come out of a dump. A table's
-- oid would not do: two fresh servers give the same dump the same oids.
CREATE MATERIALIZED VIEW home AS SELECT gen_random_uuid() AS id;

-- Every write locks this one row first. That makes revisions gapless and puts
-- them in commit order, on any number of replicas.
CREATE TABLE store (
    only_row      boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    epoch         text    NOT NULL,
    revision      bigint  NOT NULL DEFAULT 0,
    -- Numbers what takes no revision: fencing tokens, wake-ups, events and commits. A replica
    -- trusts the records in its memory until this moves, so whatever changes one must raise it.
    serial        bigint  NOT NULL DEFAULT 0,
    kinds_version bigint  NOT NULL DEFAULT 0,
    -- No replica serves the store unless this is home.id. `setpoint restore` makes it so.
    home          uuid,
    -- The id of the key that seals, and those of the keys that values may still be
    -- under. A replica that lacks any is refused.
    seal_key      text    NOT NULL DEFAULT '',
    earlier_seal_keys text[] NOT NULL DEFAULT '{}',
    -- Here, every write reads them with the lock.
    freezes       bytea
);
INSERT INTO store (epoch, home) SELECT left(gen_random_uuid()::text, 8), id FROM home;

-- Columns named freezes, record and changes hold messages of proto/setpoint/store/v1.
-- Specs are JSON text inside them, because jsonb rewrites numbers and refuses \u0000.
CREATE TABLE kinds (
    name   text COLLATE "C" PRIMARY KEY,
    record bytea NOT NULL
);

-- A status update changes no indexed column, and the free space lets it stay on its page.
-- A record of ordinary size is not worth compressing.
CREATE TABLE resources (
    uid      uuid PRIMARY KEY,
    -- kind.group/namespace/name
    key      text COLLATE "C" NOT NULL UNIQUE,
    sweep    text COLLATE "C",
    deleting boolean NOT NULL,
    labels   jsonb,
    -- These two repeat what the record says, for counts and filters. They change with the
    -- status, so they have no index. The first is a setpoint.api.v1.Health, and the second
    -- reads " ready=true ready=available ".
    health     smallint NOT NULL,
    conditions text COLLATE "C" NOT NULL,
    -- When a generation last became Ready, and how many seconds that took.
    ready_at   timestamptz,
    ready_in   real,
    record   bytea NOT NULL
) WITH (fillfactor = 60, toast_tuple_target = 4096);
CREATE INDEX resources_by_sweep ON resources (sweep, uid) WHERE sweep IS NOT NULL;
CREATE INDEX resources_by_set ON resources ((labels->>'setpoint.dev/set')) WHERE labels->>'setpoint.dev/set' IS NOT NULL;

-- Finds resources in the order of their keys, which a GIN index cannot: by a label, as
-- name=value; by the names of all their labels, each between spaces; by a health other than
-- ready; and by a condition that tells of more than being ready, as ?synced=false. One that
-- is converging and has a row of work may lack the last two.
CREATE TABLE terms (
    term text COLLATE "C",
    key  text COLLATE "C",
    PRIMARY KEY (term, key)
);

-- A resource's earlier generations. The current one is in its record, so a create costs no row here.
CREATE TABLE history (
    uid        uuid,
    generation bigint,
    record     bytea NOT NULL,
    PRIMARY KEY (uid, generation)
);

-- Who refers to whom. The target is a key, since it need not exist yet, or a topic,
-- which wakes its followers and holds up no delete.
CREATE TABLE refs (
    target text COLLATE "C",
    source uuid,
    PRIMARY KEY (target, source)
);

-- One thing, one owner. The identity is a digest of the target and the thing.
-- For a shared thing a slash follows, and then a digest of one part, or nothing for all.
CREATE TABLE bindings (
    identity text COLLATE "C" PRIMARY KEY,
    owner    uuid NOT NULL
);

-- A row has consecutive changes of one commit, which are much alike, and are compressed
-- together in Snappy's block format. The revision is the last one's, and bytes is their size before.
CREATE TABLE changes (
    revision bigint PRIMARY KEY,
    at       timestamptz NOT NULL,
    count    integer NOT NULL,
    bytes    integer NOT NULL,
    changes  bytea NOT NULL
) WITH (toast_tuple_target = 8160);
ALTER TABLE changes ALTER changes SET STORAGE EXTERNAL;

-- A row exists only while there is something to do. Rows are short-lived and
-- updated often, so nothing but the id is indexed.
CREATE TABLE work (
    id           text COLLATE "C" PRIMARY KEY,
    due          timestamptz NOT NULL,
    lane         integer NOT NULL,
    attempts     integer NOT NULL DEFAULT 0,
    -- The serial of the latest reason to run. If it is above the token, the
    -- claim did not see that reason, and its report must not remove the row.
    woken        bigint NOT NULL DEFAULT 0,
    -- Every reason to run up to this serial has had its pass.
    served       bigint NOT NULL DEFAULT 0,
    holder       text NOT NULL DEFAULT '',
    token        bigint NOT NULL DEFAULT 0,
    claimed_at   timestamptz,
    -- When a wake-up was last sent; null while the row waits for its due time.
    announced_at timestamptz,
    traceparent  text NOT NULL DEFAULT '',
    -- It waits for a freeze to be lifted.
    frozen       boolean NOT NULL DEFAULT false
) WITH (fillfactor = 40, vacuum_truncate = false);

-- The leases of workers and of node agents.
CREATE TABLE workers (
    id         text PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

-- The state service's replicas, so that no key comes into use that one of them lacks.
CREATE TABLE replicas (
    id         text PRIMARY KEY,
    name       text NOT NULL,
    seal_keys  text[] NOT NULL,
    expires_at timestamptz NOT NULL
);

-- The calls that rate-limited ProviderConfigs have spent. Losing a row in a crash
-- allows one more burst, which is cheaper than a flush for every call.
CREATE UNLOGGED TABLE budgets (
    config       text COLLATE "C" PRIMARY KEY,
    -- When all that has been spent is earned back.
    spent_until  timestamptz NOT NULL,
    -- The latest turn that was given to a caller who was refused.
    queued_until timestamptz NOT NULL,
    -- Whether the latest caller was served.
    taken        boolean NOT NULL
) WITH (fillfactor = 20);

CREATE TABLE relay (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    holder     text NOT NULL DEFAULT '',
    expires_at timestamptz NOT NULL DEFAULT '-infinity',
    -- Changes up to this revision are on the bus.
    published  bigint NOT NULL DEFAULT 0
);
INSERT INTO relay DEFAULT VALUES;

CREATE TABLE events (
    key         text COLLATE "C",
    -- A digest of the UID, the reason and the message: what makes a repeat.
    fingerprint bytea,
    uid         uuid NOT NULL,
    serial      bigint NOT NULL UNIQUE,
    type        integer NOT NULL,
    reason      text NOT NULL,
    message     text NOT NULL,
    count       bigint NOT NULL,
    first_at    timestamptz NOT NULL,
    last_at     timestamptz NOT NULL,
    trace_id    text NOT NULL,
    -- The latest few setpoint.store.v1.Pass messages.
    passes      bytea[] NOT NULL,
    PRIMARY KEY (key, fingerprint)
);
-- Drift repairs are few among events, and no other event has an entry here.
CREATE INDEX events_of_repairs ON events (serial) WHERE message LIKE 'corrected drift in %' OR reason = 'ExternalResourceVanished';

-- The answers to recent mutations, for callers that did not hear them.
CREATE TABLE requests (
    id       text COLLATE "C" PRIMARY KEY,
    at       timestamptz NOT NULL,
    digest   bytea NOT NULL,
    -- The response, or if it was refused a google.rpc.Status, compressed as changes are.
    response bytea NOT NULL,
    refused  boolean NOT NULL
);
ALTER TABLE requests ALTER response SET STORAGE EXTERNAL;
CREATE INDEX requests_by_age ON requests (at);

-- The digest is the SHA-256 of a secret of 256 random bits. A row outlives its token, so
-- that a name in the audit log means one token for ever.
CREATE TABLE tokens (
    name   text COLLATE "C" PRIMARY KEY,
    digest bytea NOT NULL UNIQUE,
    -- A setpoint.api.v1.Token.
    token  bytea NOT NULL
);

-- What callers have changed or revealed. It is written with every such request and read
-- rarely, so nothing but the order is indexed.
CREATE TABLE audit (
    serial     bigint PRIMARY KEY,
    at         timestamptz NOT NULL,
    actor      text NOT NULL,
    method     text NOT NULL,
    action     text NOT NULL,
    key        text COLLATE "C" NOT NULL,
    uid        uuid,
    generation bigint NOT NULL
);
