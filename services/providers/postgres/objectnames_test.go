package postgres_test

import "testing"

const executable = `SELECT string_agg(proname || '(' || oidvectortypes(proargtypes) || ')', ' ' ORDER BY oid)
	FROM pg_proc WHERE pronamespace = 'sales'::regnamespace AND proacl::text LIKE '%' || $1 || '=X%'`

func TestAFunctionMayBeSpelledAsGrantTakesIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider(`CREATE TYPE sales.mood AS ENUM (); CREATE TABLE sales.t (n int);
		CREATE FUNCTION sales.price(int, varchar) RETURNS int RETURN 1;
		CREATE FUNCTION sales."Odd, (one)"(float8, timestamptz, numeric, sales.mood, OUT int) RETURN 1;
		CREATE FUNCTION sales.total(VARIADIC int[]) RETURNS int RETURN 1;
		CREATE FUNCTION sales.none() RETURNS int RETURN 1`)
	for function, spellings := range map[string][]string{
		"price(integer, character varying)": {
			"price(integer,character varying)", "price(int, varchar)", " PRICE ( INT4 , VARCHAR(10) ) ", "price",
			`sales."price"(pg_catalog.int4, char varying)`, "price(IN id int, label IN varchar)",
			"price(sales.t.n%TYPE, varchar)",
		},
		"Odd, (one)(double precision, timestamp with time zone, numeric, sales.mood)": {
			`"Odd, (one)"(double precision, timestamp(3) with time zone, decimal(10, 2), mood, OUT n int)`,
			`"Odd, (one)"(x double precision, "at" timestamptz, numeric, m sales.mood)`,
		},
		"total(integer[])": {"total(VARIADIC int[])", "total(int ARRAY)", "total(ns int [3])"},
		"none()":           {`"none"( )`},
	} {
		var grant *resource
		for _, spelling := range spellings {
			spec := s.access("function", `"objects":[`+quote(spelling)+`],"privileges":["EXECUTE"]`)
			if grant == nil {
				grant = s.resource("Grant", "g", spec).do("create")
			}
			grant.edit(spec).expectDiffs().expectParts(function)
			s.expectQuery(function, executable, s.role)
		}
		grant.do("delete")
	}
}

func TestAnUnknownFunctionDoesNotAffectTheOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider("CREATE FUNCTION sales.f(int) RETURNS int RETURN 1")
	for _, spelling := range []string{
		"f(nosuch)", "f(int); DROP SCHEMA sales; --)", "f(no.such)", "public.f(int)", `f(")`, "f(int\x00)",
	} {
		grant := s.grant("function", `"objects":[`+quote(spelling)+`],"privileges":["EXECUTE"]`)
		grant.expectFailure("create", retry, "there is no function")
	}

	// An overload that comes later changes nothing for a function that was named without its arguments.
	bare := s.grant("function", `"objects":["f"],"privileges":["EXECUTE"]`).do("create")
	s.execAsProvider("CREATE FUNCTION sales.f(text) RETURNS int RETURN 1")
	bare.expectDiffs().do("delete")
	s.resource("Grant", "g", bare.ForProvider).expectRefusal("more than one function")
}

func TestATableMayBeQuotedOrQualified(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.execAsProvider(`CREATE TABLE sales."Big" (); CREATE TABLE sales.small ()`)
	s.grant("table", `"objects":["SMALL"],"privileges":["SELECT"]`).expectRefusal("no table")
	s.grant("table", `"objects":["\"Big\"","sales.small"],"privileges":["SELECT"]`).do("create")
	s.expectPrivileges("Big:SELECT small:SELECT")
}

func TestALocaleMayBeSpelledAsTheServerTakesIt(t *testing.T) {
	t.Parallel()
	database := newRig(t).resource("Database", unique("db"), `{"lcCollate":"POSIX","lcCtype":"C"}`).do("create")
	database.edit(`{"lcCollate":"C","lcCtype":"POSIX"}`).expectDiffs()
}
