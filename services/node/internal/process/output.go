package process

import (
	"os"
	"syscall"
	"time"

	"github.com/setpoint/setpoint/services/node/internal/podlog"
)

// output copies what a process writes to its log. If the disk is full, the output is dropped, so that the
// process never blocks.
type output struct {
	pipe   *os.File
	log    podlog.Writer
	buffer [32 << 10]byte
	copied chan struct{}
}

// newOutput starts copying, and also returns the pipe's write end for the process.
func newOutput(dir string) (*output, *os.File, error) {
	pipe, end, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	o := &output{pipe: pipe, log: podlog.Writer{Dir: dir}, copied: make(chan struct{})}
	go func() {
		defer close(o.copied)
		for {
			n, err := pipe.Read(o.buffer[:])
			_, _ = o.log.Write(o.buffer[:n])
			if err != nil {
				return
			}
		}
	}()
	return o, end, nil
}

// finish copies what is left in the pipe. It does not wait for EOF, since a daemon that has left the session
// could keep the pipe open for ever.
func (o *output) finish() {
	const largestPipe = 1 << 20
	defer o.log.Close()
	_ = o.pipe.SetReadDeadline(time.Now())
	<-o.copied
	raw, err := o.pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for range largestPipe / len(o.buffer) {
			n, _ := syscall.Read(int(fd), o.buffer[:])
			if n <= 0 {
				return
			}
			_, _ = o.log.Write(o.buffer[:n])
		}
	})
}
