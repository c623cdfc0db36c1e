package providers

import (
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errSkipped = errors.New("it ended the call without an answer for this resource")

// receive passes each result of a stream to deliver, at most once for each of count items, and then calls fail for
// the items that got none. Results with an invalid index are ignored.
func receive[Response any, Item interface{ GetIndex() int32 }](
	stream grpc.ServerStreamingClient[Response], results func(*Response) []Item,
	count int, deliver func(int, Item), fail func(int, error),
) {
	answered := make([]bool, count)
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			err = errSkipped
		}
		if err != nil {
			for i, done := range answered {
				if !done {
					fail(i, err)
				}
			}
			return
		}
		for _, result := range results(response) {
			if i := int(result.GetIndex()); 0 <= i && i < count && !answered[i] {
				answered[i] = true
				deliver(i, result)
			}
		}
	}
}

func unimplemented(err error) bool { return status.Code(err) == codes.Unimplemented }

// rejected reports whether a call failed before the provider looked at its items.
func rejected(err error) bool {
	code := status.Code(err)
	return code == codes.Unauthenticated || code == codes.PermissionDenied || code == codes.Unimplemented
}
