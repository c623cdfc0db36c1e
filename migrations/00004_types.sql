-- +goose Up
-- The type of an item of work. The id of a pass is its resource's UID, and any other is TYPE/SUBJECT.
ALTER TABLE work ADD COLUMN type text NOT NULL
    GENERATED ALWAYS AS (CASE WHEN strpos(id, '/') = 0 THEN 'pass' ELSE split_part(id, '/', 1) END) STORED;

-- The event reports a drift repair that has worked. Store version 1 knew those only by their wording.
ALTER TABLE events ADD COLUMN repair boolean NOT NULL DEFAULT false;
UPDATE events SET repair = true WHERE message LIKE 'corrected drift in %';
DROP INDEX events_of_repairs;
CREATE INDEX events_of_repairs ON events (serial) WHERE repair;
