package httpserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/transport/plainjson"
)

// failure is the JSON of an error. It says what the gRPC status of the same error does.
type failure struct {
	Code       string      `json:"code"`
	Reason     string      `json:"reason"`
	Message    string      `json:"message"`
	Violations []violation `json:"violations"`
	Retryable  bool        `json:"retryable"`

	status int
}

type violation struct {
	Field       string `json:"field"`
	Reason      string `json:"reason"`
	Description string `json:"description"`
}

func newFailure(err error) failure {
	s := status.Convert(err)
	f := failure{
		Code: code.Code(s.Code()).String(), Message: s.Message(), Violations: []violation{},
		Retryable: s.Code() == codes.Unavailable || s.Code() == codes.ResourceExhausted,
	}
	f.Reason = f.Code // A cancelled call has no reason of its own.
	for _, detail := range s.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			f.Reason = detail.GetReason()
		case *errdetails.BadRequest:
			for _, v := range detail.GetFieldViolations() {
				f.Violations = append(f.Violations, violation{v.GetField(), v.GetReason(), v.GetDescription()})
			}
		}
	}
	// The usual mapping gives 400 for the first three, although their requests are well formed.
	switch {
	case "ERROR_REASON_"+f.Reason == fault.ProviderFailed.String():
		f.status = http.StatusFailedDependency
	case s.Code() == codes.FailedPrecondition:
		f.status = http.StatusConflict
	case s.Code() == codes.OutOfRange:
		f.status = http.StatusGone
	default:
		f.status = runtime.HTTPStatusFromCode(s.Code())
	}
	return f
}

func (f failure) encode() []byte {
	text, _ := json.Marshal(map[string]failure{"error": f}) // Strings and booleans always encode.
	return append(text, '\n')
}

func (f failure) setHeaders(header http.Header) {
	if f.Retryable {
		header.Set("Retry-After", "1")
	}
	if f.status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", "Bearer")
	}
}

// invalid returns an error with a violation for each problem that has a place.
func invalid(problems plainjson.Problems) error {
	var all fault.List
	placed := &errdetails.BadRequest{}
	for _, p := range problems {
		if all.Full() {
			break
		}
		all.Add(fault.NotInRequest, "", fault.Field(p.Path, p.Problem))
		if p.Path != "" {
			placed.FieldViolations = append(placed.FieldViolations, &errdetails.BadRequest_FieldViolation{
				Field: strings.ToValidUTF8(fmt.Sprintf("%.600s", p.Path), ""), Reason: "INVALID", Description: p.Problem,
			})
		}
	}
	detailed, err := status.Convert(all.Err()).WithDetails(placed)
	if err != nil {
		return all.Err()
	}
	return detailed.Err()
}
