package nats

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

// These are the server's defaults, unless a limit of the server, the account or the stream is lower.
const (
	defaultAckWait         = 30 * time.Second
	defaultMaxAckPending   = 1000
	defaultMaxWaiting      = 512
	defaultPriorityTimeout = 2 * time.Minute
)

type consumerSpec struct {
	Stream            string            `json:"stream" setpoint:"required,identity" minLength:"1" description:"The stream to read."`
	Description       *string           `json:"description" nats:"description" default:"" description:"Free text that describes it."`
	FilterSubjects    []string          `json:"filterSubjects" nats:"filter_subjects" default:"[]" setpoint:"unordered" description:"Delivers only the messages on these subjects; all by default."`
	DeliverPolicy     *string           `json:"deliverPolicy" nats:"deliver_policy" enum:"all,last,new,by_start_sequence,by_start_time,last_per_subject" setpoint:"immutable" description:"Where in the stream to start; all by default."`
	StartSequence     *uint64           `json:"startSequence" nats:"opt_start_seq" setpoint:"immutable,nolateinit" description:"The sequence number for by_start_sequence."`
	StartTime         *instant          `json:"startTime" nats:"opt_start_time" setpoint:"immutable" description:"The time for by_start_time, in RFC 3339."`
	AckPolicy         *string           `json:"ackPolicy" nats:"ack_policy" enum:"explicit,all,none,flow_control" setpoint:"immutable" description:"How messages are acknowledged; explicit, one by one, by default."`
	AckWait           *time.Duration    `json:"ackWait" nats:"ack_wait" default:"30s" description:"How long to wait for an acknowledgement before delivering again. With backoff, it is the first of those."`
	MaxDeliver        *int32            `json:"maxDeliver" nats:"max_deliver" default:"-1" minimum:"-1" description:"The most deliveries of one message; -1 or 0 for no limit."`
	Backoff           []time.Duration   `json:"backoff" nats:"backoff" default:"[]" description:"The waits before each further delivery."`
	MaxAckPending     *int32            `json:"maxAckPending" nats:"max_ack_pending" default:"1000" minimum:"-1" description:"The most unacknowledged messages; -1 for no limit."`
	ReplayPolicy      *string           `json:"replayPolicy" nats:"replay_policy" enum:"instant,original" setpoint:"immutable" description:"Delivers at once (the default), or at the pace of publishing."`
	HeadersOnly       *bool             `json:"headersOnly" nats:"headers_only" default:"false" description:"Leaves out the payload."`
	SampleFrequency   *string           `json:"sampleFrequency" nats:"sample_freq" default:"" description:"The share of acknowledgements to report as metrics, such as 10%."`
	InactiveThreshold *time.Duration    `json:"inactiveThreshold" nats:"inactive_threshold" default:"0s" description:"How long it may go unused before the server deletes it; 0s for no limit."`
	Replicas          *int32            `json:"replicas" nats:"num_replicas" default:"0" minimum:"0" maximum:"5" description:"How many servers keep its position; 0 for as many as keep the stream."`
	MemoryStorage     *bool             `json:"memoryStorage" nats:"mem_storage" setpoint:"immutable" description:"Keeps its position in memory, whatever the stream's storage."`
	Metadata          map[string]string `json:"metadata" nats:"metadata" description:"Labels kept in NATS. Keys that were never declared are left alone."`

	MaxWaiting         *int32         `json:"maxWaiting" nats:"max_waiting" minimum:"0" setpoint:"immutable,nolateinit" description:"Pull: the most requests that may wait; 512 by default."`
	MaxRequestBatch    *int32         `json:"maxRequestBatch" nats:"max_batch" default:"0" minimum:"0" setpoint:"nolateinit" description:"Pull: the most messages that one request may ask for; 0 for no limit."`
	MaxRequestExpires  *time.Duration `json:"maxRequestExpires" nats:"max_expires" default:"0s" setpoint:"nolateinit" description:"Pull: the longest that one request may wait; 0s for no limit."`
	MaxRequestMaxBytes *int64         `json:"maxRequestMaxBytes" nats:"max_bytes" default:"0" minimum:"0" setpoint:"nolateinit" description:"Pull: the most bytes that one request may ask for; 0 for no limit."`
	PriorityPolicy     *string        `json:"priorityPolicy" nats:"priority_policy" default:"none" enum:"none,overflow,pinned_client,prioritized" setpoint:"nolateinit" description:"Pull: how clients of a priority group share messages. From NATS 2.11."`
	PriorityGroups     []string       `json:"priorityGroups" nats:"priority_groups" default:"[]" setpoint:"unordered" description:"Pull: the groups for priorityPolicy."`
	PriorityTimeout    *time.Duration `json:"priorityTimeout" nats:"priority_timeout" default:"0s" setpoint:"nolateinit" description:"Pull: how long a pinned client may be silent; 0s for the server's 2m."`

	DeliverSubject *string        `json:"deliverSubject" nats:"deliver_subject" description:"Makes it a push consumer, which delivers on this subject. A consumer cannot change between push and pull."`
	DeliverGroup   *string        `json:"deliverGroup" nats:"deliver_group" default:"" description:"Push: the queue group that shares the messages."`
	FlowControl    *bool          `json:"flowControl" nats:"flow_control" setpoint:"immutable,nolateinit" description:"Push: waits for the client to keep up. It needs idleHeartbeat."`
	IdleHeartbeat  *time.Duration `json:"idleHeartbeat" nats:"idle_heartbeat" setpoint:"immutable,nolateinit" description:"Push: how often to show a client that it is alive while there are no messages."`
	RateLimit      *uint64        `json:"rateLimit" nats:"rate_limit_bps" default:"0" setpoint:"nolateinit" description:"Push: the most bits to deliver each second; 0 for no limit."`
}

type consumerState struct {
	Name string `json:"name" description:"The consumer's name."`
	consumerSpec
}

// consumerKind holds data, as every kind here does. A consumer's position cannot be recovered, and a stream with
// interest retention drops the messages that only this consumer was waiting for.
func consumerKind() provider.Kind[*server, consumerSpec, consumerState] {
	return kindModel[consumerSpec, consumerState]{
		name: "Consumer", noun: "consumer", maxNameBytes: maxNameBytes,
		description:  "A durable JetStream consumer, pull or push, which keeps a position in a stream.",
		locate:       locateConsumer,
		candidates:   allConsumers,
		externalName: consumerExternalName,
		initialSettings: func(name string) settings {
			return settings{}.with(map[string]any{"name": name, "durable_name": name, "ack_policy": "explicit"})
		},
		describe:     describeConsumer,
		fillDefaults: fillConsumerDefaults,
		finalize:     finalizeConsumer,
		compare:      compareConsumer,
		losses:       consumerLosses(),
	}.kind()
}

func locateConsumer(name string, spec *consumerSpec) (location, error) {
	if err := checkName("stream", spec.Stream); err != nil {
		return location{}, err
	}
	return location{spec.Stream, name}, checkName("consumer", name)
}

func consumerExternalName(at location, s settings) (string, error) {
	if valueOf[string](s, "durable_name") == "" || valueOf[bool](s, "sourcing") {
		return "", errors.New(
			"its name is taken by an ephemeral consumer, or by one that feeds another stream; choose another name")
	}
	return at.consumer, nil
}

func describeConsumer(name string, at location, s settings) (consumerState, map[string]string) {
	if only := valueOf[string](s, "filter_subject"); only != "" {
		s.set("filter_subjects", []string{only})
	}
	if s["priority_policy"] == nil {
		s.set("priority_policy", "none")
	}
	state := consumerState{Name: name, consumerSpec: consumerSpec{Stream: at.stream}}
	return state, map[string]string{"stream": at.stream, "consumer": name}
}

func fillConsumerDefaults(s settings) {
	fill := func(key string, value any, applies bool) {
		if applies && s[key] == nil {
			s.set(key, value)
		}
	}
	acknowledged := valueOf[string](s, "ack_policy") != "none"
	fill("max_deliver", -1, true)
	fill("ack_wait", defaultAckWait, acknowledged)
	fill("max_ack_pending", defaultMaxAckPending, acknowledged)
	fill("max_waiting", defaultMaxWaiting, s["deliver_subject"] == nil)
	fill("priority_timeout", defaultPriorityTimeout, valueOf[string](s, "priority_policy") == "pinned_client")
}

// declaredAckWait is zero unless the spec itself has an ackWait.
func declaredAckWait(r *provider.Resource[consumerSpec]) time.Duration {
	if r.Removed("ackWait") {
		return 0
	}
	return valueOr(r.Spec.AckWait, 0)
}

func finalizeConsumer(r *provider.Resource[consumerSpec], s settings, written selector) error {
	// Clients write a lone filter as filter_subject, and look for it there.
	if filters := r.Spec.FilterSubjects; filters != nil && written("filterSubjects") {
		delete(s, "filter_subject")
		if len(filters) == 1 {
			delete(s, "filter_subjects")
			s.set("filter_subject", filters[0])
		}
	}
	if valueOf[string](s, "priority_policy") == "none" {
		delete(s, "priority_policy")
	}
	// Once no policy needs the timeout, the server refuses it, even though it set that value itself.
	if s["priority_policy"] == nil && valueOr(r.Spec.PriorityTimeout, 0) == 0 {
		delete(s, "priority_timeout")
	}
	backoff := valueOf[[]time.Duration](s, "backoff")
	ackWait := declaredAckWait(r)
	if len(backoff) > 0 && ackWait != 0 && ackWait != backoff[0] {
		return fmt.Errorf("ackWait is %s, and the server would replace it with the first backoff, %s; "+
			"make them equal, or remove one", ackWait, backoff[0])
	}
	return nil
}

func compareConsumer(
	r *provider.Resource[consumerSpec], observed *consumerState, found []provider.Difference,
) []provider.Difference {
	for i, d := range found {
		if d.Path == "deliverSubject" {
			found[i].RequiresReplace = valueOr(r.Spec.DeliverSubject, "") == "" || valueOr(observed.DeliverSubject, "") == ""
		}
	}
	keepsBackoff := len(observed.Backoff) > 0 && (r.Spec.Backoff == nil || len(r.Spec.Backoff) > 0)
	return slices.DeleteFunc(found, func(d provider.Difference) bool {
		return d.Path == "ackWait" && keepsBackoff && declaredAckWait(r) == 0
	})
}
