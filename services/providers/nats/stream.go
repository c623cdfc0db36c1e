package nats

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

type streamSpec struct {
	storeSpec
	Subjects               []string        `json:"subjects" nats:"subjects" default:"[]" setpoint:"unordered" description:"The subjects to capture, which may have wildcards. With none, and no mirror or sources, the stream's name."`
	Retention              *string         `json:"retention" nats:"retention" enum:"limits,interest,workqueue" setpoint:"immutable" description:"How long a message is kept. With limits, the default: until a limit removes it. With interest: until every consumer has acknowledged it. With workqueue: until one has."`
	MaxAge                 *time.Duration  `json:"maxAge" nats:"max_age" default:"0s" description:"How long a message is kept; 0s for no limit."`
	MaxMsgs                *int64          `json:"maxMsgs" nats:"max_msgs" default:"-1" minimum:"-1" description:"The most messages to keep; -1 or 0 for no limit."`
	MaxMsgsPerSubject      *int64          `json:"maxMsgsPerSubject" nats:"max_msgs_per_subject" default:"-1" minimum:"-1" description:"The most messages to keep for each subject; -1 or 0 for no limit."`
	MaxMsgSize             *int32          `json:"maxMsgSize" nats:"max_msg_size" default:"-1" minimum:"-1" description:"The largest message to accept, in bytes; -1 or 0 for no limit."`
	MaxConsumers           *int32          `json:"maxConsumers" nats:"max_consumers" default:"-1" minimum:"-1" description:"The most consumers to allow; -1 or 0 for no limit."`
	Discard                *string         `json:"discard" nats:"discard" default:"old" enum:"old,new" description:"At a limit, whether old messages go or new ones are refused."`
	DiscardNewPerSubject   *bool           `json:"discardNewPerSubject" nats:"discard_new_per_subject" default:"false" description:"With discard: new, also refuses new messages at maxMsgsPerSubject."`
	DuplicateWindow        *time.Duration  `json:"duplicateWindow" nats:"duplicate_window" default:"0s" description:"How long a message id is remembered. 0s is the server's choice: 2m or maxAge, whichever is less, and none with a mirror or sources."`
	NoAck                  *bool           `json:"noAck" nats:"no_ack" default:"false" description:"Sends publishers no acknowledgement."`
	FirstSequence          *uint64         `json:"firstSequence" nats:"first_seq" setpoint:"immutable,nolateinit" description:"The sequence number of the first message."`
	AllowDirect            *bool           `json:"allowDirect" nats:"allow_direct" default:"false" description:"Lets any replica answer a request for one message."`
	AllowRollup            *bool           `json:"allowRollup" nats:"allow_rollup_hdrs" default:"false" description:"Lets a message with a Nats-Rollup header replace earlier ones."`
	DenyDelete             *bool           `json:"denyDelete" nats:"deny_delete" description:"Refuses to delete single messages. It cannot be turned off again."`
	DenyPurge              *bool           `json:"denyPurge" nats:"deny_purge" description:"Refuses to purge. It cannot be turned off again."`
	AllowMsgTTL            *bool           `json:"allowMsgTTL" nats:"allow_msg_ttl" setpoint:"nolateinit" description:"Honours the Nats-TTL header. It cannot be turned off again. From NATS 2.11."`
	SubjectDeleteMarkerTTL *time.Duration  `json:"subjectDeleteMarkerTTL" nats:"subject_delete_marker_ttl" default:"0s" setpoint:"nolateinit" description:"How long a marker stays after a subject's last message has expired; 0s for no markers. It turns on allowMsgTTL and allowRollup. From NATS 2.11."`
	AllowAtomicPublish     *bool           `json:"allowAtomicPublish" nats:"allow_atomic" default:"false" setpoint:"nolateinit" description:"Accepts batches that are stored whole or not at all. From NATS 2.12."`
	AllowMsgCounter        *bool           `json:"allowMsgCounter" nats:"allow_msg_counter" setpoint:"immutable,nolateinit" description:"Makes each subject a counter. From NATS 2.12."`
	AllowMsgSchedules      *bool           `json:"allowMsgSchedules" nats:"allow_msg_schedules" setpoint:"nolateinit" description:"Accepts scheduled messages. It turns on allowRollup, and cannot be turned off again. From NATS 2.12."`
	Mirror                 *source         `json:"mirror" nats:"mirror" setpoint:"immutable" description:"The stream that this one is an exact copy of. A mirror has no subjects. Removing the field promotes it to an ordinary stream, with its messages, from NATS 2.12."`
	Sources                []source        `json:"sources" nats:"sources" default:"[]" setpoint:"unordered" description:"Streams whose messages are copied into this one."`
	SubjectTransform       *transform      `json:"subjectTransform" nats:"subject_transform" description:"Rewrites subjects before messages are stored."`
	Republish              *republish      `json:"republish" nats:"republish" description:"Publishes each message again once it is stored."`
	ConsumerLimits         *consumerLimits `json:"consumerLimits" nats:"consumer_limits" description:"Defaults and upper limits for the stream's consumers."`
}

type source struct {
	Name              *string     `json:"name" nats:"name" setpoint:"required" description:"The stream to copy from."`
	StartSequence     *uint64     `json:"startSequence" nats:"opt_start_seq" description:"The sequence number to start at."`
	StartTime         *instant    `json:"startTime" nats:"opt_start_time" description:"The time to start at, in RFC 3339."`
	FilterSubject     *string     `json:"filterSubject" nats:"filter_subject" description:"Copies only the messages on this subject."`
	SubjectTransforms []transform `json:"subjectTransforms" nats:"subject_transforms" description:"Copies only the messages that these match, under their new subjects."`
	External          *external   `json:"external" nats:"external" description:"How to reach a stream of another account or domain."`
}

type external struct {
	APIPrefix     *string `json:"apiPrefix" nats:"api" setpoint:"required" description:"The prefix of its JetStream API, such as $JS.hub.API for the domain hub."`
	DeliverPrefix *string `json:"deliverPrefix" nats:"deliver" description:"The prefix of the subjects that its messages arrive on."`
}

type transform struct {
	Source      *string `json:"source" nats:"src" default:"" description:"The subjects to rewrite; all by default."`
	Destination *string `json:"destination" nats:"dest" default:"" description:"The new subject, which may use the wildcards of source."`
}

type consumerLimits struct {
	InactiveThreshold *time.Duration `json:"inactiveThreshold" nats:"inactive_threshold" default:"0s" description:"How long a consumer may go unused before the server deletes it; 0s for no limit."`
	MaxAckPending     *int32         `json:"maxAckPending" nats:"max_ack_pending" default:"0" description:"The most unacknowledged messages for a consumer; 0 if the stream sets no limit."`
}

type streamState struct {
	Name   string `json:"name" description:"The stream's name."`
	Sealed bool   `json:"sealed" description:"Whether the stream is sealed, so that messages can be neither added nor removed."`
	streamSpec
}

func streamKind() provider.Kind[*server, streamSpec, streamState] {
	return kindModel[streamSpec, streamState]{
		name: "Stream", noun: "stream", maxNameBytes: maxNameBytes,
		description: "A JetStream stream, which stores the messages published on its subjects.",
		locate: func(name string, _ *streamSpec) (location, error) {
			return location{stream: name}, checkName("stream", name)
		},
		candidates:      allStreams,
		externalName:    streamExternalName,
		initialSettings: func(name string) settings { return settings{}.with(map[string]any{"name": name}) },
		describe: func(name string, _ location, s settings) (streamState, map[string]string) {
			return streamState{Name: name, Sealed: valueOf[bool](s, "sealed")}, map[string]string{"stream": name}
		},
		fillDefaults: fillStreamDefaults,
		finalize:     finalizeStream,
		compare:      compareStream,
		losses:       streamLosses(),
	}.kind()
}

func streamExternalName(at location, s settings) (string, error) {
	for _, b := range bucketTypes() {
		if name, err := b.externalName(at, s); err == nil {
			return "", fmt.Errorf("it holds the %s %q; manage that with the kind %s", b.noun, name, b.kind)
		}
	}
	return at.stream, nil
}

func fillStreamDefaults(s settings) {
	fillStoreDefaults(s)
	if s["duplicate_window"] == nil && !copiesOtherStreams(s) {
		window := defaultDuplicateWindow
		if maxAge := valueOf[time.Duration](s, "max_age"); maxAge > 0 {
			window = min(window, maxAge)
		}
		s.set("duplicate_window", window)
	}
}

func finalizeStream(r *provider.Resource[streamSpec], s settings, written selector) error {
	spec := &r.Spec
	if promotes(r) && written("mirror") {
		delete(s, "mirror")
		delete(s, "mirror_direct")
	}
	markers := valueOf[time.Duration](s, "subject_delete_marker_ttl") > 0
	noRollups := !valueOr(spec.AllowRollup, true) && !r.Removed("allowRollup") || valueOr(spec.DenyPurge, false)
	switch {
	case markers && !valueOr(spec.AllowMsgTTL, true):
		return errors.New("subjectDeleteMarkerTTL needs allowMsgTTL; set that, or remove the other")
	case needsRollups(s) && noRollups:
		return errors.New(
			"subjectDeleteMarkerTTL and allowMsgSchedules need allowRollup, and rule out denyPurge; choose between them")
	default:
		return finalizeStore(s, valueOr(spec.DuplicateWindow, 0) != 0)
	}
}

// promotes reports whether a spec asks for a stream that is no mirror.
func promotes(r *provider.Resource[streamSpec]) bool {
	return r.Spec.Mirror == nil && (r.Removed("mirror") || len(r.Spec.Subjects)+len(r.Spec.Sources) > 0)
}

func needsRollups(s settings) bool {
	return valueOf[time.Duration](s, "subject_delete_marker_ttl") > 0 || valueOf[bool](s, "allow_msg_schedules")
}

func compareStream(
	r *provider.Resource[streamSpec], observed *streamState, found []provider.Difference,
) []provider.Difference {
	found = slices.DeleteFunc(found, func(d provider.Difference) bool {
		switch d.Path {
		case "subjects":
			return len(r.Spec.Subjects) == 0 && slices.Equal(observed.Subjects, []string{observed.Name}) &&
				observed.Mirror == nil && len(observed.Sources) == 0 && len(r.Spec.Sources) == 0
		case "allowRollup":
			return r.Removed("allowRollup") && needsRollups(encode(observed))
		default:
			return d.Path == "sources"
		}
	})
	if observed.Mirror != nil && promotes(r) {
		promotion := provider.Difference{Path: "mirror", Observed: encodeAsSpec(reflect.ValueOf(*observed.Mirror)).text()}
		// The mirror was never declared, or was there before an adoption, so no one has explicitly asked to end it.
		if !r.Removed("mirror") {
			promotion.Destructive = true
			promotion.Loss = fmt.Sprintf("its link to the stream %q, which cannot be made again",
				valueOr(observed.Mirror.Name, ""))
		}
		found = append(found, promotion)
	}
	// A source is declared whole. The default comparison would miss a filter that it no longer has.
	if r.Spec.Sources != nil {
		if desired, current := sourcesText(r.Spec.Sources), sourcesText(observed.Sources); desired != current {
			found = append(found, provider.Difference{Path: "sources", Desired: desired, Observed: current})
		}
	}
	return found
}

// sourcesText returns a canonical text for a set of sources, with the field names of the spec.
func sourcesText(sources []source) string {
	texts := make([]string, len(sources))
	for i := range sources {
		texts[i] = encodeAsSpec(reflect.ValueOf(sources[i])).text()
	}
	slices.Sort(texts)
	return "[" + strings.Join(texts, ",") + "]"
}

// valueOr returns the value of a field, or undeclared if it has none.
func valueOr[T any](field *T, undeclared T) T {
	if field == nil {
		return undeclared
	}
	return *field
}
