-- +goose Up

-- The progress of each resource that follows the change log, such as a Notifier, and the lease of the
-- process that acts for it. Neither takes the store's lock or makes a revision.
CREATE TABLE consumers (
    uid        uuid PRIMARY KEY,
    holder     text NOT NULL,
    expires_at timestamptz NOT NULL,
    -- Rises with each new holder, and so fences the previous one.
    term       bigint NOT NULL DEFAULT 1,
    -- Only the holder knows its format.
    checkpoint bytea
) WITH (fillfactor = 40);
