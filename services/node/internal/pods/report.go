package pods

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

// maxEvents is the most that one UpdateStatus accepts. While the server is unreachable, the latest are kept.
const maxEvents = 20

// outbox holds what a pass produces for the status reporter and for log readers.
type outbox struct {
	mu sync.Mutex
	// status was computed from the version of the Pod in basis, which is nil when there is nothing to report.
	status pod.Status
	basis  *apiv1.Resource
	events []*apiv1.Event
	warned map[string]int
	logs   map[string]logSource
}

func (o *outbox) addEvent(warning bool, reason, format string, args ...any) {
	// The server would reject a longer message, and the status with it.
	message := strings.ToValidUTF8(fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...)), "")
	event := &apiv1.Event{Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: reason, Message: message}
	if warning {
		event.Type = apiv1.EventType_EVENT_TYPE_WARNING
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.events = append(o.events[max(len(o.events)-maxEvents+1, 0):], event)
}

// addWarningOnce adds a warning once for each task, however many passes see its cause.
func (o *outbox) addWarningOnce(id task.ID, reason, format string, args ...any) {
	if o.warned == nil {
		o.warned = map[string]int{}
	}
	if o.warned[id.Container] != id.Run {
		o.warned[id.Container] = id.Run
		o.addEvent(true, reason, format, args...)
	}
}

func (o *outbox) dropStatus() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.basis = nil
}

func (p *pass) publish(failure error) {
	now := p.status(failure)
	if p.reported.Finished() {
		now = p.reported
	}
	logs := map[string]logSource{}
	for name, c := range p.Containers {
		ended := now.Finished() && !c.Active || c.done(p.spec.RestartPolicy)
		logs[name] = logSource{id: p.taskID(name), inEngine: c.Image && c.Active, ended: ended}
	}
	p.outbox.mu.Lock()
	p.outbox.status = now
	p.outbox.basis = p.resource
	p.outbox.logs = logs
	p.outbox.mu.Unlock()
	p.reports.Add(p.uid)
}

// report writes a status only if the Pod still has the version that the status was computed from. Any other
// version triggers another pass.
func (s *Supervisor) report(ctx context.Context, uid string) error {
	t := s.findLocalPod(uid)
	if t == nil {
		return nil
	}
	o := &t.outbox
	o.mu.Lock()
	now := o.status
	basis := o.basis
	events := slices.Clone(o.events)
	o.mu.Unlock()
	if basis == nil || len(events) == 0 && isStored(now, basis) && (!now.Finished() || !isDeleting(basis)) {
		return nil
	}
	response, err := s.Client.UpdateStatus(ctx, &apiv1.UpdateStatusRequest{
		Ref: client.RefOf(basis), ResourceVersion: basis.GetMetadata().GetResourceVersion(),
		Status: encode(now), Events: events,
	})
	switch {
	case errors.Is(err, client.ErrConflict), errors.Is(err, client.ErrNotFound):
		return nil
	case err != nil:
		return err
	}
	o.mu.Lock()
	o.events = slices.DeleteFunc(o.events, func(e *apiv1.Event) bool { return slices.Contains(events, e) })
	o.mu.Unlock()
	// The server overrides Ready while the node's lease has expired, and sends no notice when that ends, so
	// try again later.
	if result := response.GetResult(); !isDeleting(basis) && !isStored(now, result.GetResource()) {
		s.reports.AddAfter(uid, pollInterval)
	}
	return nil
}

func isStored(s pod.Status, r *apiv1.Resource) bool {
	return encode(pod.ParseStatus(r.GetStatus())) == encode(s)
}

// encode returns a status as JSON, without the conditions' times, which the server sets.
func encode(s pod.Status) string {
	type condition struct {
		status.Condition
		LastTransitionTime struct{} `json:"lastTransitionTime,omitzero"`
	}
	sent := struct {
		pod.Status
		Conditions []condition `json:"conditions,omitempty"`
	}{Status: s}
	for _, c := range s.Conditions {
		sent.Conditions = append(sent.Conditions, condition{Condition: c})
	}
	text, _ := json.Marshal(sent) // These types always encode.
	return string(text)
}
