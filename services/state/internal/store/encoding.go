package store

import (
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// encode returns a message as a statement's parameter. A message that could not be decoded again fails the batch.
func (f *flush) encode(m proto.Message) (encoded []byte) {
	var err error
	if r, isRecord := m.(*Record); isRecord {
		encoded, err = r.MarshalVT()
	} else {
		encoded, err = proto.Marshal(m)
	}
	if err != nil {
		f.err = pg.Unreadable(err)
	}
	return encoded
}
