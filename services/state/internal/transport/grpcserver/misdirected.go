package grpcserver

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// explainToHTTP tells a client that speaks plain HTTP/1, such as curl, that it has the wrong port. As credentials, it
// sees each connection before gRPC writes to it, and it leaves the connection as it is. TLS is the listener's job.
type explainToHTTP struct {
	credentials.TransportCredentials
	answer string
}

// newExplainToHTTP takes the address of the HTTP API, which is nil if there is none.
func newExplainToHTTP(httpAddress net.Addr) explainToHTTP {
	where := "To serve the HTTP API, start the state service with --http-listen."
	if tcp, ok := httpAddress.(*net.TCPAddr); ok {
		where = fmt.Sprintf("This server's HTTP API is on port %d.", tcp.Port)
	}
	return explainToHTTP{insecure.NewCredentials(), "This port serves Setpoint's gRPC API. " + where + "\n"}
}

func (e explainToHTTP) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if !slices.Contains([]string{"GET ", "HEAD", "POST", "PUT ", "PATC", "DELE"}, peek(conn, 4)) {
		return e.TransportCredentials.ServerHandshake(conn)
	}
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	response := http.Response{
		ProtoMajor: 1, ProtoMinor: 1, StatusCode: http.StatusMisdirectedRequest, Close: true,
		Header:        http.Header{"Content-Type": {"text/plain"}},
		ContentLength: int64(len(e.answer)), Body: io.NopCloser(strings.NewReader(e.answer)),
	}
	_ = response.Write(conn)
	// Closing with input unread would reset the connection, and the answer with it.
	_, _ = io.Copy(io.Discard, conn)
	return nil, nil, io.EOF
}

// peek returns up to n of the first bytes of a socket without consuming them, and "" for any other connection.
func peek(conn net.Conn, n int) string {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return ""
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return ""
	}
	first, received := make([]byte, n), 0
	_ = raw.Read(func(fd uintptr) bool { // gRPC's own read reports a broken connection.
		received, _, err = syscall.Recvfrom(int(fd), first, syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
	return string(first[:max(0, received)])
}
