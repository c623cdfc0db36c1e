package nats_test

import (
	"context"
	"fmt"
	"testing"

	client "github.com/nats-io/nats.go"

	"github.com/setpoint/setpoint/libs/provider/providertest"
	"github.com/setpoint/setpoint/services/providers/nats"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	const token, stream = "the-provider's-own", `"stream": {"$from": "stream/orders", "path": "status.atProvider.name"}`
	n := startNode(t, fmt.Sprintf("authorization {token: %q}", token))
	js := n.client(client.Token(token))
	// messages stores three at a time. A stream's subject and name are made from the external name.
	messages := func(subject, stream, trims, fits string) *providertest.Data {
		return &providertest.Data{
			Trims: trims, Fits: fits,
			Store: func(ctx context.Context, name string) (err error) {
				for i := 0; i < 3 && err == nil; i++ {
					_, err = js.Publish(ctx, fmt.Sprintf(subject, name), []byte("payload"))
				}
				return err
			},
			Count: func(ctx context.Context, name string) (int, error) {
				s, err := js.Stream(ctx, fmt.Sprintf(stream, name))
				if err != nil {
					return 0, err
				}
				return int(s.CachedInfo().State.Msgs), nil
			},
		}
	}
	providertest.Test(t, must(nats.New()), providertest.Suite{
		Config: fmt.Sprintf(`{"url": %q, "token": %q}`, n.url(), token),
		Cases: []providertest.Case{
			{
				Kind: "Stream", Name: "orders",
				ForProvider: `{"maxAge": "60m", "maxMsgs": 0, "metadata": {"team": "shop"}}`,
				Changed:     `{"maxAge": "30s", "compression": "s2"}`,
				Data:        messages("%s", "%s", `{"maxMsgs": 2}`, `{"maxMsgs": 3}`),
			},
			{
				Kind: "Consumer", Name: "pull", ForProvider: `{` + stream + `, "ackWait": "60s"}`,
				Changed: `{` + stream + `, "maxDeliver": 3}`,
			},
			{
				Kind: "Consumer", Name: "push", ForProvider: `{` + stream + `, "deliverSubject": "first"}`,
				Changed: `{` + stream + `, "deliverSubject": "second"}`,
			},
			{
				Kind: "KeyValue", Name: "flags", ForProvider: `{"history": 5}`, Changed: `{"ttl": "1m"}`,
				Data: messages("$KV.%s.key", "KV_%s", `{}`, `{"history": 3}`),
			},
			{Kind: "ObjectStore", Name: "files", ForProvider: `{"maxBytes": 1000000}`, Changed: `{"description": "files"}`},
		},
	})
}
