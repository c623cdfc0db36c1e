// Package manifest converts between a resource and its manifest, the JSON object that users write, and formats the
// names of resources.
package manifest

import (
	"strings"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// DefaultNamespace holds the resources that name none.
const DefaultNamespace = "default"

// CoreGroup is the name that a request uses for the empty group.
const CoreGroup = "core"

// SplitAPIVersion splits "group/version". The core group is "".
func SplitAPIVersion(apiVersion string) (group, version string) {
	if group, version, ok := strings.Cut(apiVersion, "/"); ok {
		return group, version
	}
	return "", apiVersion
}

// APIVersion is the inverse of SplitAPIVersion.
func APIVersion(group, version string) string {
	if group == "" {
		return version
	}
	return group + "/" + version
}

// KindName returns "role.postgres.setpoint.dev", or "secret" in the core group.
func KindName(group, kind string) string {
	if group == "" {
		return strings.ToLower(kind)
	}
	return strings.ToLower(kind) + "." + group
}

// KindIndex finds the kinds of many resources.
type KindIndex map[[2]string]*apiv1.Kind

// IndexKinds indexes kinds by their names and their aliases.
func IndexKinds(kinds []*apiv1.Kind) KindIndex {
	index := KindIndex{}
	for _, k := range kinds {
		for _, alias := range k.GetAliases() {
			index[[2]string{alias.GetApiVersion(), alias.GetKind()}] = k
		}
	}
	// A kind's own name wins over another's alias.
	for _, k := range kinds {
		index[[2]string{APIVersion(k.GetGroup(), k.GetVersion()), k.GetKind()}] = k
	}
	return index
}

// Of returns the kind of a resource, or nil.
func (index KindIndex) Of(r *apiv1.Resource) *apiv1.Kind {
	return index[[2]string{r.GetApiVersion(), r.GetKind()}]
}

// FullName returns "role.postgres.setpoint.dev/app".
func FullName(r *apiv1.Resource) string {
	group, _ := SplitAPIVersion(r.GetApiVersion())
	return KindName(group, r.GetKind()) + "/" + r.GetMetadata().GetName()
}

// ShortName returns "role/app".
func ShortName(r *apiv1.Resource) string {
	group, _ := SplitAPIVersion(r.GetApiVersion())
	return ShortKind(KindName(group, r.GetKind())) + "/" + r.GetMetadata().GetName()
}

// ShortKind returns "role" for "role.postgres.setpoint.dev". The words "secret" and "configmap" stand for the core
// kinds, so another kind with such a name keeps the start of its group, as in "secret.kubernetes".
func ShortKind(kind string) string {
	word, group, _ := strings.Cut(kind, ".")
	if group == "" || group == CoreGroup || word != "secret" && word != "configmap" {
		return word
	}
	start, _, _ := strings.Cut(group, ".")
	return word + "." + start
}

// Ref returns a reference to whichever resource has r's name. Its kind is never
// ambiguous.
func Ref(r *apiv1.Resource) *apiv1.ResourceRef {
	group, _ := SplitAPIVersion(r.GetApiVersion())
	if group == "" {
		group = CoreGroup
	}
	return &apiv1.ResourceRef{
		Kind:      KindName(group, r.GetKind()),
		Namespace: r.GetMetadata().GetNamespace(),
		Name:      r.GetMetadata().GetName(),
	}
}

// Selector matches whichever resource has r's name.
func Selector(r *apiv1.Resource) *apiv1.Selector {
	ref := Ref(r)
	return &apiv1.Selector{Kind: ref.GetKind(), Namespace: ref.GetNamespace(), Fields: "metadata.name=" + ref.GetName()}
}

// The annotations that mean something to Setpoint.
const (
	ExternalName    = "setpoint.dev/external-name"
	Paused          = "setpoint.dev/paused"
	PollInterval    = "setpoint.dev/poll-interval"
	CreatePending   = "setpoint.dev/external-create-pending"
	CreateSucceeded = "setpoint.dev/external-create-succeeded"
	CreateFailed    = "setpoint.dev/external-create-failed"
)

// SetLabel names the apply set that a resource is a member of.
const SetLabel = "setpoint.dev/set"

// AnnotationKey returns the stored form of an annotation's key. It maps Crossplane's keys to the equivalent keys
// of Setpoint.
func AnnotationKey(key string) string {
	if name, ok := strings.CutPrefix(key, "crossplane.io/"); ok {
		switch ours := "setpoint.dev/" + name; ours {
		case ExternalName, Paused, PollInterval, CreatePending, CreateSucceeded, CreateFailed:
			return ours
		}
	}
	return key
}

// Command formats a CLI command on a resource, for a message. It drops the group from kind, except from that of a data
// source, whose short name may stand for another kind.
func Command(verb, kind, namespace, name string, flags ...string) string {
	if _, group, _ := strings.Cut(kind, "."); !strings.HasPrefix(group, "data.") {
		kind = ShortKind(kind)
	}
	return CommandInFull(verb, kind, namespace, name, flags...)
}

// CommandInFull is like Command, but keeps the group, for a kind that is ambiguous without it.
func CommandInFull(verb, kind, namespace, name string, flags ...string) string {
	words := append([]string{"setpoint", verb, kind + "/" + name}, flags...)
	if namespace != DefaultNamespace && namespace != "" {
		words = append(words, "-n", namespace)
	}
	return "`" + strings.Join(words, " ") + "`"
}
