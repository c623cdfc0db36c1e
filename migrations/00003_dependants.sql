-- +goose Up

-- Whose changes led to a resource's latest generation, as in its record's upstream. A wait
-- follows these rows from what was applied. Pending says that the resource has not been Ready since.
CREATE TABLE dependants (
    source  uuid,
    pending boolean,
    uid     uuid,
    PRIMARY KEY (source, pending, uid)
);
