package state_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state"
)

func access(c state.Config) state.Access {
	return state.Access{DatabaseURL: c.DatabaseURL, SealKey: c.SealKey, EarlierSealKeys: c.EarlierSealKeys}
}

func (p *controlPlane) restore() {
	p.t.Helper()
	_, err := state.Restore(p.t.Context(), access(p.config))
	check(p.t, err)
}

// startExpectingExit starts a replica that is expected to stop by itself, and returns a function that waits for its
// error.
func startExpectingExit(t *testing.T, config state.Config) func() string {
	t.Helper()
	config.Listener, config.HTTP = listen(t), listen(t)
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	t.Cleanup(cancel)
	returned := make(chan error, 1)
	go func() { returned <- state.Run(ctx, config) }()
	return func() string { return fmt.Sprint(<-returned) }
}

// queryValue returns the single value that a statement yields, as text. It needs no running replica.
func queryValue(t *testing.T, config state.Config, sql string) (value string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), config.DatabaseURL)
	check(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	check(t, conn.QueryRow(t.Context(), sql, pgx.QueryExecModeSimpleProtocol).Scan(&value))
	return value
}

// rewind leaves the store's row as a recovery to an earlier point in time would.
const rewind = `UPDATE store SET revision = revision - 1 RETURNING epoch`

// stoppedStore returns the config of a store that has two published revisions and no running replica.
func stoppedStore(t *testing.T) state.Config {
	t.Helper()
	t.Parallel()
	p := start(t, newConfig(t, startNATS(t).URL()))
	p.apply(secret("a", map[string]string{"k": "v"}), secret("b", nil))
	published(p, p.config.NATSURL, p.head())
	p.stop()
	return p.config
}

func awaitReplica(t *testing.T, config state.Config) {
	t.Helper()
	eventually(t, "a replica has opened the store", func() bool {
		return queryValue(t, config, `SELECT count(*) FROM replicas`) == "1"
	})
}

func TestReplicaStopsWhenTheRevisionGoesBackAndNoOtherStarts(t *testing.T) {
	config := stoppedStore(t)
	ended := startExpectingExit(t, config)
	awaitReplica(t, config)
	queryValue(t, config, rewind)
	mentions(t, ended(), "gone back from revision 2 to 1", "setpoint restore")

	config.NATSURL = startNATS(t).URL()
	mentions(t, startExpectingExit(t, config)(), "has not been restored", "setpoint restore")
}

func TestStoreThatIsBehindTheBusIsRefusedUntilRestored(t *testing.T) {
	config := stoppedStore(t)
	queryValue(t, config, rewind)
	mentions(t, startExpectingExit(t, config)(), "gone back from revision 2 to 1", "setpoint restore")

	_, err := state.Restore(t.Context(), access(config))
	check(t, err)
	p := start(t, config)
	equal(t, "the value", p.get(secret("a", nil)).GetStringData()["k"], "v")
}

func TestReplicaThatRanThroughARestoreStopsAndSkipsNoChange(t *testing.T) {
	config := stoppedStore(t)
	ended := startExpectingExit(t, config)
	awaitReplica(t, config)
	report, err := state.Restore(t.Context(), access(config))
	check(t, err)
	mentions(t, ended(), "setpoint restore")

	p := start(t, config)
	changes, _ := published(p, config.NATSURL, p.head())
	for _, name := range []string{"a", "b"} {
		equal(t, "the epoch on the bus", changes[version(p.get(secret(name, nil)))].Epoch, report.Epoch)
	}
}

func TestRestoreRefusesADamagedSecretBeforeItChangesAnything(t *testing.T) {
	config := stoppedStore(t)
	// A value can be decrypted only with the UID that it was sealed for, so changing the UID damages it.
	queryValue(t, config, `
		UPDATE resources SET record = overlay(record PLACING 'f' FROM position(uid::text::bytea IN record))
		WHERE key LIKE '%/a' RETURNING key`)
	const row = `SELECT store::text FROM store`
	before := queryValue(t, config, row)
	_, err := state.Restore(t.Context(), access(config))
	mentions(t, fmt.Sprint(err), "secret/a", "another backup")
	equal(t, "the store's row", queryValue(t, config, row), before)
}

func TestKeyIsRotatedWhileReplicasServe(t *testing.T) {
	t.Parallel()
	old := start(t, newConfig(t, startNATS(t).URL()))
	both, onlyNew := old.config, old.config
	newKey := strings.Repeat("n", 32)
	both.SealKey, both.EarlierSealKeys = newKey, []string{old.config.SealKey}
	onlyNew.SealKey = newKey
	// These are more than the rotation rewrites in one batch.
	var secrets []*apiv1.Resource
	for i := range 450 {
		secrets = append(secrets, secret(fmt.Sprint("s", i), map[string]string{"k": fmt.Sprint(i)}))
	}
	request := &apiv1.ApplyRequest{RequestId: "once", Resources: secrets}
	_, err := old.api.Apply(old.ctx, request)
	check(t, err)

	// Half way through the rolling restart, each replica reads what the other writes.
	rolled := start(t, both)
	rolled.apply(secret("mixed", map[string]string{"k": "v"}))
	equal(t, "the value on the old replica", old.get(secret("mixed", nil)).GetStringData()["k"], "v")
	again, err := rolled.api.Apply(rolled.ctx, request)
	check(t, err)
	equal(t, "the answer to a retry", again.GetResults()[0].GetOutcome(), created)
	_, err = state.RotateKey(t.Context(), access(both))
	mentions(t, fmt.Sprint(err), "lack the new key", old.address)
	mentions(t, startExpectingExit(t, onlyNew)(), "another key", "--earlier-seal-keys")

	old.stop()
	head := rolled.head()
	for _, want := range []int{451, 0} {
		count, err := state.RotateKey(t.Context(), access(both))
		check(t, err)
		equal(t, "values sealed again", count, want)
	}
	equal(t, "the revision", rolled.head(), head)
	mentions(t, startExpectingExit(t, old.config)(), "another key")

	rolled.apply(secret("late", map[string]string{"k": "v"}))
	last := start(t, onlyNew)
	equal(t, "a value written after the rotation", last.get(secret("late", nil)).GetStringData()["k"], "v")
	for i, s := range secrets {
		equal(t, "a value from before it", last.get(s).GetStringData()["k"], fmt.Sprint(i))
	}
}

func TestReplicaThatMissedAKeyRotationStops(t *testing.T) {
	config := stoppedStore(t)
	ended := startExpectingExit(t, config)
	awaitReplica(t, config)
	both := config
	both.SealKey, both.EarlierSealKeys = strings.Repeat("n", 32), []string{config.SealKey}
	eventually(t, "the rotation falls between two renewals of the lease", func() bool {
		queryValue(t, config, `UPDATE replicas SET expires_at = '-infinity' RETURNING id`)
		_, err := state.RotateKey(t.Context(), access(both))
		return err == nil
	})
	mentions(t, ended(), "another key")
}
