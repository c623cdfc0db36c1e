package nats

import (
	"errors"
	"time"
)

// defaultDuplicateWindow is the server's.
const defaultDuplicateWindow = 2 * time.Minute

// storeSpec has the fields that streams and buckets share. A bucket is stored as a stream.
//
// Here and in the kinds, a field that cannot be changed back has no default, so that removing it from the spec
// never calls for a replacement.
type storeSpec struct {
	Description *string           `json:"description" nats:"description" default:"" description:"Free text that describes it."`
	Storage     *string           `json:"storage" nats:"storage" enum:"file,memory" setpoint:"immutable" description:"Where the data is kept; file by default."`
	Replicas    *int32            `json:"replicas" nats:"num_replicas" default:"1" minimum:"1" maximum:"5" description:"How many servers of a cluster keep a copy."`
	MaxBytes    *int64            `json:"maxBytes" nats:"max_bytes" default:"-1" minimum:"-1" description:"The most bytes to keep; -1 or 0 for no limit."`
	Compression *string           `json:"compression" nats:"compression" default:"none" enum:"none,s2" description:"How files are compressed."`
	Placement   *placement        `json:"placement" nats:"placement" description:"Which servers may keep the data."`
	Metadata    map[string]string `json:"metadata" nats:"metadata" description:"Labels kept in NATS. Keys that were never declared are left alone."`
}

type placement struct {
	Cluster *string  `json:"cluster" nats:"cluster" default:"" description:"The cluster to keep the data in."`
	Tags    []string `json:"tags" nats:"tags" default:"[]" setpoint:"unordered" description:"The tags that each server must have."`
}

type republish struct {
	Source      *string `json:"source" nats:"src" default:"" description:"The subjects to republish; all by default."`
	Destination *string `json:"destination" nats:"dest" default:"" setpoint:"required" description:"The subject to republish on, which may use the wildcards of source."`
	HeadersOnly *bool   `json:"headersOnly" nats:"headers_only" default:"false" description:"Leaves out the payload."`
}

// fillStoreDefaults replaces a stream's zero values with the defaults that the server applies to them.
func fillStoreDefaults(s settings) {
	for _, limit := range []string{"max_bytes", "max_msgs", "max_msgs_per_subject", "max_msg_size", "max_consumers"} {
		if s[limit] == nil {
			s.set(limit, -1)
		}
	}
	if target := valueOf[settings](s, "republish"); target != nil && target["src"] == nil {
		target.set("src", ">")
		s.set("republish", target)
	}
}

// finalizeStore prepares a stream's settings to be sent. keepWindow says that the spec declares the duplicate
// window.
func finalizeStore(s settings, keepWindow bool) error {
	maxAge := valueOf[time.Duration](s, "max_age")
	// The server refuses a window longer than the maximum age, even one that it set itself.
	if !keepWindow && maxAge > 0 && valueOf[time.Duration](s, "duplicate_window") > maxAge {
		s.set("duplicate_window", maxAge)
	}
	if valueOf[settings](s, "republish")["dest"] == nil {
		delete(s, "republish")
	}
	if valueOf[bool](s, "sealed") &&
		(maxAge != 0 || valueOf[string](s, "discard") != "new" || valueOf[bool](s, "allow_rollup_hdrs")) {
		return errors.New(
			"it is sealed, so nothing in it can expire, be discarded or be rolled up; make the spec match status.atProvider")
	}
	return nil
}

// copiesOtherStreams reports whether a stream takes messages from others.
func copiesOtherStreams(s settings) bool {
	return valueOf[settings](s, "mirror") != nil || len(valueOf[[]settings](s, "sources")) > 0
}
