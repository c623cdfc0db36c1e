package cli_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rogpeppe/go-internal/testscript"
)

const natsManifests = `apiVersion: v1
kind: Secret
metadata: {name: nats}
stringData: {token: %q}
---
apiVersion: nats.setpoint.dev/v1
kind: ProviderConfig
metadata: {name: default}
spec: {url: "nats://%s", token: {$from: secret/nats, key: token}}
`

// natsplayground points $NS at the dev's playground NATS.
func natsPlayground(ts *testscript.TestScript, _ bool, _ []string) {
	address, err := url.Parse(ts.Getenv("PLAYGROUND_NATS_URL"))
	ts.Check(err)
	text := fmt.Appendf(nil, natsManifests, address.User.Username(), address.Host)
	ts.Check(os.WriteFile(ts.MkAbs("nats-playground.yaml"), text, 0o600))
	ts.Check(ts.Exec("setpoint", "apply", "-n", ts.Getenv("NS"), "-f", "nats-playground.yaml"))
}

func withJetStream(ts *testscript.TestScript, use func(context.Context, jetstream.JetStream)) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := nats.Connect(ts.Getenv("PLAYGROUND_NATS_URL"), nats.Timeout(patience))
	ts.Check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	ts.Check(err)
	use(ctx, js)
}

// publish SUBJECT COUNT stores messages in a stream.
func publish(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	withJetStream(ts, func(ctx context.Context, js jetstream.JetStream) {
		for range count {
			_, err := js.Publish(ctx, args[0], []byte("message"))
			ts.Check(err)
		}
	})
}

// messages STREAM COUNT checks how many messages a stream holds.
func messages(ts *testscript.TestScript, _ bool, args []string) {
	withJetStream(ts, func(ctx context.Context, js jetstream.JetStream) {
		stream, err := js.Stream(ctx, args[0])
		ts.Check(err)
		if got := strconv.FormatUint(stream.CachedInfo().State.Msgs, 10); got != args[1] {
			ts.Fatalf("the stream %s holds %s messages, want %s", args[0], got, args[1])
		}
	})
}
