package postgres_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/libs/provider/providertest"
	"github.com/setpoint/setpoint/services/providers/postgres"
)

func TestEveryKindConforms(t *testing.T) {
	t.Parallel()
	s := siteOf(rigAt(t, pgtest.Server(t, nil).URL("postgres")))
	s.execAsProvider("CREATE TABLE sales.a (); CREATE TABLE sales.b (); CREATE TABLE sales.theirs ()")
	s.exec("CREATE ROLE rds_iam")
	const (
		role  = `{"$from":"role/app","path":"status.atProvider.name"}`
		place = `"role":` + role + `,"schema":"sales",`
	)
	creator := place + `"objectType":"table","creator":"` + s.login + `",`
	selects := func(objects string) string {
		return s.access("table", `"objects":[`+objects+`],"privileges":["SELECT"]`)
	}
	handMade := &providertest.Data{
		Trims: selects(`"a","theirs"`), Fits: selects(`"a","b"`),
		Store: func(ctx context.Context, _ string) error {
			_, err := s.admin.Exec(ctx, "GRANT INSERT ON sales.theirs TO "+s.role)
			return err
		},
		Count: func(ctx context.Context, _ string) (count int, err error) {
			err = s.admin.QueryRow(ctx, "SELECT has_table_privilege($1::name, 'sales.theirs', 'INSERT')::int",
				s.role).Scan(&count)
			return count, err
		},
	}
	providertest.Test(t, must(postgres.New()), providertest.Suite{
		Config: string(must(json.Marshal(s.config))),
		Cases: []providertest.Case{
			{
				Kind: "Role", Name: "app",
				ForProvider: `{"login":true,"password":"the-first-one","validUntil":"2040-01-01","memberOf":["` +
					s.role + `"],"settings":{"work_mem":"8MB"}}`,
				Changed: `{"connectionLimit":3,"password":"the-second-one","settings":{"search_path":"Sales,public"}}`,
			},
			{
				Kind: "Database", Name: "shop",
				ForProvider: `{"owner":` + role + `,"settings":{"jit":"off"}}`,
				Changed:     `{"connectionLimit":20}`, Refused: `{"owner":"rds_iam"}`,
			},
			{Kind: "Schema", Name: "more", ForProvider: s.spec(""), Changed: s.spec(`"owner":` + role)},
			{
				Kind: "Extension", Name: "hstore", ExternalName: "hstore",
				ForProvider: s.spec(`"version":"1.7"`), Changed: s.spec(`"version":"1.8"`),
			},
			{
				Kind: "Grant", Name: "database",
				ForProvider: s.spec(`"role":` + role + `,"objectType":"database","privileges":["ALL"]`),
				Changed:     s.spec(`"role":` + role + `,"objectType":"database","privileges":["CONNECT"]`),
			},
			{
				Kind: "Grant", Name: "tables", Data: handMade,
				ForProvider: s.access("table", `"objects":["a"],"privileges":["SELECT","INSERT"]`),
				Changed:     s.access("table", `"objects":["b"],"privileges":["SELECT"],"withGrantOption":true`),
			},
			{
				Kind: "DefaultPrivileges", Name: "tables", ForProvider: s.spec(creator + `"privileges":["ALL"]`),
				Changed: s.spec(creator + `"privileges":["SELECT"]`),
			},
		},
	})
}
