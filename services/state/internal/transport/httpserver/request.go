package httpserver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
	"github.com/setpoint/setpoint/services/state/internal/transport/plainjson"
)

const (
	watchParameter = "watch"
	// Some editors start a UTF-8 file with byteOrderMark.
	byteOrderMark = "\uFEFF"
)

// bind chooses the binding of a route that serves the request. A bad query is reported only after authentication.
func (e *exchange) bind(route route, variables map[string]string) {
	e.binding, e.variables = route.binding, variables
	e.query, e.queryErr = url.ParseQuery(e.r.URL.RawQuery)
	values := e.query[watchParameter]
	if route.watch == nil || values == nil {
		return
	}
	delete(e.query, watchParameter)
	watch, err := strconv.ParseBool(strings.Join(values, ","))
	if err != nil {
		e.queryErr = errors.New("watch must be given once, as true or false")
	}
	if watch {
		e.binding = *route.watch
	}
}

// Receive fills the request from the body, the path and the query. It refuses whatever it has no use for, because an
// ignored parameter such as dryRun could do harm.
func (e *exchange) Receive(ctx context.Context, request proto.Message, reservation *inflight.Reservation) error {
	if err := e.readURL(request); err != nil {
		return err
	}
	body, err := e.readBody(ctx, reservation)
	if err != nil {
		return err
	}
	size := len(body) + len(e.r.RequestURI)
	if err := reservation.Cover(size, 0); err != nil {
		return err
	}
	switch {
	case e.binding.body == bodyIsPatch:
		return e.setPatch(request.(*apiv1.PatchRequest), body)
	case body == "":
		return nil
	case e.binding.body == noBody:
		return fault.New(fault.Invalid, "%s takes no body; give its options in the query", e.r.Method)
	}
	err = plainjson.Unmarshal(body, request, func(elements int) error { return reservation.Cover(size, elements) })
	if problems, ok := errors.AsType[plainjson.Problems](err); ok {
		return invalid(problems)
	}
	return err
}

func (e *exchange) readURL(request proto.Message) error {
	if e.queryErr != nil {
		return fault.New(fault.Invalid, "the query: %v", e.queryErr)
	}
	for name, value := range e.variables {
		// A script's unset variable must not turn into the default namespace, or into all of them.
		if value == "" || !utf8.ValidString(value) {
			return fault.New(fault.Invalid, "the %s in the path is empty, or is not UTF-8 text", name)
		}
		if path, bound := e.binding.variables[name]; bound {
			if err := setField(request.ProtoReflect(), path, value); err != nil {
				return err
			}
		}
	}
	var problems plainjson.Problems
	for _, name := range slices.Sorted(maps.Keys(e.query)) {
		if problem := e.setParameter(request, name); problem != "" {
			problems = append(problems, &plainjson.Problem{Path: name, Problem: problem})
		}
	}
	switch {
	case problems != nil:
		return invalid(problems)
	case e.binding.complete != nil:
		return e.binding.complete(request, e.variables)
	default:
		return nil
	}
}

// setParameter returns the problem with a query parameter, or "".
func (e *exchange) setParameter(request proto.Message, name string) string {
	path, known := e.binding.query[name]
	switch values := e.query[name]; {
	case e.binding.body == bodyIsRequest:
		return "this call takes no query parameters; give its options in the body"
	case !known:
		return "unknown query parameter" + plainjson.Hint(name, slices.Sorted(maps.Keys(e.binding.query)))
	case len(values) > 1:
		return "is given twice"
	case !utf8.ValidString(values[0]):
		return "is not UTF-8 text"
	case setField(request.ProtoReflect(), path, values[0]) != nil:
		return "must be " + plainjson.Expected(fieldAt(e.binding.rpc.Input(), path))
	default:
		return ""
	}
}

// setField sets the field at a path of JSON names. A list on the way stands for its only element.
func setField(m protoreflect.Message, path, value string) error {
	name, rest, _ := strings.Cut(path, ".")
	field := m.Descriptor().Fields().ByJSONName(name)
	if !field.IsList() {
		return runtime.PopulateFieldFromPath(m.Interface(), path, value)
	}
	list := m.Mutable(field).List()
	if list.Len() == 0 {
		list.AppendMutable()
	}
	return setField(list.Get(0).Message(), rest, value)
}

// readBody reads a body whose declared size is within the limit, in one of the limiter's reader slots.
func (e *exchange) readBody(ctx context.Context, reservation *inflight.Reservation) (string, error) {
	if !e.unread {
		return "", nil
	}
	if encoding := e.r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return "", e.refuse(http.StatusUnsupportedMediaType,
			fault.New(fault.Invalid, "the body has the encoding %s; send it uncompressed", encoding))
	}
	if err := reservation.CheckSize(e.r.ContentLength); err != nil {
		return "", e.refuse(http.StatusRequestEntityTooLarge, err)
	}
	var body bytes.Buffer
	err := reservation.Read(ctx, e.r.RemoteAddr, func() error {
		e.reading.Lock()
		defer e.reading.Unlock()
		body.Grow(int(max(0, e.r.ContentLength)) + bytes.MinRead)
		if _, err := body.ReadFrom(io.LimitReader(e.r.Body, reservation.MaxBytes()+1)); err != nil {
			return fault.New(fault.Invalid, "the body did not arrive whole: %v", err)
		}
		return nil
	})
	if err != nil {
		// End the read, if it is still running.
		_ = e.controller.SetReadDeadline(time.Unix(1, 0))
		e.reading.Lock()
		defer e.reading.Unlock()
		return "", err
	}
	if err := reservation.CheckSize(int64(body.Len())); err != nil {
		return "", e.refuse(http.StatusRequestEntityTooLarge, err)
	}
	e.unread = false
	return strings.TrimPrefix(body.String(), byteOrderMark), nil
}

func (e *exchange) setPatch(request *apiv1.PatchRequest, body string) error {
	switch mediaType, _, _ := mime.ParseMediaType(e.r.Header.Get("Content-Type")); mediaType {
	case jsonPatchType:
		request.Type = apiv1.PatchType_PATCH_TYPE_JSON
	case mergePatchType, jsonType, "", "application/x-www-form-urlencoded": // curl sends the last unless told otherwise.
		request.Type = apiv1.PatchType_PATCH_TYPE_MERGE
	default:
		return e.refuse(http.StatusUnsupportedMediaType,
			fault.New(fault.Invalid, "a patch must be %s or %s, not %s", mergePatchType, jsonPatchType, mediaType))
	}
	if !utf8.ValidString(body) {
		return fault.New(fault.Invalid, "the patch is not UTF-8 text; save or send it as UTF-8")
	}
	if request.GetType() == apiv1.PatchType_PATCH_TYPE_MERGE && strings.HasPrefix(strings.TrimSpace(body), "[") {
		return fault.New(fault.Invalid,
			"a merge patch must be an object, not a list; send a JSON patch with Content-Type: %s", jsonPatchType)
	}
	request.Patch = body
	return nil
}
