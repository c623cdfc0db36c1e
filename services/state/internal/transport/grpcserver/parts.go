package grpcserver

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Two bytes on the wire can be an empty resource, so the size of a request says
// little about the memory that decoding it takes.
const (
	partBytes = 160
	maxParts  = 1_000_000
)

// countParts returns how many messages and list or map entries decoding would make.
// It stops past maxParts, and where decoding would fail.
func countParts(encoded []byte, message protoreflect.MessageDescriptor) (parts int) {
	for len(encoded) > 0 && parts <= maxParts {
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
			parts += 1 + countParts(inner, field.Message())
		case field.IsList():
			parts++
		}
	}
	return parts
}
