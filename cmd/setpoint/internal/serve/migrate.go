package serve

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/setpoint/setpoint/internal/platform/pgtls"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/migrations"
)

// NewMigrateCommand returns `setpoint migrate`.
func NewMigrateCommand() *cobra.Command {
	var database databaseFlags
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Upgrade the store's schema, as the state service does when it starts",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkDatabaseURL(database.url, database.insecure); err != nil {
				return err
			}
			version, err := migrations.Up(cmd.Context(), database.url)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "the store is at version", version)
			return err
		},
	}
	database.register(cmd.Flags())
	return withVariables(cmd, "database-url")
}

// databaseFlags are the flags of a command that connects only to the store.
type databaseFlags struct {
	url      string
	insecure bool
}

func (d *databaseFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&d.url, "database-url", "", "the `URL` of the store's Postgres database")
	flags.BoolVar(&d.insecure, "insecure", false, "allow a database on another machine without TLS")
}

// checkDatabaseURL validates the URL. It does not return the parser's message, which quotes the URL and cannot
// mask the password in a malformed one.
func checkDatabaseURL(url string, insecure bool) error {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return setting.Invalid("database-url", errors.New("it cannot be read, or a file that it names cannot; "+
			"write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded"))
	}
	if err := pgtls.Require(config); err != nil && !insecure {
		return setting.Invalid("database-url", err)
	}
	return nil
}
