package notifier

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/notifier/internal/digest"
	"github.com/setpoint/setpoint/services/notifier/internal/format"
	"github.com/setpoint/setpoint/services/notifier/internal/webhook"
)

const (
	firstRetry, longestRetry = time.Second, 30 * time.Second
	// longestRetryAfter is the longest pause that a receiver can ask for.
	longestRetryAfter = 5 * time.Minute
)

// delivery is what a sender knows about its webhook. None of it is saved.
type delivery struct {
	version string
	// webhook is nil if its values are missing or refused.
	webhook *webhook.Webhook
	// problem is nil unless that is so, or the latest attempt has failed.
	problem *webhook.Problem
	backoff time.Duration
	retryAt time.Time
	// unreported says that a message has been delivered since the last report.
	unreported bool
	reported   *workerv1.ReportDeliveryRequest
}

// deliver sends the outbox in order, until an attempt fails, and then brings the Notifier's status up to date.
func (s *sender) deliver(ctx context.Context) error {
	if err := s.openWebhook(ctx); err != nil {
		return err
	}
	c, d := s.checkpoint, &s.delivery
	for len(c.Outbox) > 0 && d.webhook != nil && !time.Now().Before(d.retryAt) {
		problem := s.post(ctx, c.Outbox[0])
		if problem != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if d.problem = problem; problem != nil {
			s.deliveries.WithLabelValues(failed).Inc()
			d.backoff = min(max(2*d.backoff, firstRetry), longestRetry)
			d.retryAt = time.Now().Add(max(d.backoff, min(problem.RetryAfter, longestRetryAfter)))
			break
		}
		s.deliveries.WithLabelValues(delivered).Inc()
		s.undeliveredFor.Store(0)
		d.backoff, d.unreported = 0, true
		c.Outbox, s.mustSave = c.Outbox[1:], true
		if err := s.saveDelivered(ctx); err != nil {
			return err
		}
	}
	return s.report(ctx)
}

// saveDelivered saves even while the service is stopping, so that the next sender does not repeat the message.
func (s *sender) saveDelivered(ctx context.Context) error {
	saving, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopTimeout, cancel) })()
	return s.save(saving)
}

// openWebhook reads the webhook's values whenever they may have changed. The next attempt is then due at once.
func (s *sender) openWebhook(ctx context.Context) error {
	if s.delivery.version == s.settings.GetWebhookVersion() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	values, err := s.state.ReadWebhook(ctx, &workerv1.ReadWebhookRequest{Lease: s.lease})
	if err != nil {
		return err
	}
	d := delivery{version: s.settings.GetWebhookVersion(), unreported: s.delivery.unreported}
	if values.GetMissing() != "" {
		d.problem = &webhook.Problem{Reason: status.DependencyNotFound, Message: values.GetMissing()}
	} else {
		d.webhook, d.problem = s.webhooks.Open(string(values.GetUrl()), values.GetSigningKey())
	}
	s.delivery = d
	return nil
}

func (s *sender) post(ctx context.Context, m digest.Message) *webhook.Problem {
	source := format.Source{
		Namespace: s.settings.GetNamespace(), Name: s.settings.GetName(), Format: s.settings.GetFormat(),
		ConsoleURL: s.ConsoleURL, Secrets: s.delivery.webhook.Secrets(),
	}
	body, contentType, err := source.Body(m)
	if err != nil {
		return &webhook.Problem{Reason: webhook.DeliveryFailed, Message: err.Error()}
	}
	return s.delivery.webhook.Post(ctx, m.ID, contentType, body)
}

// report sends the Notifier's status if it has changed.
func (s *sender) report(ctx context.Context) error {
	d := &s.delivery
	request := &workerv1.ReportDeliveryRequest{
		Lease: s.lease, Generation: s.settings.GetGeneration(), Delivered: d.unreported,
	}
	if d.problem != nil {
		request.Reason, request.Message = d.problem.Reason, d.problem.Message
	} else if s.checkpoint.Digest.Overflowed {
		request.Reason = "TooManyProblems"
		request.Message = fmt.Sprintf("over %d resources have a problem, and further ones are reported only once "+
			"there are fewer; narrow spec.kinds or spec.labelSelector", digest.MaxTracked)
	}
	if proto.Equal(request, d.reported) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := s.state.ReportDelivery(ctx, request); err != nil {
		return err
	}
	if request.GetMessage() != "" && request.GetMessage() != d.reported.GetMessage() {
		s.Log.WarnContext(ctx, "a Notifier cannot deliver its messages", "namespace", s.settings.GetNamespace(),
			"name", s.settings.GetName(), "error", request.GetMessage())
	}
	request.Delivered = false
	d.reported, d.unreported = request, false
	return nil
}
