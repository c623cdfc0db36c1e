package localnats_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, cfg localnats.Config) *localnats.Server {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a NATS server")
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // The server must outlive it.
	s, err := localnats.Start(ctx, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

func connect(t *testing.T, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url, nats.NoReconnect())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	return js
}

func TestStreamsSurviveARestart(t *testing.T) {
	t.Parallel()
	cfg := localnats.Config{Dir: filepath.Join(t.TempDir(), "new folder")}
	first := start(t, cfg)
	js := connect(t, first.URL())
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders"}); err != nil {
		t.Fatal(err)
	}
	if _, err := js.Publish(t.Context(), "orders", []byte("kept")); err != nil {
		t.Fatal(err)
	}
	first.Stop()

	cfg.Port = first.Port()
	start(t, cfg)
	stream, err := connect(t, first.URL()).Stream(t.Context(), "orders")
	if err != nil {
		t.Fatal(err)
	}
	if msg, err := stream.GetMsg(t.Context(), 1); err != nil || string(msg.Data) != "kept" {
		t.Errorf("got %v, %v; want the message from before the restart", msg, err)
	}
}

func TestTokenIsRequiredAndURLCarriesIt(t *testing.T) {
	t.Parallel()
	s := start(t, localnats.Config{Dir: t.TempDir(), Token: "a/b:c@d,e f"})
	conn := connect(t, s.URL()).Conn()
	if _, err := nats.Connect(conn.ConnectedAddr()); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("connect without the token: got %v, want %v", err, nats.ErrAuthorization)
	}
}

func TestStartExplainsItsFailures(t *testing.T) {
	t.Parallel()
	busyDir := t.TempDir()
	busy := start(t, localnats.Config{Dir: busyDir})
	blocked := t.TempDir()
	if err := os.WriteFile(filepath.Join(blocked, "jetstream"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		name string
		cfg  localnats.Config
		is   error
		want string
	}{
		{"port in use", localnats.Config{Dir: t.TempDir(), Port: busy.Port()}, localnats.ErrPortInUse, "choose another port"},
		{"folder in use", localnats.Config{Dir: busyDir}, localnats.ErrDirInUse, "choose another folder"},
		{"unusable store", localnats.Config{Dir: blocked}, nil, "JetStream"},
		{"no folder", localnats.Config{}, nil, "no folder given"},
		{"impossible port", localnats.Config{Dir: t.TempDir(), Port: -1}, nil, "out of range"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := localnats.Start(t.Context(), tc.cfg)
			if err == nil || !strings.Contains(err.Error(), tc.want) || tc.is != nil && !errors.Is(err, tc.is) {
				t.Errorf("got %v, want an error with %q", err, tc.want)
			}
		})
	}
}

func TestCancelledStartFreesTheFolder(t *testing.T) {
	t.Parallel()
	cfg := localnats.Config{Dir: t.TempDir()}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := localnats.Start(ctx, cfg); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want %v", err, context.Canceled)
	}
	start(t, cfg)
}
