package store

import (
	"errors"
	"fmt"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"
)

var errUnreadable = errors.New("a stored row cannot be read")

func unreadable(err error) error { return fmt.Errorf("%w: %w", errUnreadable, err) }

// encode returns a message as a statement's parameter. A message that could not be decoded again fails the batch.
func (f *flush) encode(m proto.Message) (encoded []byte) {
	var err error
	if r, isRecord := m.(*Record); isRecord {
		encoded, err = r.MarshalVT()
	} else {
		encoded, err = proto.Marshal(m)
	}
	if err != nil {
		f.err = unreadable(err)
	}
	return encoded
}

func decode(encoded []byte, into proto.Message) (err error) {
	if r, isRecord := into.(*Record); isRecord {
		r.Reset()
		err = r.UnmarshalVT(encoded)
	} else {
		err = proto.Unmarshal(encoded, into)
	}
	if err != nil {
		return unreadable(err)
	}
	return nil
}

// compress returns plain in Snappy's block format.
func compress(plain []byte) []byte { return s2.EncodeSnappy(nil, plain) }

func decompress(compressed []byte) ([]byte, error) {
	plain, err := s2.Decode(nil, compressed)
	if err != nil {
		return nil, unreadable(err)
	}
	return plain, nil
}
