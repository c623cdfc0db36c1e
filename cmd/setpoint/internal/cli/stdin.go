package cli

import (
	"context"
	"io"
	"sync"
)

// interruptible returns a reader that fails when ctx ends, so that Ctrl-C stops a command that is waiting for
// input. r is not read until the first Read.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	return lazyReader(sync.OnceValue(func() io.Reader {
		out, in := io.Pipe()
		stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
		go func() {
			defer stop()
			_, err := io.Copy(in, r)
			in.CloseWithError(err)
		}()
		return out
	}))
}

type lazyReader func() io.Reader

func (open lazyReader) Read(p []byte) (int, error) { return open().Read(p) }
