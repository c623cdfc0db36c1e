package serve

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/services/state"
)

// NewRestoreCommand returns `setpoint restore`.
func NewRestoreCommand() *cobra.Command {
	return onStore(&cobra.Command{
		Use:   "restore",
		Short: "Prepare a store that was loaded from a backup for use",
		Long: `Run this on a database into which a dump has been loaded, or that was recovered to a
point in time. It gives the store a new epoch, freezes everything, cancels the deletes that
were in progress, and lists what you should check. Replicas that serve the database stop.

It is safe to interrupt and to repeat.`,
		Example: `  pg_restore --no-owner --exit-on-error -d "$SETPOINT_DATABASE_URL" setpoint.dump
  setpoint restore --seal-key-file seal.key`,
	}, Restore)
}

// NewRotateKeyCommand returns `setpoint rotate-key`.
func NewRotateKeyCommand() *cobra.Command {
	return onStore(&cobra.Command{
		Use:   "rotate-key",
		Short: "Re-encrypt all Secrets with a new key, without downtime",
		Long: `Restart each replica of the state service with the new key and the earlier one, then run
this command with both keys. Once it has finished, replicas need only the new key. Backups
that were taken before then still need the earlier one.

It is safe to interrupt and to repeat.`,
		Example: "  setpoint rotate-key --seal-key-file new.key --earlier-seal-keys-file old.key",
	}, func(ctx context.Context, out io.Writer, access state.Access) error {
		count, err := state.RotateKey(ctx, access)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(out, "values sealed again: %d\nThe store needs no earlier key now. Keep them for as long as "+
			"you keep older backups.\n", count)
		return err
	})
}

// onStore sets up a command that works directly on the database and needs the sealing keys.
func onStore(cmd *cobra.Command, run func(context.Context, io.Writer, state.Access) error) *cobra.Command {
	var database databaseFlags
	var keys keyFlags
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		access := state.Access{DatabaseURL: database.url}
		if access.SealKey, access.EarlierSealKeys, err = keys.read(cmd); err != nil {
			return err
		}
		if err := checkDatabaseURL(database.url, database.insecure); err != nil {
			return err
		}
		return run(cmd.Context(), cmd.OutOrStdout(), access)
	}
	database.register(cmd.Flags())
	keys.register(cmd.Flags())
	return withVariables(cmd, "database-url")
}

// Restore restores a store, and prints what the operator should check.
func Restore(ctx context.Context, out io.Writer, access state.Access) error {
	report, err := state.Restore(ctx, access)
	if err != nil {
		return err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "restored %d resources into the new epoch %s; everything is frozen\n", report.Resources, report.Epoch)
	for _, finding := range report.Findings {
		fmt.Fprintf(&b, "\nFor each of these, %s:\n  %s\n", finding.Message, strings.Join(finding.Resources, "\n  "))
	}
	b.WriteString(`
Once the store is served, each resource is observed and nothing is written:
  An external resource that was deleted after the backup parks as Missing, and is not created again.
  One that was changed shows in "setpoint drift", and unfreezing would change it back.
  One whose resource is newer than the backup is left alone; "apply --adopt" takes it back.
Apply your current files, check "setpoint plan" and "setpoint get managed -A -o wide",
and then run "setpoint unfreeze --all".
`)
	_, err = io.WriteString(out, b.String())
	return err
}
