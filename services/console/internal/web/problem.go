package web

import (
	"context"
	"errors"
	"net/http"

	"github.com/setpoint/setpoint/libs/client"
)

// problem is an error page.
type problem struct {
	Status           int
	Headline, Detail string
	// Back is where to go from here, or "".
	Back string
}

func (p problem) Title() string { return p.Headline }

// problemOf maps an API error to an HTTP status and a message. No other code does that.
func problemOf(err error) problem {
	p := problem{Detail: err.Error()}
	switch {
	case errors.Is(err, client.ErrUnavailable), errors.Is(err, client.ErrOverloaded),
		errors.Is(err, context.DeadlineExceeded):
		p.Status = http.StatusServiceUnavailable
		p.Headline = "The state service does not answer"
	case errors.Is(err, client.ErrNotFound):
		p.Status = http.StatusNotFound
		p.Headline = "No such resource"
	case errors.Is(err, client.ErrPermissionDenied):
		p.Status = http.StatusForbidden
		p.Headline = "Your role does not allow this"
	case errors.Is(err, client.ErrInvalid):
		p.Status = http.StatusBadRequest
		p.Headline = "That cannot be done"
	case errors.Is(err, client.ErrProtected), errors.Is(err, client.ErrBeingDeleted), errors.Is(err, client.ErrInUse),
		errors.Is(err, client.ErrConflict), errors.Is(err, client.ErrNotParked):
		p.Status = http.StatusConflict
		p.Headline = "That was refused"
	default:
		p.Status = http.StatusBadGateway
		p.Headline = "Something went wrong"
	}
	return p
}

func (s *server) sendProblem(w http.ResponseWriter, p problem) {
	s.send(w, frame{Status: p.Status}, "problem", p)
}

func (s *server) refuseForgery(w http.ResponseWriter, _ *http.Request) {
	s.sendProblem(w, problem{
		Status: http.StatusForbidden, Headline: "Nothing was done", Back: "/",
		Detail: "The request did not come from a page of this session. Open the page again, and repeat it there.",
	})
}
