package postgres

import (
	"fmt"
	"time"
)

const never = "infinity"

// expiryColumn formats a role's VALID UNTIL like an expiry, whatever the session's time zone and date style.
const expiryColumn = `CASE WHEN isfinite(rolvaliduntil)
	THEN rtrim(rtrim(to_char(rolvaliduntil AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US'), '0'), '.') || 'Z'
	ELSE coalesce(rolvaliduntil::text, 'infinity') END`

// expiry is a time in canonical form: in UTC, to the microsecond that Postgres keeps.
type expiry struct{ text string }

func (e expiry) MarshalText() ([]byte, error) { return []byte(e.text), nil }

func (e *expiry) UnmarshalText(text []byte) error {
	e.text = string(text)
	if e.text == never || e.text == "-"+never {
		return nil
	}
	layout := time.RFC3339Nano
	if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	at, err := time.Parse(layout, e.text)
	if year := at.UTC().Year(); err == nil && (year < 0 || year > 9999) {
		return fmt.Errorf("%s is in the year %d in UTC, outside 0 to 9999; for no end, write %s", text, year, never)
	}
	e.text = at.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano)
	return err
}
