// Package key builds and parses the string that identifies a resource in the store, such as
// "role.postgres.setpoint.dev/default/app". No part may contain a slash, so the keys of a kind, and of a namespace
// within it, share a prefix.
package key

import (
	"strings"
	"sync/atomic"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// New returns the key for a kind's full name, a namespace and a name. The namespace is empty for a cluster-scoped
// kind.
func New(kind, namespace, name string) string {
	return kind + "/" + namespace + "/" + name
}

// Of returns a stored resource's key.
func Of(r *apiv1.Resource) string {
	return New(KindOf(r), r.GetMetadata().GetNamespace(), r.GetMetadata().GetName())
}

// KindOf returns the full name of a resource's kind.
func KindOf(r *apiv1.Resource) string {
	slot := &kindNames[(len(r.GetApiVersion())+7*len(r.GetKind()))%len(kindNames)]
	s := slot.Load()
	if s == nil || s.apiVersion != r.GetApiVersion() || s.kind != r.GetKind() {
		group, _ := manifest.SplitAPIVersion(r.GetApiVersion())
		s = &cachedName{r.GetApiVersion(), r.GetKind(), manifest.KindName(group, r.GetKind())}
		slot.Store(s)
	}
	return s.name
}

// kindNames caches the latest results of KindOf, which is called dozens of times in each pass.
var kindNames [32]atomic.Pointer[cachedName]

type cachedName struct{ apiVersion, kind, name string }

// Split is the inverse of New.
func Split(key string) (kind, namespace, name string) {
	kind, rest, _ := strings.Cut(key, "/")
	namespace, name, _ = strings.Cut(rest, "/")
	return kind, namespace, name
}

// Ref returns a key as a reference in the API.
func Ref(key string) *apiv1.ResourceRef {
	kind, namespace, name := Split(key)
	return &apiv1.ResourceRef{Kind: kind, Namespace: namespace, Name: name}
}

// Prefix returns the common prefix of a kind's keys, within a namespace if one is given.
func Prefix(kind, namespace string) string {
	if namespace == "" {
		return kind + "/"
	}
	return kind + "/" + namespace + "/"
}

// IsKindPrefix reports whether a target is the Prefix of a kind in all namespaces. The one within a namespace is a
// target like any other: the selectors that have yet to choose refer to it.
func IsKindPrefix(target string) bool {
	kind, _, _ := Split(target)
	return target == Prefix(kind, "")
}

// Short returns the name that messages use, such as "role/app".
func Short(key string) string {
	kind, _, name := Split(key)
	return manifest.ShortKind(kind) + "/" + name
}

// ShortWithNamespace is like Short, but adds the namespace for a reader who may be working in another one.
func ShortWithNamespace(key string) string {
	if _, namespace, _ := Split(key); namespace != "" {
		return Short(key) + " in namespace " + namespace
	}
	return Short(key)
}

// Topic returns the topic for changes to one resource or, if name is empty, to all resources of a kind in a
// namespace. Resources follow a topic in the same way that they refer to a key. A topic never equals a key.
func Topic(kind, namespace, name string) string { return "~" + New(kind, namespace, name) }

// LabelTopic returns the topic for changes to the resources of a kind in a namespace that have a label. The label is
// given as NAME=VALUE, or as NAME for any value. With an empty label, the result is a prefix of all such topics.
func LabelTopic(kind, namespace, label string) string { return Topic(kind, namespace, "?"+label) }

// IsTopic reports whether a target is a topic rather than a key.
func IsTopic(target string) bool { return strings.HasPrefix(target, "~") }

// WrittenBy returns the topic under which the resources that write a connection secret are listed, given the
// Secret's key. It is used only to look them up, and never wakes them.
func WrittenBy(secret string) string { return ">" + secret }
