package postgres

import (
	"context"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
)

func FuzzAListSettingReadsAsPostgresSpellsIt(f *testing.F) {
	for _, seed := range []string{`"$user", Public`, `"a""b" ,c`, `a,,b`, `"`, ``, `a b`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		items, ok := settingItems("search_path", value)
		if !ok {
			return
		}
		var quoted []string
		for _, item := range items {
			quoted = append(quoted, identifier(item))
		}
		stored := strings.Join(quoted, ", ")
		if again, _ := settingItems("search_path", stored); !slices.Equal(again, items) ||
			!sameSetting("search_path", value, stored) {
			t.Errorf("%q is %q, and as %s is %q", value, items, stored, again)
		}
	})
}

func FuzzTheServerReadsQuotedTextAsItWasMeant(f *testing.F) {
	conn, err := pgx.Connect(f.Context(), pgtest.Database(f))
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = conn.Close(context.Background()) })
	for _, seed := range []string{`a"b`, `it's \' --`, "çay\n$1", `"; SELECT 2; --`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || checkName(text) != nil {
			return
		}
		statement := conn.PgConn().ExecParams(t.Context(),
			"SELECT "+literal(text)+" AS "+identifier(text), nil, nil, nil, nil).Read()
		if statement.Err != nil || string(statement.Rows[0][0]) != text || statement.FieldDescriptions[0].Name != text {
			t.Errorf("%q comes back as %q named %v, %v", text, statement.Rows, statement.FieldDescriptions, statement.Err)
		}
	})
}

func FuzzAnExpiryHasOneSpelling(f *testing.F) {
	for _, seed := range []string{
		"infinity", "2030-01-02", "2030-01-02T03:04:05.1234567+02:00", "9999-12-31T23:59:59-01:00", "soon",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second expiry
		if first.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := second.UnmarshalText([]byte(first.text)); err != nil || second != first {
			t.Errorf("%q is %q, and that is %q, %v", text, first.text, second.text, err)
		}
	})
}

func FuzzAStampSurvivesWhatPeopleWriteAroundIt(f *testing.F) {
	f.Add("Owned by the data team.\n", " Do not drop.")
	f.Fuzz(func(t *testing.T, before, after string) {
		const uid = "0b5c7e1e-52a1-4f0c-9c57-3f1d6a2e8b90"
		if strings.Contains(before+" ", stampPrefix) {
			return
		}
		if unstamped := (&object[struct{}]{comment: before}).stamp(); unstamped != "" {
			t.Errorf("%q has the stamp %q", before, unstamped)
		}
		if got := (&object[struct{}]{comment: before + " " + stampPrefix + uid + " " + after}).stamp(); got != uid {
			t.Errorf("between %q and %q, the stamp reads as %q", before, after, got)
		}
	})
}

func FuzzPrivilegesMeanNoMoreThanTheyName(f *testing.F) {
	f.Add("SELECT,INSERT", true)
	f.Add("ALL", true)
	f.Add("TEMP,CONNECT", false)
	f.Add("select,", true)
	f.Fuzz(func(t *testing.T, list string, table bool) {
		const version = 17_00_00
		objectType, names := onDatabase, strings.Split(list, ",")
		if table {
			objectType = onTable
		}
		set, err := parsePrivileges(names, objectType, version)
		if err != nil {
			return
		}
		if set == 0 || set&^allPrivileges(objectType, version) != 0 {
			t.Errorf("%q on a %s is %s", list, objectType, set)
		}
		for name := range strings.SplitSeq(set.String(), ", ") {
			if !slices.Contains(names, "ALL") && !slices.Contains(names, name) &&
				(name != "TEMPORARY" || !slices.Contains(names, "TEMP")) {
				t.Errorf("%q grants %s", list, name)
			}
		}
	})
}
