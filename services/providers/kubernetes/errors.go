package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

// apiError is the Status with which an API server refuses a request.
type apiError struct {
	Kind    string `json:"kind"`
	Code    int    `json:"code"`
	Message string `json:"message"`
	Details struct {
		Name string `json:"name"`
	} `json:"details"`
}

func (e *apiError) Error() string { return e.Message }

// notFound reports whether the API server said that a named object does not exist. The 404 of a proxy or of an
// unknown path says nothing about the object.
func notFound(err error) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.Code == http.StatusNotFound && refusal.Details.Name != ""
}

// failure returns the classified error of an answer that is not a success.
func failure(response *http.Response, answer []byte) error {
	var refusal apiError
	var err error = &refusal
	if json.Unmarshal(answer, &refusal) != nil || refusal.Kind != "Status" || refusal.Message == "" {
		// The body is not quoted, since it may come from any server that the provider can reach.
		err = fmt.Errorf("%s answered with HTTP status %d", response.Request.URL.Host, response.StatusCode)
	}
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized:
		return provider.ConnectFailed(provider.Retry(
			fmt.Errorf("%w; the ProviderConfig's credentials are wrong or have expired", err)))
	case code == http.StatusUnprocessableEntity, code == http.StatusRequestEntityTooLarge:
		return provider.Terminal(err)
	case code < http.StatusInternalServerError:
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // Without it, the usual delay applies.
		return provider.RetryAfter(err, time.Duration(seconds)*time.Second)
	default:
		return provider.OutcomeUnknown(err)
	}
}
