// Package localpg runs a real Postgres as a child process, for setpoint dev,
// tests and benchmarks.
//
// The server listens on 127.0.0.1 only and asks every login for a password. It
// does not outlive the process that started it, even one that is killed, and
// it does not see that process's Ctrl-C. An existing cluster is never deleted
// or overwritten, and an interrupted start never needs cleaning up by hand.
//
// # Binaries
//
// The first Postgres 15 or newer wins, or for an existing cluster the first of
// its major version: in the folder that SETPOINT_POSTGRES_BIN names, on PATH,
// then in the folders that packages usually install to. Failing those, a build
// with a pinned checksum is fetched once into the user's cache folder.
// SETPOINT_POSTGRES_MIRROR replaces its source with MIRROR/VERSION/ARCHIVE.
//
// # Root
//
// Postgres refuses to run as root, so root runs it as the cluster's owner, or
// else as postgres, nobody or daemon. When that account cannot reach the data
// or the binaries, as below /root, no folder's permissions are changed. On
// Linux the process gets the first of these that works instead: the capability
// to read any file, the capability to read and write any file, or a user
// namespace in which root has the account's name. A database superuser can
// use that access too, so guard the password as root's own.
package localpg
