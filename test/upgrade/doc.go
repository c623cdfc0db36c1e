// Package upgrade tests that the current code opens the stores that earlier releases wrote.
//
// Each folder of testdata is a fixture: an installation that a release's own binaries made, and that was then
// stopped. The test starts the current binaries on it, as an upgrade in place does. Everything must still be
// there, and nothing external may be written. A fixture is never edited, and every migration must pass them all.
//
// To add the fixture of a release, first extend record/scenario.sh and record/steady.yaml with whatever that
// release newly stores. Then build the release, and record it:
//
//	mkdir /tmp/release && git archive RELEASE | tar -x -C /tmp/release
//	go build -C /tmp/release -o bin/ ./cmd/setpoint
//	go build -C /tmp/release -o bin/testplugin ./test/yard
//	go run ./test/upgrade/record -bin /tmp/release/bin -out test/upgrade/testdata/RELEASE
//
// Recording needs pg_dump beside the Postgres that it finds. The test does not. A token lasts at most ten years,
// so a fixture of that age must be recorded again, by the same release.
package upgrade

// The contents of a fixture.
const (
	// StoreFile is the store, schema and all, as gzipped SQL.
	StoreFile = "store.sql.gz"
	// SnapshotFile is what the release's API returned, as a gzipped Snapshot.
	SnapshotFile = "api.json.gz"
	// SteadyFile has manifests that the release applied, and that nothing changed afterwards.
	SteadyFile = "steady.yaml"
	// TokensDir has each token's secret, in a file of its name.
	TokensDir = "tokens"
	// YardDir holds the external resources of the plugin test/testplugin. Those of the sim provider are in its journal.
	YardDir = "yard"
)
