// Package status defines a resource's status, and the types and reasons of its conditions.
package status

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The types of condition.
const (
	Ready    = "Ready"
	Synced   = "Synced"
	UpToDate = "UpToDate"
)

// The values of a condition's Status.
const (
	True  = "True"
	False = "False"
	// Unknown is only for the conditions that controllers set.
	Unknown = "Unknown"
)

// Reasons of Ready.
const (
	Available   = "Available"
	Creating    = "Creating"
	Deleting    = "Deleting"
	Unavailable = "Unavailable"
	// Superseded is for a failed Pod whose Job has succeeded on a retry.
	Superseded = "Superseded"
	// ChildFailing is for a composite resource, and UpdatingInstances for a KindDefinition.
	ChildFailing      = "ChildFailing"
	UpdatingInstances = "UpdatingInstances"
)

// Reasons of Synced.
const (
	ReconcileSuccess     = "ReconcileSuccess"
	ReconcileError       = "ReconcileError"
	ReconcilePaused      = "ReconcilePaused"
	WaitingForDependency = "WaitingForDependency"
	NotConverging        = "NotConverging"
	AlreadyExists        = "AlreadyExists"
	CreateOutcomeUnknown = "CreateOutcomeUnknown"
	TargetChanged        = "TargetChanged"
	Missing              = "Missing"
	AwaitingApproval     = "AwaitingApproval"
	DependencyNotFound   = "DependencyNotFound"
	PolicyDenied         = "PolicyDenied"
	// InstancesFailing is for a KindDefinition.
	InstancesFailing = "InstancesFailing"
)

// Reasons of UpToDate.
const (
	Matched  = "Matched"
	Updating = "Updating"
	Drifted  = "Drifted"
	// NotReset says that all that is declared matches, and that a removed field keeps its value.
	NotReset = "NotReset"
)

// Parked reports whether a reason of Synced means that a person must act.
func Parked(reason string) bool {
	switch reason {
	case AlreadyExists, CreateOutcomeUnknown, TargetChanged, Missing:
		return true
	default:
		return false
	}
}

// Waiting reports whether a reason of Synced means that the resource waits for another.
func Waiting(reason string) bool {
	return reason == WaitingForDependency || reason == DependencyNotFound
}

// Owned returns Synced's message for a resource whose external resource is wholly or partly owned by another.
func Owned(externalName, owner string) string {
	subject := "the external resource that the spec names"
	if externalName != "" {
		subject = fmt.Sprintf("%q", externalName)
	}
	return fmt.Sprintf("%s already has an owner, %s, and is left untouched; "+
		"declare another external resource, only observe this one with spec.managementPolicies: [Observe], "+
		"or delete one of the two resources",
		subject, owner)
}

// WithOwner is in the message of a resource that is paused because an ancestor is.
const WithOwner = "paused with its owner "

// Watched identifies an external resource that a resource observes without owning it.
func Watched(target, identity string, parts []string) string {
	return fmt.Sprintf("%q %q %q", target, identity, parts)
}

// Status is what is known about a resource.
type Status struct {
	// AtProvider is the latest observation of a managed resource's external resource.
	AtProvider json.RawMessage `json:"atProvider,omitempty"`
	Conditions []Condition     `json:"conditions,omitempty"`
	// Drift is what differed from the spec at the end of the last pass.
	Drift []Drift `json:"drift,omitempty"`
	// Contested lists the paths that another writer keeps changing back.
	Contested []string `json:"contested,omitempty"`
	// Keys names a Secret's values.
	Keys []string `json:"keys,omitempty"`
	// Kinds and Version are what a Provider described.
	Kinds   []string `json:"kinds,omitempty"`
	Version string   `json:"version,omitempty"`
	// Fields has every member except the conditions, for a status whose structure a controller defines.
	Fields map[string]json.RawMessage `json:"-"`
}

// Exists is the path of the Drift of an external resource that should be there and is not.
const Exists = "exists"

// Drift is one field that does not match the spec.
type Drift struct {
	// Path is relative to forProvider.
	Path string `json:"path"`
	// Desired and Observed are absent for no value, and for a sensitive field.
	Desired  json.RawMessage `json:"desired,omitempty"`
	Observed json.RawMessage `json:"observed,omitempty"`
	Since    time.Time       `json:"since"`
}

// Sensitive reports whether the field holds a secret, so that neither value is given.
func (d Drift) Sensitive() bool { return len(d.Desired)+len(d.Observed) == 0 && d.Path != Exists }

// Condition is one condition in a resource's status.
type Condition struct {
	Type               string    `json:"type"`
	Status             string    `json:"status"`
	Reason             string    `json:"reason"`
	Message            string    `json:"message,omitempty"`
	ObservedGeneration int64     `json:"observedGeneration"`
	LastTransitionTime time.Time `json:"lastTransitionTime"`
}

// Parse reads a status. Empty text is an empty status.
func Parse(text string) (s Status, err error) {
	var ok bool
	s.Conditions, ok = parseFast(text, func(name string, value json.RawMessage) bool {
		s.AtProvider = value
		return name == atProviderField
	})
	if !ok {
		return parse(text)
	}
	return s, nil
}

func parse(text string) (Status, error) {
	var s Status
	if text == "" {
		return s, nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&s) != nil || decoder.InputOffset() != int64(len(text)) {
		return parseOpen(text)
	}
	return s, nil
}

// ParseOpen reads a status that may have any fields besides its conditions.
func ParseOpen(text string) (Status, error) {
	fields := map[string]json.RawMessage{}
	conditions, ok := parseFast(text, func(name string, value json.RawMessage) bool {
		fields[name] = value
		return true
	})
	if !ok {
		return parseOpen(text)
	}
	return Status{Conditions: conditions, Fields: fields}, nil
}

func parseOpen(text string) (Status, error) {
	var s Status
	err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &s.Fields)
	if conditions := s.Fields[conditionsField]; err == nil && conditions != nil {
		err = json.Unmarshal(conditions, &s.Conditions)
	}
	if err != nil {
		return Status{}, fmt.Errorf("read status: %w", err)
	}
	delete(s.Fields, conditionsField)
	if s.Fields == nil {
		s.Fields = map[string]json.RawMessage{}
	}
	return s, nil
}

const conditionsField, atProviderField = "conditions", "atProvider"

// String returns the status as JSON. Equal statuses give equal text.
func (s Status) String() string {
	if text, ok := s.encodeFast(); ok {
		return text
	}
	if s.Fields == nil {
		return encode(s)
	}
	fields := maps.Clone(s.Fields)
	if len(s.Conditions) > 0 {
		fields[conditionsField] = json.RawMessage(encode(s.Conditions))
	}
	return encode(fields)
}

func encode(v any) string {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(fmt.Sprintf("status: a field was set to something other than JSON: %v", err))
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// NotReadyMessage returns the best explanation of why a resource is not Ready, or "".
func (s Status) NotReadyMessage() string {
	if synced := s.Get(Synced); synced.Status == False && synced.Message != "" {
		return synced.Message
	}
	if ready := s.Get(Ready); ready.Status != True {
		return ready.Message
	}
	return ""
}

// Get returns the condition of a type, or the zero Condition.
func (s Status) Get(conditionType string) Condition {
	for _, c := range s.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return Condition{}
}

// Set stores a condition, and gives it the time at which its Status last
// changed. Setting the same condition again therefore changes nothing. Copies of
// s are left as they were.
func (s *Status) Set(c Condition, now time.Time) {
	c.LastTransitionTime = now.UTC().Truncate(time.Second)
	if old := s.Get(c.Type); old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	others := s.Conditions
	s.Conditions = append(make([]Condition, 0, len(others)+1), c)
	for _, other := range others {
		if other.Type != c.Type {
			s.Conditions = append(s.Conditions, other)
		}
	}
	slices.SortFunc(s.Conditions, func(a, b Condition) int { return strings.Compare(a.Type, b.Type) })
}

// Remove drops the condition of a type. Copies of s are left as they were.
func (s *Status) Remove(conditionType string) {
	s.Conditions = slices.DeleteFunc(slices.Clone(s.Conditions), func(c Condition) bool { return c.Type == conditionType })
}
