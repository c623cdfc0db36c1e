// Package policy is the Policy kind's spec, with its rules compiled. It does no I/O and reads no clock.
package policy

// Spec is the spec of a Policy.
type Spec struct {
	Match   Match    `json:"match,omitzero" description:"The resources that the policy is for."`
	Rules   []Rule   `json:"rules,omitempty" maxItems:"100" description:"Rules on objects and on effects."`
	Windows *Windows `json:"windows,omitempty" description:"The times at which external writes may be made."`
	Budget  *Budget  `json:"budget,omitempty" description:"A limit on destructive steps."`
	Quota   *Quota   `json:"quota,omitempty" description:"A limit on the resources of each namespace."`
}

// Match selects resources by kind and by namespace.
type Match struct {
	Kinds      []Kind   `json:"kinds,omitempty" description:"The kinds. The default is all that have namespaces."`
	Namespaces []string `json:"namespaces,omitempty" description:"The namespaces. The default is all."`
}

// AnyKind stands for every kind of a group that has namespaces.
const AnyKind = "*"

// Kind names a kind, in any of its versions.
type Kind struct {
	APIVersion string `json:"apiVersion" setpoint:"required" minLength:"1"`
	Kind       string `json:"kind" setpoint:"required" minLength:"1" description:"A kind, or * for all of the group."`
}

// Rule says what happens when a condition is true.
type Rule struct {
	When    string `json:"when" setpoint:"required" description:"A CEL condition on object, and on oldObject or effect."`
	Action  string `json:"action" setpoint:"required" enum:"Deny,Warn,RequireApproval"`
	Message string `json:"message" setpoint:"required" minLength:"1" maxLength:"500" description:"What users are told."`
}

// Windows are the times of the week outside which writes wait.
type Windows struct {
	TimeZone string   `json:"timeZone" setpoint:"required" minLength:"1" description:"A name such as Europe/Berlin."`
	Open     []Window `json:"open" setpoint:"required" maxItems:"50" description:"If empty, no window ever opens."`
	Writes   string   `json:"writes,omitempty" enum:"All,Destructive" description:"Which writes wait. The default is All."`
}

// Window is a time of day on some days of the week.
type Window struct {
	Days []string `json:"days,omitempty" enum:"Mon,Tue,Wed,Thu,Fri,Sat,Sun" description:"The default is every day."`
	From string   `json:"from" setpoint:"required" description:"When it opens, such as 09:00."`
	To   string   `json:"to" setpoint:"required" description:"When it closes. Unless that is later, it is the next day."`
}

// Budget limits the destructive steps of all matching resources together.
type Budget struct {
	DestructiveStepsPerHour int32 `json:"destructiveStepsPerHour" setpoint:"required" minimum:"0"`
}

// Quota limits the matching resources in each matching namespace.
type Quota struct {
	Resources int `json:"resources" setpoint:"required" minimum:"0"`
}
