package nats

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/libs/provider"
)

type keyValueSpec struct {
	storeSpec
	History        *int64         `json:"history" nats:"max_msgs_per_subject" default:"1" minimum:"1" maximum:"64" description:"How many values of each key are kept."`
	TTL            *time.Duration `json:"ttl" nats:"max_age" default:"0s" description:"How long a value is kept; 0s for no limit."`
	MaxValueSize   *int32         `json:"maxValueSize" nats:"max_msg_size" default:"-1" minimum:"-1" description:"The largest value to accept, in bytes; -1 or 0 for no limit."`
	LimitMarkerTTL *time.Duration `json:"limitMarkerTTL" nats:"subject_delete_marker_ttl" default:"0s" setpoint:"nolateinit" description:"How long a marker stays after a key has expired; 0s for no markers. It also allows a TTL for each key. From NATS 2.11."`
	Republish      *republish     `json:"republish" nats:"republish" description:"Publishes each change once it is stored."`
}

type keyValueState struct {
	bucketState
	keyValueSpec
}

type objectStoreSpec struct {
	storeSpec
	TTL *time.Duration `json:"ttl" nats:"max_age" default:"0s" description:"How long an object is kept; 0s for no limit."`
}

type objectStoreState struct {
	bucketState
	objectStoreSpec
}

type bucketState struct {
	Name   string `json:"name" description:"The bucket's name."`
	Stream string `json:"stream" description:"The stream that holds it."`
}

// bucketType is a convention by which NATS clients keep a bucket in a stream.
type bucketType struct {
	kind, noun, description     string
	streamPrefix, subjectPrefix string
	// subjects follow the prefix and the bucket's name.
	subjects []string
	// settings has the settings of a new bucket that differ between the two types.
	settings map[string]any
}

func keyValueType() bucketType {
	return bucketType{
		kind: "KeyValue", noun: "key-value bucket", description: "A JetStream key-value bucket.",
		streamPrefix: "KV_", subjectPrefix: "$KV.", subjects: []string{".>"},
		settings: map[string]any{"max_msgs_per_subject": 1, "deny_delete": true},
	}
}

func objectStoreType() bucketType {
	return bucketType{
		kind: "ObjectStore", noun: "object store", description: "A JetStream object store: a bucket of objects of any size.",
		streamPrefix: "OBJ_", subjectPrefix: "$O.", subjects: []string{".C.>", ".M.>"},
	}
}

func bucketTypes() []bucketType { return []bucketType{keyValueType(), objectStoreType()} }

func keyValueKind() provider.Kind[*server, keyValueSpec, keyValueState] {
	return bucketKind[keyValueSpec](keyValueType(), func(b bucketState) keyValueState {
		return keyValueState{bucketState: b}
	})
}

func objectStoreKind() provider.Kind[*server, objectStoreSpec, objectStoreState] {
	return bucketKind[objectStoreSpec](objectStoreType(), func(b bucketState) objectStoreState {
		return objectStoreState{bucketState: b}
	})
}

func bucketKind[Spec, State any](b bucketType, state func(bucketState) State) provider.Kind[*server, Spec, State] {
	return kindModel[Spec, State]{
		name: b.kind, noun: b.noun, description: b.description, maxNameBytes: maxNameBytes - len(b.streamPrefix),
		locate:          func(name string, _ *Spec) (location, error) { return b.locate(name) },
		candidates:      b.candidates,
		externalName:    b.externalName,
		initialSettings: b.initialSettings,
		describe: func(name string, at location, _ settings) (State, map[string]string) {
			return state(bucketState{name, at.stream}), map[string]string{"bucket": name}
		},
		fillDefaults: fillStoreDefaults,
		losses:       streamLosses(),
		finalize:     func(_ *provider.Resource[Spec], s settings, _ selector) error { return finalizeStore(s, false) },
	}.kind()
}

// nameOf returns the bucket that a stream is named for, if any.
func (b bucketType) nameOf(stream string) (string, bool) {
	name, prefixed := strings.CutPrefix(stream, b.streamPrefix)
	return name, prefixed && bucketName.MatchString(name)
}

var bucketName = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func (b bucketType) locate(name string) (location, error) {
	if !bucketName.MatchString(name) {
		return location{}, provider.Terminal(fmt.Errorf(
			"%q cannot name a bucket: NATS accepts only the letters a to z and A to Z, digits, - and _; choose another", name))
	}
	return location{stream: b.streamPrefix + name}, nil
}

func (b bucketType) candidates(ctx context.Context, s *session) ([]location, error) {
	streams, err := allStreams(ctx, s)
	return slices.DeleteFunc(streams, func(at location) bool { return !strings.HasPrefix(at.stream, b.streamPrefix) }), err
}

// externalName returns the name of the bucket that a stream holds. The stream must be named like a bucket's, and
// have either a bucket's subjects or, as a bucket's mirror does, none at all.
func (b bucketType) externalName(at location, s settings) (string, error) {
	name, named := b.nameOf(at.stream)
	subjects := valueOf[[]string](s, "subjects")
	captures := slices.ContainsFunc(subjects, func(subject string) bool {
		return strings.HasPrefix(subject, b.subjectPrefix)
	})
	if named && (captures || len(subjects) == 0 && copiesOtherStreams(s)) {
		return name, nil
	}
	return "", fmt.Errorf("the stream %q already has the name that it needs, and is no %s; "+
		"manage that as a Stream, or choose another name", at.stream, b.noun)
}

func (b bucketType) initialSettings(name string) settings {
	subjects := make([]string, len(b.subjects))
	for i, rest := range b.subjects {
		subjects[i] = b.subjectPrefix + name + rest
	}
	return settings{}.with(b.settings).with(map[string]any{
		"name": b.streamPrefix + name, "subjects": subjects, "discard": "new",
		"allow_rollup_hdrs": true, "allow_direct": true,
	})
}
