package bootstrap

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const postgresSecret, natsSecret = "playground-postgres", "playground-nats"

// Playground is a Postgres and a NATS for examples to act on.
type Playground struct {
	PostgresHost string
	PostgresPort int
	// Password is the password of the role that CreateLogin creates.
	Password           string
	NATSURL, NATSToken string
	// CA is the CA certificate of both servers, in PEM. If it is empty, neither uses TLS.
	CA string
}

// Playground creates the default ProviderConfigs for p and their Secrets, unless they exist.
func (r Registrar) Playground(ctx context.Context, p Playground) error {
	for _, resource := range p.resources() {
		_, err := r.Client.Get(ctx, &apiv1.GetRequest{Ref: manifest.Ref(resource)})
		if errors.Is(err, client.ErrNotFound) {
			_, err = r.apply(ctx, resource)
		}
		if err != nil {
			return fmt.Errorf("apply %s for the playground: %w", manifest.ShortName(resource), err)
		}
	}
	return nil
}

// resources returns the playground's resources in dependency order.
func (p Playground) resources() []*apiv1.Resource {
	postgres := object{
		"host": p.PostgresHost, "port": p.PostgresPort, "sslMode": "disable",
		"username": login, "password": object{"$from": "secret/" + postgresSecret, "key": "password"},
	}
	nats := object{"url": p.NATSURL, "token": object{"$from": "secret/" + natsSecret, "key": "token"}}
	if p.CA != "" {
		postgres["sslMode"] = "verify-full"
		postgres["sslRootCert"] = p.CA
		nats["tls"] = object{"ca": p.CA}
	}
	named := func(name string) *apiv1.Metadata {
		return &apiv1.Metadata{Name: name, Namespace: manifest.DefaultNamespace}
	}
	return []*apiv1.Resource{
		{
			ApiVersion: "v1", Kind: "Secret", Metadata: named(postgresSecret),
			StringData: map[string]string{"password": p.Password},
		},
		{ApiVersion: "postgres.setpoint.dev/v1", Kind: "ProviderConfig", Metadata: named("default"), Spec: spec(postgres)},
		{ApiVersion: "v1", Kind: "Secret", Metadata: named(natsSecret), StringData: map[string]string{"token": p.NATSToken}},
		{ApiVersion: "nats.setpoint.dev/v1", Kind: "ProviderConfig", Metadata: named("default"), Spec: spec(nats)},
	}
}

type object map[string]any

func spec(fields object) string {
	text, _ := json.Marshal(fields) // It holds only strings, numbers and objects.
	return string(text)
}
