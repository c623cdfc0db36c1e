package inflight

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

// recorded is a stream whose caller has sent all that it will.
type recorded struct{ rest *bytes.Reader }

func (r recorded) ReadMessageHeader(header []byte) error {
	_, err := io.ReadFull(r.rest, header)
	return err
}

func (r recorded) Read(n int) (mem.BufferSlice, error) {
	data := make([]byte, n)
	return mem.BufferSlice{mem.SliceBuffer(data)}, r.ReadMessageHeader(data)
}

func (recorded) RecvCompress() string { return gzip.Name }

func framed(flag byte, body []byte) recorded {
	return recorded{bytes.NewReader(slices.Concat(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(body))), body))}
}

func TestAFullRoomRefusesBeforeReadingAndTurnsAwayNoOtherSort(t *testing.T) {
	g := New()
	enter := func(request proto.Message, bytes int) (*Pass, error) {
		_, p := g.Enter(t.Context())
		return p, p.hold(request, bytes)
	}
	alone, err := enter(&apiv1.ApplyRequest{}, 2*largeRoom)
	if err != nil {
		t.Fatalf("a request larger than its empty room: %v", err)
	}
	stream := framed(0, make([]byte, smallRequest+1))
	_, p := g.Enter(t.Context())
	if err := p.receive(stream, &apiv1.ApplyRequest{}); !fault.Is(err, fault.Overloaded) || stream.rest.Len() != smallRequest+1 {
		t.Errorf("got %v with %d bytes unread, want a refusal after the header", err, stream.rest.Len())
	}
	for _, sort := range []struct {
		request proto.Message
		fit     int
	}{{&apiv1.PatchRequest{}, 3072}, {&apiv1.ListRequest{}, 2048}, {&apiv1.WatchRequest{}, 4096}, {&apiv1.FreezeRequest{}, 512}} {
		for i := range sort.fit + 1 {
			if _, err := enter(sort.request, 0); (err == nil) != (i < sort.fit) {
				t.Fatalf("%T number %d: got %v, and %d should fit", sort.request, i+1, err, sort.fit)
			}
		}
	}
	alone.Leave()
	if _, err := enter(&apiv1.ApplyRequest{}, largeRoom/2); err != nil {
		t.Errorf("after the room was left: %v", err)
	}
}

func FuzzReceiveAgreesWithProtobufAndGivesItsRoomBack(f *testing.F) {
	apply, err := proto.Marshal(&apiv1.ApplyRequest{RequestId: "id", Resources: []*apiv1.Resource{
		{Spec: strings.Repeat("x", 200), Metadata: &apiv1.Metadata{Labels: map[string]string{"a": "b"}, Finalizers: []string{"f"}}}, {},
	}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(byte(0), apply)
	f.Add(byte(0), apply[:len(apply)/2])
	f.Add(byte(1), apply)
	f.Fuzz(func(t *testing.T, flag byte, body []byte) {
		g := New()
		_, p := g.Enter(t.Context())
		var got, want apiv1.ApplyRequest
		err := p.receive(framed(flag, body), &got)
		if flag == 0 && ((proto.Unmarshal(body, &want) == nil) != (err == nil) || err == nil && !proto.Equal(&got, &want)) {
			t.Errorf("got %v, %v; want %v", &got, err, &want)
		}
		if err == nil && p.bytes < len(got.GetResources())*partBytes {
			t.Errorf("%d resources hold %d bytes", len(got.GetResources()), p.bytes)
		}
		if p.Leave(); g.large.used+g.writes.used != 0 {
			t.Error("room is still taken")
		}
	})
}
