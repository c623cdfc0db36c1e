package store

import (
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// encode encodes a message for use as a statement's parameter. If the message could not be decoded again, the whole
// batch fails.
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
