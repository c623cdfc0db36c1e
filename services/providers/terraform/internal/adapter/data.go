package adapter

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

// observeData reads a data source.
func (c *call) observeData(ctx context.Context) (*providerv1.Observation, error) {
	answer, err := c.readData(ctx)
	if _, refused := errors.AsType[*plugin.DiagnosticError](err); refused {
		err = provider.Terminal(err)
	}
	if err != nil {
		return nil, err
	}
	c.collectSecrets(answer.Value)
	shown := c.shownFields(answer)
	details := c.connectionDetails(answer)
	for _, m := range c.typ.Members {
		// A result may be a secret argument in any encoding, since the plugin does not know that it is one.
		if len(c.secretPaths) > 0 && !c.desired.Declared[m.Name] {
			delete(shown, m.Field)
		}
		if text := c.text(answer, m.Name); shown[m.Field] == nil && text != "" {
			details[m.Field] = []byte(text)
		}
	}
	for _, m := range c.kind.Lifted {
		fromSecret := slices.Contains(c.resource.GetSecretPaths(), m.Field)
		if fromSecret {
			delete(shown, m.Field)
		} else if shown[m.Field] == nil && c.settings[m.Name] != "" {
			shown[m.Field] = c.settings[m.Name]
		}
	}
	seen := &providerv1.Observation{
		Target: c.session.target, Exists: true, AtProvider: jsondoc.Encode(shown), ConnectionDetails: details,
	}
	state, err := c.dataRecord(details)
	if !bytes.Equal(state, c.resource.GetPrivateState()) {
		seen.PrivateState = state
	}
	return seen, err
}

func (c *call) readData(ctx context.Context) (externalResource, error) {
	if err := c.validate(ctx, c.desired.Config); err != nil {
		return c.absent(), err
	}
	value, err := c.session.ReadData(ctx, c.typ, c.desired.Config)
	answer := externalResource{State: plugin.State{Value: cty.UnknownAsNull(value)}}
	if err == nil && !answer.exists() {
		err = fmt.Errorf("the data source %s returned neither an answer nor an error", c.typ.Name)
	}
	return answer, err
}

// dataRecord returns the private state of a data source. It has only a digest of the connection details, by which a
// drift check notices that a hidden result has changed.
func (c *call) dataRecord(details map[string][]byte) ([]byte, error) {
	encoded, err := json.Marshal(details)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(encoded)
	return json.Marshal(record{Format: recordFormat, Type: c.typ.Name, Private: digest[:]})
}
