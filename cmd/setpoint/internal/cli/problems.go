package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/internal/present/systemstatus"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// A wait checks the system status after a few seconds, and then at longer intervals.
const (
	firstProblemCheck    = 3 * time.Second
	problemCheckInterval = 15 * time.Second
	problemCheckTimeout  = 2 * time.Second
)

// errTimedOut is wrapped by the error of a command that has timed out.
var errTimedOut = errors.New("timed out")

// problems returns the problems of Setpoint itself that the server reports.
func (in *invocation) problems(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, problemCheckTimeout)
	defer cancel()
	response, err := in.client.GetStatus(ctx, &apiv1.GetStatusRequest{})
	if outage, ok := errors.AsType[*client.Error](err); ok && errors.Is(outage, client.ErrUnavailable) {
		return []string{outage.Message}
	} else if err != nil {
		return nil
	}
	return systemstatus.Problems(response)
}

// warnOfProblems passes each problem to warn, once, until stop is called.
func (in *invocation) warnOfProblems(ctx context.Context, warn func(line string)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var checks sync.WaitGroup
	checks.Go(func() {
		told := map[string]bool{}
		for pause := firstProblemCheck; loop.Sleep(ctx, pause); pause = problemCheckInterval {
			for _, problem := range in.problems(ctx) {
				if !told[problem] {
					told[problem] = true
					warn("warning: " + output.Clean(problem))
				}
			}
		}
	})
	return func() {
		cancel()
		checks.Wait()
	}
}

// withProblems adds the possible causes to a timeout error.
func (in *invocation) withProblems(ctx context.Context, err error) error {
	for _, problem := range in.problems(ctx) {
		err = fmt.Errorf("%w\n  a likely cause: %s", err, output.Clean(problem))
	}
	return err
}
