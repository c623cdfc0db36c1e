package rpc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setpoint/setpoint/internal/platform/endpoint"
	"github.com/setpoint/setpoint/internal/platform/loop"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := endpoint.Listen(t.Context(), "127.0.0.1:0", false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// The test holds the port, so an attempt to bind it would fail in other words.
func TestListenRefusesAnOpenAddressBeforeItBinds(t *testing.T) {
	port := strconv.Itoa(listen(t).Addr().(*net.TCPAddr).Port)
	for address, want := range map[string]string{
		":" + port: "--insecure", "0.0.0.0:" + port: "--insecure", "[::]:" + port: "--insecure", port: "HOST:PORT",
	} {
		listener, err := endpoint.Listen(t.Context(), address, false)
		if err == nil {
			_ = listener.Close()
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
}

func TestProcessThatIsNotReadyIsStillHealthy(t *testing.T) {
	listener := listen(t)
	served := make(chan error, 1)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		served <- endpoint.ServeHealth(ctx, listener, func(context.Context) error { return errors.New("no store") }, nil)
	}()
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		response, err := http.Get("http://" + listener.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s: got %s", path, response.Status)
		}
	}
	stop()
	if err := <-served; err != nil {
		t.Errorf("a requested stop returned %v", err)
	}
}

func TestRepeatLogsAnOutageOnceAndNeverSpins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		start := time.Now()
		steps := 0
		loop.Repeat(ctx, slog.New(slog.NewTextHandler(&out, nil)), "work", 0, func(context.Context) error {
			switch steps++; {
			case steps <= 5:
				return errors.New("away")
			case steps == 8:
				stop()
			}
			return nil
		})
		got := out.String()
		if strings.Count(got, "\n") != 2 || !strings.Contains(got, "cannot work") ||
			!strings.Contains(got, "can work again") {
			t.Errorf("the log is:\n%s", got)
		}
		if time.Since(start) == 0 {
			t.Error("failures were retried without a pause")
		}
	})
}
