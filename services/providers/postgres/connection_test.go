package postgres

import (
	"net/url"
	"testing"
)

func TestConnectionURLs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, host, user, password, database, want string }{
		{"plain", "db.example", "app", "pw", "shop", "postgresql://app:pw@db.example:5432/shop?sslmode=require"},
		{"every part is escaped", "db.example", "a@b:c", "p/?#% @", "x/y?z",
			"postgresql://a%40b%3Ac:p%2F%3F%23%25%20%40@db.example:5432/x%2Fy%3Fz?sslmode=require"},
		{"an IPv6 address is in brackets", "::1", "app", "pw", "shop", "postgresql://app:pw@[::1]:5432/shop?sslmode=require"},
		{"a socket's folder is an option", "/run/my pg+", "app", "pw", "shop",
			"postgresql://app:pw@/shop?host=%2Frun%2Fmy%20pg%2B&port=5432"},
	} {
		if got := connectionURL(config{Host: c.host, Port: 5432, SSLMode: "require"},
			url.UserPassword(c.user, c.password), c.database); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestByDefaultAURLRequiresTLSOfAServerOnAnotherMachine(t *testing.T) {
	for host, mode := range map[string]string{"db.example": "require", "localhost": "prefer"} {
		want := "postgresql://app:pw@" + host + ":5432/shop?sslmode=" + mode
		if got := connectionURL(config{Host: host, Port: 5432}, url.UserPassword("app", "pw"), "shop"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNoURLIsWrittenWithoutAPassword(t *testing.T) {
	t.Parallel()
	details := connectionDetails(config{Host: "db.example"},
		&role{ExternalName: "app", Spec: roleSpec{ConnectionDatabase: "shop"}})
	if details["url"] != nil || string(details["database"]) != "shop" {
		t.Errorf("the details are %q", details)
	}
}
