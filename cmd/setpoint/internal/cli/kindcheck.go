package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// kindCheckTimeout is short, because a file's errors can be reported without a server.
const kindCheckTimeout = 3 * time.Second

// kindChecker returns a function that asks the server whether a kind is valid, once for each kind. If the server
// does not answer, the function reports no problem.
func (in *invocation) kindChecker() func(apiVersion, kind string) (field, problem string) {
	type kindName struct{ apiVersion, kind string }
	answers := map[kindName]client.Violation{}
	unreachable := false
	return func(apiVersion, kind string) (field, problem string) {
		name := kindName{apiVersion, kind}
		if _, asked := answers[name]; !asked && !unreachable {
			var answered bool
			answers[name], answered = in.askAboutKind(apiVersion, kind)
			unreachable = !answered
		}
		return answers[name].Field, answers[name].Description
	}
}

// askAboutKind sends a dry run of a resource without a name. The server always refuses it, and checks the kind first.
func (in *invocation) askAboutKind(apiVersion, kind string) (v client.Violation, answered bool) {
	if in.client == nil && in.connect() != nil {
		return v, false
	}
	ctx := context.Background()
	if in.command != nil {
		ctx = in.command.Context()
	}
	ctx, cancel := context.WithTimeout(ctx, kindCheckTimeout)
	defer cancel()
	nameless := &apiv1.Resource{ApiVersion: apiVersion, Kind: kind}
	_, err := in.client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{nameless}, ValidateOnly: true})
	refusal, refused := errors.AsType[*client.Error](err)
	if !refused || len(refusal.Violations) == 0 {
		return v, false
	}
	v = refusal.Violations[0]
	v.Field = strings.TrimPrefix(v.Field, "resources[0].")
	if v.Field != "kind" && v.Field != "apiVersion" {
		return client.Violation{}, true
	}
	return v, true
}
