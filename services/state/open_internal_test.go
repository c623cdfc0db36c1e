package state

import (
	"net"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/pgtest"
	"github.com/setpoint/setpoint/migrations"
)

func TestADatabaseThatHangsUpDuringLoginIsWaitedFor(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			// Having read the greeting, it closes with no reset.
			_, _ = conn.Read(make([]byte, 4096))
			_ = conn.Close()
		}
	}()
	if _, err := migrations.Up(t.Context(), "postgres://setpoint@"+listener.Addr().String()+"/store?sslmode=disable"); !notUpYet(err) {
		t.Errorf("the service would end with: %v", err)
	}
}

func TestADatabaseThatHangsUpBetweenStatementsIsWaitedFor(t *testing.T) {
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
