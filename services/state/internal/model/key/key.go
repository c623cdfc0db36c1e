// Package key spells the one string that names a resource in the store:
// "role.postgres.setpoint.dev/default/app". No part may contain a slash, so the
// keys of a kind, and of a namespace within it, share a prefix.
package key

import (
	"strings"
	"sync/atomic"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// New joins a kind's name, a namespace (empty for a kind without) and a name.
func New(kind, namespace, name string) string {
	return kind + "/" + namespace + "/" + name
}

// Of returns a stored resource's key.
func Of(r *apiv1.Resource) string {
	return New(KindOf(r), r.GetMetadata().GetNamespace(), r.GetMetadata().GetName())
}

// KindOf returns the name of a resource's kind.
func KindOf(r *apiv1.Resource) string {
	place := &spellings[(len(r.GetApiVersion())+7*len(r.GetKind()))%len(spellings)]
	s := place.Load()
	if s == nil || s.apiVersion != r.GetApiVersion() || s.kind != r.GetKind() {
		group, _ := manifest.SplitAPIVersion(r.GetApiVersion())
		s = &spelling{r.GetApiVersion(), r.GetKind(), manifest.KindName(group, r.GetKind())}
		place.Store(s)
	}
	return s.name
}

// spellings has the latest answers of KindOf, which is asked dozens of times in each pass.
var spellings [32]atomic.Pointer[spelling]

type spelling struct{ apiVersion, kind, name string }

// Split is the inverse of New.
func Split(key string) (kind, namespace, name string) {
	kind, rest, _ := strings.Cut(key, "/")
	namespace, name, _ = strings.Cut(rest, "/")
	return kind, namespace, name
}

// Ref returns a key as the API spells it.
func Ref(key string) *apiv1.ResourceRef {
	kind, namespace, name := Split(key)
	return &apiv1.ResourceRef{Kind: kind, Namespace: namespace, Name: name}
}

// Prefix returns what the keys of a kind share, within a namespace if one is given.
func Prefix(kind, namespace string) string {
	if namespace == "" {
		return kind + "/"
	}
	return kind + "/" + namespace + "/"
}

// Short returns "role/app".
func Short(key string) string {
	kind, _, name := Split(key)
	kind, _, _ = strings.Cut(kind, ".")
	return kind + "/" + name
}

// ShortWithNamespace is Short with the namespace, for a reader who may be in another.
func ShortWithNamespace(key string) string {
	if _, namespace, _ := Split(key); namespace != "" {
		return Short(key) + " in namespace " + namespace
	}
	return Short(key)
}

// Topic stands for the changes to one resource, or with no name to all of a kind in a
// namespace. Resources follow a topic as they refer to a key, which it never equals.
func Topic(kind, namespace, name string) string { return "~" + New(kind, namespace, name) }

// WrittenBy is the topic of the resources that are to write the connection secret with a key. It wakes none of them.
func WrittenBy(secret string) string { return ">" + secret }
