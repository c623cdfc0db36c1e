package postgres

import (
	"cmp"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
)

// connectionDetails returns what goes into a role's connection secret.
func connectionDetails(c config, r *role) map[string][]byte {
	details := map[string][]byte{
		"host":     []byte(c.Host),
		"port":     []byte(strconv.Itoa(int(c.Port))),
		"username": []byte(r.ExternalName),
	}
	password := passwordOf(r)
	database := r.Spec.ConnectionDatabase
	if !password.IsZero() {
		details["password"] = []byte(password.Reveal())
	}
	if database != "" {
		details["database"] = []byte(database)
	}
	if !password.IsZero() && database != "" {
		details["url"] = []byte(connectionURL(c, url.UserPassword(r.ExternalName, password.Reveal()), database))
	}
	return details
}

func connectionURL(c config, login *url.Userinfo, database string) string {
	port := strconv.Itoa(int(c.Port))
	defaultMode := "require"
	if c.isLocal() {
		defaultMode = "prefer"
	}
	options := url.Values{"sslmode": {cmp.Or(c.SSLMode, defaultMode)}}
	u := url.URL{Scheme: "postgresql", User: login, Path: "/" + database, RawPath: "/" + url.PathEscape(database)}
	if filepath.IsAbs(c.Host) {
		options = url.Values{"host": {c.Host}, "port": {port}}
	} else {
		u.Host = net.JoinHostPort(c.Host, port)
	}
	// libpq does not read + as a space.
	u.RawQuery = strings.ReplaceAll(options.Encode(), "+", "%20")
	return u.String()
}
