package notifier

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/conditions"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/store/consumers"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	maxLease       = time.Hour
	maxReasonRunes = 128
	// lastDeliveryField is the member of a Notifier's status that says when its webhook last accepted a message.
	lastDeliveryField = "lastDeliveryTime"
)

// Service serves the calls of the notifier service.
type Service struct {
	workerv1.UnsafeNotifierServiceServer
	Store    *store.Store
	Pipeline *write.Pipeline
}

var _ workerv1.NotifierServiceServer = Service{}

// LeaseNotifiers renews a replica's leases, and gives it those that are free.
func (s Service) LeaseNotifiers(
	ctx context.Context, request *workerv1.LeaseNotifiersRequest,
) (*workerv1.LeaseNotifiersResponse, error) {
	duration := request.GetLease().AsDuration()
	if uuid.Validate(request.GetHolder()) != nil || duration < 0 || duration > maxLease {
		return nil, fault.New(fault.Invalid, "a lease needs a UUID as its holder, and may last up to %s", maxLease)
	}
	leases, err := s.Store.Consumers.Renew(ctx, key.Prefix(kindName, ""), request.GetHolder(), duration)
	response := &workerv1.LeaseNotifiersResponse{}
	for _, l := range leases {
		response.Leases = append(response.Leases, &workerv1.NotifierLease{Uid: l.UID, Token: s.Store.Version(l.Term)})
	}
	return response, err
}

func (s Service) parse(lease *workerv1.NotifierLease) (consumers.Lease, error) {
	term, err := s.Store.ParseVersion(lease.GetToken())
	if err != nil || uuid.Validate(lease.GetUid()) != nil {
		return consumers.Lease{}, consumers.Lost()
	}
	return consumers.Lease{UID: lease.GetUid(), Term: term}, nil
}

// view runs fn on the Notifier of a valid lease, without locking the store.
func (s Service) view(
	ctx context.Context, lease *workerv1.NotifierLease, fn func(tx *store.Tx, notifier *store.Record) error,
) error {
	l, err := s.parse(lease)
	if err != nil {
		return err
	}
	if err := s.Store.Consumers.Check(ctx, l); err != nil {
		return err
	}
	return s.Store.View(ctx, store.Needs{UIDs: []string{l.UID}}, func(tx *store.Tx) error {
		if notifier := tx.ByUID(l.UID); notifier != nil {
			return fn(tx, notifier)
		}
		return consumers.Lost()
	})
}

// LoadCheckpoint returns a Notifier's progress.
func (s Service) LoadCheckpoint(
	ctx context.Context, request *workerv1.LoadCheckpointRequest,
) (*workerv1.LoadCheckpointResponse, error) {
	l, err := s.parse(request.GetLease())
	if err != nil {
		return nil, err
	}
	response := &workerv1.LoadCheckpointResponse{}
	return response, s.view(ctx, request.GetLease(), func(_ *store.Tx, notifier *store.Record) (err error) {
		response.ResourceVersion = notifier.Meta().GetResourceVersion()
		response.Checkpoint, err = s.Store.Consumers.Load(ctx, l)
		return err
	})
}

// SaveCheckpoint stores a Notifier's progress.
func (s Service) SaveCheckpoint(
	ctx context.Context, request *workerv1.SaveCheckpointRequest,
) (*workerv1.SaveCheckpointResponse, error) {
	l, err := s.parse(request.GetLease())
	if err != nil {
		return nil, err
	}
	return &workerv1.SaveCheckpointResponse{}, s.Store.Consumers.Save(ctx, l, request.GetCheckpoint())
}

// ReadWebhook returns the values that a Notifier refers to, and no others of the same Secrets.
func (s Service) ReadWebhook(
	ctx context.Context, request *workerv1.ReadWebhookRequest,
) (*workerv1.ReadWebhookResponse, error) {
	response := &workerv1.ReadWebhookResponse{}
	return response, s.view(ctx, request.GetLease(), func(tx *store.Tx, notifier *store.Record) error {
		doc, err := jsondoc.ParseObject(notifier.Declared())
		filled := reference.Replace(doc, func(path string, r reference.Reference) (any, bool) {
			secret := tx.Get(notifier.Referent(r.Spelling()))
			values, sealErr := secrets.Values(s.Pipeline.Keys, secret)
			value, found := values[r.Key]
			switch {
			case sealErr != nil:
				err = sealErr
			case secret == nil:
				response.Missing = fmt.Sprintf("spec.%s: %s does not exist; apply it, with the key %q", path, r.From, r.Key)
			case !found:
				response.Missing = fmt.Sprintf("spec.%s: %s has no key %q", path, r.From, r.Key)
			}
			return string(value), found
		})
		if err != nil || response.GetMissing() != "" {
			return err
		}
		built, err := reference.Build("spec", filled, new(int), func(string, string) {})
		if err != nil {
			response.Missing = err.Error()
		}
		fields, _ := built.(map[string]any)
		url, _ := fields["url"].(string)
		response.Url = []byte(url)
		if signingKey, given := fields["signingKey"].(string); given {
			response.SigningKey = []byte(signingKey)
		}
		return nil
	})
}

// webhookVersion returns a text that changes with the Notifier's spec and with each of its Secrets.
func webhookVersion(tx *store.Tx, notifier *store.Record) string {
	parts := []string{strconv.FormatInt(notifier.Generation(), 10)}
	for _, secret := range notifier.ReferenceKeys() {
		parts = append(parts, tx.Get(secret).Meta().GetResourceVersion())
	}
	return strings.Join(parts, " ")
}

// ReportDelivery shows in a Notifier's status whether its messages can be delivered.
func (s Service) ReportDelivery(
	ctx context.Context, request *workerv1.ReportDeliveryRequest,
) (*workerv1.ReportDeliveryResponse, error) {
	l, err := s.parse(request.GetLease())
	if err != nil {
		return nil, err
	}
	if err := s.Store.Consumers.Check(ctx, l); err != nil {
		return nil, err
	}
	return &workerv1.ReportDeliveryResponse{}, s.Store.Do(ctx, store.Op{
		FromWorker: true, Needs: store.Needs{UIDs: []string{l.UID}},
		Run: func(tx *store.Tx) error {
			live := tx.ByUID(l.UID)
			if live == nil || live.Deleting() {
				return nil
			}
			return showDelivery(s.Pipeline.Begin(tx, identity.Principal{}), live, request)
		},
	})
}

func showDelivery(w *write.Writer, live *store.Record, request *workerv1.ReportDeliveryRequest) error {
	stored, err := status.ParseOpen(live.Status())
	if err != nil {
		return err
	}
	report := status.Status{Fields: stored.Fields}
	if request.GetDelivered() {
		report.Fields[lastDeliveryField] = json.RawMessage(strconv.Quote(w.Now().UTC().Format(time.RFC3339)))
	}
	ready := status.Condition{Type: status.Ready, Status: status.True, Reason: status.Available}
	synced := status.Condition{Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess}
	if request.GetReason() != "" {
		ready.Status, ready.Reason = status.False, status.Unavailable
		synced.Status, synced.Reason = status.False, human.Clip(maxReasonRunes, request.GetReason())
		synced.Message = brief(request.GetMessage())
		if synced.Message != stored.Get(status.Synced).Message {
			w.Warn(live, synced.Reason, synced.Message)
		}
	}
	ready.ObservedGeneration, synced.ObservedGeneration = request.GetGeneration(), request.GetGeneration()
	report.Conditions = []status.Condition{ready, synced}
	known, err := conditions.Reported(w, live, report)
	if err != nil {
		return err
	}
	next := live.Clone()
	next.Resource.Status = known.String()
	w.UpdateStatus(next)
	return nil
}
