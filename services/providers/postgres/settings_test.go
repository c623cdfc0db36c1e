package postgres_test

import (
	"strings"
	"testing"
)

func (res *resource) settings() string {
	return res.query(
		`SELECT string_agg(entry, ' | ' ORDER BY entry COLLATE "C") FROM pg_db_role_setting, unnest(setconfig) entry
		WHERE $1::text::oid IN (setrole, setdatabase)`, res.column("oid"))
}

func TestOnlyDeclaredSettingsAreSetShownAndReset(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Role", "Database"} {
		r := newRig(t)
		res := r.resource(kind, unique("app"),
			`{"settings":{"work_mem":"8MB","TIMEZONE":"Asia/Tokyo","application_name":"it's a, \\ \"b\""}}`).do("create")
		has := func(want string) {
			t.Helper()
			if got := res.settings(); got != want {
				t.Errorf("the %s has the settings %s, want %s", kind, got, want)
			}
		}
		alter := "ALTER " + kind + " " + res.ExternalName
		r.exec(alter + " SET app.key = 'hush'; " + alter + " SET work_mem = '1MB'")
		res.expectDiffs("settings.work_mem")
		if strings.Contains(res.seen.String(), "hush") {
			t.Errorf("an undeclared setting shows in %v", res.seen)
		}
		res.do("update")
		has(`TimeZone=Asia/Tokyo | app.key=hush | application_name=it's a, \ "b" | work_mem=8MB`)

		// One key is removed, and one ignored.
		res.edit(`{"settings":{"work_mem":"8MB"}}`, "settings.TIMEZONE").expectDiffs("settings.TIMEZONE").do("update")
		has(`app.key=hush | application_name=it's a, \ "b" | work_mem=8MB`)
		res.edit(`{"settings":{"WORK_MEM":"8MB"}}`, "settings.work_mem").expectDiffs()
		res.edit(`{}`, "settings", "settings.WORK_MEM", "settings.application_name").do("update")
		has("app.key=hush")
	}
}

func TestASearchPathIsAListOfNames(t *testing.T) {
	t.Parallel()
	role := newRig(t).resource("Role", unique("app"), `{}`).do("create")
	for declared, stored := range map[string]string{
		`$user,Sales , public`:   `"$user", sales, public`,
		`"Mixed, ""Case""",user`: `"Mixed, ""Case""", "user"`,
		`x';DROP`:                `"x';drop"`,
		``:                       `""`,
	} {
		role.edit(`{"settings":{"search_path":` + quote(declared) + `}}`).do("update")
		if got := role.settings(); got != "search_path="+stored {
			t.Errorf("%s was stored as %s", declared, got)
		}
	}
}

func TestBadSettingsChangeNothing(t *testing.T) {
	t.Parallel()
	role := newRig(t).resource("Role", unique("app"), `{}`).do("create")
	for settings, words := range map[string]string{
		`"search_path":"a b"`:               "not a list of names",
		`"search_path":"a,"`:                "not a list of names",
		`"work_mem":"1MB","WORK_MEM":"2MB"`: "the same setting",
		`"work_mem":"much"`:                 "invalid value",
		`"work_mem":"1\u0000"`:              "NUL",
	} {
		role.edit(`{"login":true,"settings":{"jit":"off",`+settings+`}}`).expectFailure("update", terminal, words)
	}
	role.edit(`{"settings":{"work_mem TO 1; --":"1"}}`).expectFailure("update",
		retry, "unrecognized configuration parameter")
	role.expect("rolcanlogin", "false")
	if got := role.settings(); got != "" {
		t.Errorf("it has the settings %s", got)
	}
}

func TestSecretSettingsAreEnforcedAndNeverShown(t *testing.T) {
	t.Parallel()
	const path = `secretSettings["app.key"]`
	for _, kind := range []string{"Role", "Database"} {
		r := newRig(t)
		r.exec("GRANT SET ON PARAMETER app.key TO " + r.login)
		res := r.resource(kind, unique("app"), `{"secretSettings":{"app.key":"hush'1"}}`).do("create")
		has := func(want string) {
			t.Helper()
			if got := res.settings(); got != want {
				t.Errorf("the %s has the settings %s, want %s", kind, got, want)
			}
			if seen := res.observe().String(); strings.Contains(seen, "hush") {
				t.Errorf("a secret setting shows in %s", seen)
			}
		}
		setByHand := func(value string) { r.exec("ALTER " + kind + " " + res.ExternalName + " SET app.key = " + value) }
		has("app.key=hush'1")
		setByHand("hush2")
		has("app.key=hush2")
		res.expectDiffs(path).do("update")
		has("app.key=hush'1")

		// After a restore of the store, the server's value stays until the Secret changes.
		setByHand("hush3")
		res.Restored = true
		res.expectDiffs()
		res.Restored = false
		res.expectDiffs()
		res.edit(`{"secretSettings":{"app.key":"hush4"}}`).do("update")

		// The key moves to the plain settings, and back.
		res.edit(`{"settings":{"app.key":"open"}}`, "secretSettings", path)
		has("app.key=hush4")
		res.do("update")
		has("app.key=open")
		res.edit(`{"secretSettings":{"app.key":"hush5"}}`, "settings", `settings["app.key"]`).expectDiffs(path).do("update")
		has("app.key=hush5")

		res.edit(`{"secretSettings":{"work_mem":"hush"}}`).expectFailure("update", terminal, "not a custom setting")
		res.edit(`{"secretSettings":{"app.key":"hush"},"settings":{"APP.key":"a"}}`).
			expectFailure("update", terminal, "declared twice")
		res.edit(`{}`, "secretSettings", path)
		has("app.key=hush5")
		res.expectDiffs(path).do("update")
		has("")
	}
}
