-- +goose Up

-- For an external write or an approval: what is lost, the cause and the consent.
ALTER TABLE audit ADD COLUMN detail text NOT NULL DEFAULT '';

-- The resources whose records have a step that is held for approval.
CREATE TABLE holds (
    uid uuid PRIMARY KEY
);

-- How many deletes a request with a limit has caused so far. Its children are deleted
-- in later commits, by any number of workers.
CREATE TABLE delete_counts (
    id    text COLLATE "C" PRIMARY KEY,
    count integer NOT NULL,
    at    timestamptz NOT NULL
);
