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
