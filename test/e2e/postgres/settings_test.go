package postgres_test

import (
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestASecretSettingFollowsItsSecretAndIsNeverShown(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	server.SQL("GRANT SET ON PARAMETER app.key TO manager")
	both := func(fields string) string {
		return e2e.Manifest("postgres.setpoint.dev/v1", "Role", "app", "forProvider: {"+fields+"}") +
			e2e.Manifest("postgres.setpoint.dev/v1", "Database", "app", "forProvider: {"+fields+"}")
	}
	stored := server.Asking("SELECT coalesce(string_agg(entry, ' '), '') FROM pg_db_role_setting, unnest(setconfig) entry")
	declared := both("secretSettings: {app.key: {$from: secret/api, key: password}}")

	sp.Mentions(sp.RunFailing(both("secretSettings: {app.key: text}"), "apply", "-f", "-"), "must come from a Secret")
	sp.Apply(e2e.Secret("api", "hush-1")+declared, "--wait")
	sp.Equal("the settings", stored(), "app.key=hush-1 app.key=hush-1")
	sp.Apply(e2e.Secret("api", "hush-2"), "--wait")
	sp.Eventually("the settings", "app.key=hush-2 app.key=hush-2", stored)

	sp.Lacks("the plan", sp.RunWithInput(both(""), "plan", "-f", "-", "-o", "json"), "hush-")
	sp.Lacks("the resources", sp.Run("get", "role/app", "-o", "yaml")+sp.Run("get", "database/app", "-o", "yaml"), "hush-")
	sp.Apply(both(""), "--wait")
	sp.Equal("the settings after their removal", stored(), "")
	sp.Lacks("the events", sp.Run("events"), "hush-")
}
