package httpserver

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/transport/guard"
	"github.com/setpoint/setpoint/services/state/internal/transport/plainjson"
)

const (
	jsonType   = "application/json"
	streamType = "application/x-ndjson"

	// A client has writeTimeout to read a response, and a second more for each slowestRate bytes.
	writeTimeout = 30 * time.Second
	slowestRate  = 256 << 10
	// lingerTime is how long the body of a refused request is discarded.
	lingerTime = 5 * time.Second
)

// exchange is one HTTP request with its response, and the guard.Exchange of its call.
type exchange struct {
	w          http.ResponseWriter
	r          *http.Request
	controller *http.ResponseController

	binding   binding
	variables map[string]string
	query     url.Values
	queryErr  error

	// unread says that the request has a body that has not been read to its end. reading is held while it is read.
	unread  bool
	reading sync.Mutex

	// response is written once the call has ended, so that a slow reader holds no part of an in-flight budget.
	response []byte
	// status, unless it is zero, replaces the HTTP status of the call's error.
	status int

	// writing guards w and the fields below, because a watch sends from other goroutines.
	writing             sync.Mutex
	streaming, finished bool
}

func newExchange(w http.ResponseWriter, r *http.Request) *exchange {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	return &exchange{w: w, r: r, controller: http.NewResponseController(w), unread: r.ContentLength != 0}
}

func (e *exchange) secret() string { return bearer.FromHeader(e.r.Header.Values("Authorization")) }

// Caller identifies the client by its host and its principal, because scripts open a connection for each request.
func (e *exchange) Caller(p identity.Principal) control.Caller {
	host, _, _ := net.SplitHostPort(e.r.RemoteAddr)
	return control.Caller{Principal: p, Retry: e.r.Header.Get(guard.RetryHeader) != "", Connection: host + " " + p.Name}
}

// refuse returns err, which is to be answered with a more exact status than its reason has.
func (e *exchange) refuse(status int, err error) error {
	e.status = status
	return err
}

// Send writes a line of a stream, or keeps any other response for finish.
func (e *exchange) Send(response proto.Message) error {
	if field := e.binding.unwrap; field != nil {
		response = response.ProtoReflect().Get(field).Message().Interface()
	}
	line, err := plainjson.Marshal(response)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	if !e.binding.rpc.IsStreamingServer() {
		e.response = line
		return nil
	}

	e.writing.Lock()
	defer e.writing.Unlock()
	if e.finished {
		return context.Canceled
	}
	if !e.streaming {
		e.streaming = true
		e.w.Header().Set("Content-Type", streamType)
		e.w.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx holds lines back.
	}
	if e.write(line) != nil {
		return context.Canceled // The client has gone, which is no failure of the server.
	}
	return e.controller.SetWriteDeadline(time.Time{})
}

func (e *exchange) write(text []byte) error {
	_ = e.controller.SetWriteDeadline(time.Now().Add(writeTimeout + time.Duration(len(text)/slowestRate)*time.Second))
	if _, err := e.w.Write(text); err != nil {
		return err
	}
	return e.controller.Flush()
}

// finish writes the response, or the error. In a stream that has begun, the error is the last line.
func (e *exchange) finish(err error) {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.finished = true
	header, status := e.w.Header(), http.StatusOK
	if err != nil {
		failure := newFailure(err)
		e.response, status = failure.encode(), cmp.Or(e.status, failure.status)
		failure.setHeaders(header)
	}
	if e.unread && e.r.ProtoMajor == 1 {
		// Without these, the server would wait for the rest of the body before it answers.
		header.Set("Connection", "close")
		_ = e.controller.EnableFullDuplex()
		defer e.linger()
	}
	if !e.streaming {
		header.Set("Content-Type", jsonType)
		header.Set("Content-Length", strconv.Itoa(len(e.response)))
		e.w.WriteHeader(status)
	}
	_ = e.write(e.response) // There is no one left to tell.
}

// linger discards the body for a while. Many clients send all of it before they read, and would otherwise see a reset
// connection instead of the reason for the refusal.
func (e *exchange) linger() {
	_ = e.controller.SetReadDeadline(time.Now().Add(lingerTime))
	_, _ = io.CopyN(io.Discard, e.r.Body, limits.MessageBytes)
}
