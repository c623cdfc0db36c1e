package catalog

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

// packer compresses many schemas with one writer, because a writer is expensive to allocate.
type packer struct {
	buffer bytes.Buffer
	writer *flate.Writer
}

func (p *packer) pack(text string) []byte {
	p.buffer.Reset()
	if p.writer == nil {
		p.writer, _ = flate.NewWriter(&p.buffer, flate.DefaultCompression) // The level is valid.
	}
	p.writer.Reset(&p.buffer)
	_, _ = io.WriteString(p.writer, text) // Writing to a buffer cannot fail.
	_ = p.writer.Close()
	return bytes.Clone(p.buffer.Bytes())
}

func unpack(packed []byte) (string, error) {
	text, err := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
	return string(text), err
}

// Described returns the kind as clients see it, with its schemas.
func (k *Kind) Described() (kind *apiv1.Kind, err error) {
	kind = proto.CloneOf(k.Record.GetKind())
	if !k.Managed() {
		return kind, nil
	}
	if kind.SpecSchema, err = k.specSchema(); err == nil {
		kind.AtProviderSchema, err = unpack(k.Record.GetAtProviderSchema())
	}
	return kind, err
}

func (k *Kind) specSchema() (string, error) {
	if !k.Managed() {
		return k.Record.GetKind().GetSpecSchema(), nil
	}
	text, err := unpack(k.Record.GetForProviderSchema())
	if err == nil {
		text, err = managedSpecSchema(text, k.ReadOnly())
	}
	if err != nil {
		return "", fmt.Errorf("its forProvider schema: %w", err)
	}
	return text, nil
}

func managedSpecSchema(forProviderSchema string, readOnly bool) (string, error) {
	parsed, err := jsondoc.ParseDepth(forProviderSchema, schema.MaxDepth-2)
	if err != nil {
		return "", err
	}
	forProvider, ok := parsed.(map[string]any)
	if !ok {
		return "", errors.New("must be an object")
	}
	// With an $id of its own, the provider's schema remains the root for its $refs.
	forProvider["$id"] = "setpoint:///forProvider"
	spec, err := jsondoc.ParseObject(managedSchema)
	if err != nil {
		return "", err
	}
	properties, _ := spec["properties"].(map[string]any)
	properties["forProvider"] = forProvider
	if readOnly {
		for _, name := range WriteFields() {
			delete(properties, name)
		}
	}
	return jsondoc.Encode(spec), nil
}
