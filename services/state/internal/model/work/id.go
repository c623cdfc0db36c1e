// Package work identifies the items of the work queue. An ID's string form is stored and sent to workers, so it must
// stay the same from one release to the next.
package work

import "strings"

// Type is a type of work. Each has a handler in package dispatch.
type Type string

// The types of work.
const (
	// Pass reconciles one resource. Its subject is the resource's UID.
	Pass Type = "pass"
	// Sweep checks a slice of a kind for drift. Package sweep defines the format of its subject.
	Sweep Type = "sweep"
	// Hints keeps a provider's stream of hints open. Its subject is the UID of a ProviderConfig.
	Hints Type = "hints"
	// FanOut passes changes on to many resources and wakes them, a slice at a time. Its subject says which resources: it
	// is the key or the topic that they refer to, the prefix of their kind's keys, or Frozen.
	FanOut Type = "users"
)

// Frozen is the subject of the fan-out to the resources whose passes wait for a freeze to be lifted.
const Frozen = "frozen"

// FanOutTo returns the ID of the fan-out with a subject.
func FanOutTo(subject string) ID { return ID{FanOut, subject} }

// ID names one item of work.
type ID struct {
	Type    Type
	Subject string
}

// PassOf returns the ID of the pass over the resource with a UID.
func PassOf(uid string) ID { return ID{Pass, uid} }

// UID returns the UID of the resource that a pass is for, or "" for other work.
func (id ID) UID() string {
	if id.Type != Pass {
		return ""
	}
	return id.Subject
}

// String returns the form that is stored and sent to workers: a pass's UID, or else "TYPE/SUBJECT".
func (id ID) String() string {
	if id.Type == Pass {
		return id.Subject
	}
	return string(id.Type) + "/" + id.Subject
}

// Parse is the inverse of ID.String.
func Parse(text string) ID {
	// No pass is stored with its type, so "pass/x" must not be read as the pass of x.
	if workType, subject, typed := strings.Cut(text, "/"); typed && Type(workType) != Pass {
		return ID{Type(workType), subject}
	}
	return PassOf(text)
}
