-- +goose Up

-- For a fan-out, the last user that its slices have reached. The row's token is the wake-up that this round covers.
ALTER TABLE work ADD COLUMN cursor text NOT NULL DEFAULT '';
