package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// These are the interfaces.
const (
	viaCLI     = "cli"
	viaGo      = "go"
	viaConsole = "console"
)

// action is what a step times. It returns text for the step's check.
type action struct {
	via string
	// readOnly says that no later step depends on it.
	readOnly bool
	do       func(context.Context, *trial) (string, error)
}

// cli runs a command that changes something, with -f if the step has input.
func cli(arguments string) action {
	return action{via: viaCLI, do: func(ctx context.Context, t *trial) (string, error) {
		args := strings.Fields(t.expand(arguments + " -n @ns"))
		if t.file != "" {
			args = append(args, "-f", t.file)
		}
		var stdout, stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, t.Binary, args...)
		cmd.Env = append(stack.Environ(), t.Env...)
		cmd.Stdout = &stdout
		cmd.Stderr = &stderr
		if err := cmd.Start(); err != nil {
			return "", err
		}
		ended := make(chan error)
		go func() { ended <- cmd.Wait() }()
		// The peak that the kernel reports at the end would include this process's, from before the exec.
		for ticks := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-ticks:
				t.commandPeak = max(t.commandPeak, part{pids: []int{cmd.Process.Pid}}.peak())
			case err := <-ended:
				if err != nil {
					return "", fmt.Errorf("%w: %s", err, tail(stderr.Bytes()))
				}
				return stdout.String(), nil
			}
		}
	}}
}

// show runs a command that only reads.
func show(arguments string) action {
	a := cli(arguments)
	a.readOnly = true
	return a
}

var csrfField = regexp.MustCompile(`name="csrf" value="([^"]+)"`)

func (s *site) browse(ctx context.Context, method, path string, form url.Values) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.consoleURL+path, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := s.browser.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	if found := csrfField.FindSubmatch(body); found != nil {
		s.csrfToken = string(found[1])
	}
	return string(body), err
}

// page loads a page of the console.
func page(path string) action {
	return action{viaConsole, true, func(ctx context.Context, t *trial) (string, error) {
		return t.browse(ctx, http.MethodGet, t.expand(path), nil)
	}}
}

// press submits a form of the console, and loads the page that follows.
func press(path string) action {
	return action{viaConsole, false, func(ctx context.Context, t *trial) (string, error) {
		return t.browse(ctx, http.MethodPost, t.expand(path), url.Values{"csrf": {t.csrfToken}})
	}}
}

// The actions of the Go client print one word for each item of the response.

func (t *trial) ref(kind, name string) *apiv1.ResourceRef {
	return &apiv1.ResourceRef{Kind: t.expand(kind), Namespace: t.namespace, Name: t.expand(name)}
}

func items[T any](all []T) string { return strings.Repeat("item\n", len(all)) }

func outcomes(results []*apiv1.Result) string {
	var text strings.Builder
	for _, result := range results {
		fmt.Fprintln(&text, result.GetOutcome())
	}
	return text.String()
}

func goApply() action { return goApplyTo(nil) }

func goPrune(set string) action {
	return goApplyTo(func(t *trial) *apiv1.ApplySet {
		return &apiv1.ApplySet{Name: set, Namespace: t.namespace, Prune: true, MaxDeletes: new(int32(t.size))}
	})
}

// goApplyTo applies the step's input, and waits for it and for all that it affects.
func goApplyTo(set func(*trial) *apiv1.ApplySet) action {
	return action{viaGo, false, func(ctx context.Context, t *trial) (string, error) {
		request := &apiv1.ApplyRequest{Resources: t.resources}
		if set != nil {
			request.Set = set(t)
		}
		response, err := t.Client.Apply(ctx, request)
		if err != nil {
			return "", err
		}
		var applied, pruned []*apiv1.Resource
		for _, result := range response.GetResults() {
			if result.GetOutcome() == apiv1.Outcome_OUTCOME_PRUNED {
				pruned = append(pruned, result.GetResource())
			} else {
				applied = append(applied, result.GetResource())
			}
		}
		if err := t.Client.Wait(ctx, pruned, client.UntilDeleted()); err != nil {
			return "", err
		}
		if err := t.Client.Wait(ctx, applied, client.UntilCondition("Ready", "True")); err != nil {
			return "", err
		}
		err = t.Client.WaitForDependants(ctx, applied, func(*apiv1.ListDependantsResponse) error { return nil })
		return outcomes(response.GetResults()), err
	}}
}

func goPlan() action {
	return action{viaGo, true, func(ctx context.Context, t *trial) (string, error) {
		response, err := t.Client.Plan(ctx, &apiv1.PlanRequest{Apply: &apiv1.ApplyRequest{Resources: t.resources}})
		var text strings.Builder
		for _, s := range response.GetSteps() {
			fmt.Fprintln(&text, s.GetAction())
		}
		return text.String(), err
	}}
}

// withAll lists the resources of a kind, and passes references to them to use.
func withAll(kind string, use func(context.Context, *trial, []*apiv1.ResourceRef) (string, error)) action {
	return action{viaGo, false, func(ctx context.Context, t *trial) (string, error) {
		var refs []*apiv1.ResourceRef
		for listed, err := range t.Client.Pages(ctx, &apiv1.Selector{Kind: t.expand(kind), Namespace: t.namespace}) {
			if err != nil {
				return "", err
			}
			for _, r := range listed.GetResources() {
				refs = append(refs, client.RefOf(r))
			}
		}
		return use(ctx, t, refs)
	}}
}

func goList(kind string) action {
	a := withAll(kind, func(_ context.Context, _ *trial, refs []*apiv1.ResourceRef) (string, error) {
		return items(refs), nil
	})
	a.readOnly = true
	return a
}

func goPause(kind string) action {
	return withAll(kind, func(ctx context.Context, t *trial, refs []*apiv1.ResourceRef) (string, error) {
		response, err := t.Client.Pause(ctx, &apiv1.PauseRequest{Resources: refs})
		return outcomes(response.GetResults()), err
	})
}

func goResume(kind string) action {
	return withAll(kind, func(ctx context.Context, t *trial, refs []*apiv1.ResourceRef) (string, error) {
		response, err := t.Client.Resume(ctx, &apiv1.ResumeRequest{Resources: refs})
		return outcomes(response.GetResults()), err
	})
}

func goDelete(kind string) action {
	return withAll(kind, func(ctx context.Context, t *trial, refs []*apiv1.ResourceRef) (string, error) {
		request := &apiv1.DeleteRequest{}
		for _, ref := range refs {
			request.Resources = append(request.Resources, &apiv1.Deletion{Ref: ref})
		}
		response, err := t.Client.Delete(ctx, request)
		if err != nil {
			return "", err
		}
		var deleting []*apiv1.Resource
		for _, result := range response.GetResults() {
			deleting = append(deleting, result.GetResource())
		}
		return items(deleting), t.Client.Wait(ctx, deleting, client.UntilDeleted())
	})
}

func goRelations(kind, name string) action {
	return action{viaGo, true, func(ctx context.Context, t *trial) (string, error) {
		related, err := t.Client.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: t.ref(kind, name)})
		return items(related.GetUses()) + items(related.GetUsedBy()) + items(related.GetOwned()), err
	}}
}

func goDiscover(kind string) action {
	return action{viaGo, true, func(ctx context.Context, t *trial) (string, error) {
		response, err := t.Client.Discover(ctx, &apiv1.DiscoverRequest{Kind: kind, Namespace: t.namespace})
		return items(response.GetResources()), err
	}}
}

func goHistory(kind, name string) action {
	return action{viaGo, true, func(ctx context.Context, t *trial) (string, error) {
		response, err := t.Client.ListHistory(ctx, &apiv1.ListHistoryRequest{Ref: t.ref(kind, name)})
		return items(response.GetGenerations()), err
	}}
}

func goAudit(kind string) action {
	return action{viaGo, true, func(ctx context.Context, t *trial) (text string, err error) {
		request := &apiv1.ListAuditRequest{Ref: t.ref(kind, ""), PageSize: limits.PageSize}
		for more := true; more; {
			response, err := t.Client.ListAudit(ctx, request)
			if err != nil {
				return "", err
			}
			text += items(response.GetEntries())
			request.Cursor = response.GetCursor()
			more = response.GetMore()
		}
		return text, nil
	}}
}

// goApplyInTurn applies each manifest of the input in a request of its own.
func goApplyInTurn() action {
	return action{viaGo, false, func(ctx context.Context, t *trial) (string, error) {
		for _, r := range t.resources {
			if _, err := t.Client.Apply(ctx, &apiv1.ApplyRequest{Resources: []*apiv1.Resource{r}}); err != nil {
				return "", err
			}
		}
		return items(t.resources), t.Client.Wait(ctx, t.resources, client.UntilCondition("Ready", "True"))
	}}
}

// settled makes an action last until all resources of a kind are Synced, so that its aftermath is not charged to the
// next step.
func (a action) settled(kind string) action {
	do := a.do
	a.do = func(ctx context.Context, t *trial) (string, error) {
		text, err := do(ctx, t)
		if err != nil {
			return "", err
		}
		for listed, err := range t.Client.Pages(ctx, &apiv1.Selector{Kind: t.expand(kind), Namespace: t.namespace}) {
			if err != nil {
				return "", err
			}
			t.resources = append(t.resources, listed.GetResources()...)
		}
		return text, t.Client.Wait(ctx, t.resources, client.UntilCondition("Synced", "True"))
	}
	return a
}
