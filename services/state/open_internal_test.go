package state

import (
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/testkit/pgtest"
	"github.com/setpoint/setpoint/migrations"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func TestStartupWaitsForADatabaseThatDisconnectsDuringLogin(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			// Reading the startup message first makes the close a clean one, without a TCP reset.
			_, _ = conn.Read(make([]byte, 4096))
			_ = conn.Close()
		}
	}()
	url := "postgres://setpoint@" + listener.Addr().String() + "/store?sslmode=disable"
	if _, err := migrations.Up(t.Context(), url); !notUpYet(err) {
		t.Errorf("the service would end with: %v", err)
	}
}

func TestStartupWaitsForADatabaseThatDisconnectsBetweenStatements(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, sql := range []string{"SELECT pg_terminate_backend(pg_backend_pid())", "SELECT 1"} {
		if _, err := conn.Exec(t.Context(), sql); !notUpYet(err) {
			t.Errorf("after %s, the service would end with: %v", sql, err)
		}
	}
}

func TestStartupWaitsForADatabaseThatDisconnectsWhileKindsAreRead(t *testing.T) {
	url := pgtest.Database(t)
	ring, err := seal.NewRing(strings.Repeat("k", 32))
	if err == nil {
		_, err = migrations.Up(t.Context(), url)
	}
	if err != nil {
		t.Fatal(err)
	}
	s, err := store.Open(t.Context(), store.Options{URL: url, Keys: ring, Builtins: catalog.New()})
	if err != nil {
		t.Fatal(err)
	}
	s.Close()
	if _, err := s.FreshKinds(t.Context()); !notUpYet(err) {
		t.Errorf("the service would end with: %v", err)
	}
}
