package grpcserver

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
)

// countElements returns how many messages and list or map entries decoding would allocate. It stops counting above
// inflight.MaxElements, and where decoding would fail.
func countElements(encoded []byte, message protoreflect.MessageDescriptor) (elements int) {
	for len(encoded) > 0 && elements <= inflight.MaxElements {
		number, wireType, tagBytes := protowire.ConsumeTag(encoded)
		if tagBytes < 0 {
			break
		}
		value := encoded[tagBytes:]
		valueBytes := protowire.ConsumeFieldValue(number, wireType, value)
		if valueBytes < 0 {
			break
		}
		encoded = value[valueBytes:]
		switch field := message.Fields().ByNumber(number); {
		case field == nil:
		case field.Message() != nil && wireType == protowire.BytesType:
			inner, _ := protowire.ConsumeBytes(value)
			elements += 1 + countElements(inner, field.Message())
		case field.IsList():
			elements++
		}
	}
	return elements
}
