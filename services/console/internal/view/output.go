package view

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	outputLines = 50
	outputBytes = 16 << 10
	// outputTimeout keeps an unresponsive node from delaying the rest of the page.
	outputTimeout = 2 * time.Second
)

// terminalCodes set colours and move the cursor.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]`)

// Output is the end of a container's log.
type Output struct {
	Container, Text string
	// Problem says why it cannot be shown.
	Problem string
}

// output returns nothing for a resource that is not a Pod.
func (s Source) output(ctx context.Context, r *apiv1.Resource) (all []Output) {
	if r.GetApiVersion() != pod.APIVersion || r.GetKind() != pod.Kind {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, outputTimeout)
	defer cancel()
	spec, _ := pod.ParseSpec(r.GetSpec()) // The server has checked it.
	for _, container := range spec.Containers {
		request := &apiv1.ReadLogRequest{Ref: client.RefOf(r), Container: container.Name, TailLines: new(int32(outputLines))}
		log, err := s.API.ReadLog(ctx, request)
		o := Output{Container: container.Name, Text: readable(log.GetText())}
		switch {
		case errors.Is(err, client.ErrPermissionDenied):
			o.Problem = "Your token cannot read logs, which may show Secrets."
		case err != nil && ctx.Err() != nil:
			o.Problem = "Its node does not answer."
		case err != nil:
			o.Problem = err.Error()
		}
		all = append(all, o)
	}
	return all
}

func readable(log []byte) string {
	text := string(log)
	if len(text) > outputBytes {
		text = "…" + text[len(text)-outputBytes:]
	}
	return strings.TrimRight(terminalCodes.ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), ""), "\r\n")
}
