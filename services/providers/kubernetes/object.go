package kubernetes

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/setpoint/setpoint/libs/provider"
)

const (
	// stampAnnotation has the UID of the resource that created an object.
	stampAnnotation = "setpoint.dev/uid"
	// lastAppliedAnnotation is kubectl's copy of an object, with a Secret's values in it.
	lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

	maxNameBytes = 253
)

// object is what the provider reads of a Secret, a ConfigMap or a Namespace.
type object struct {
	Metadata struct {
		UID               string            `json:"uid"`
		ResourceVersion   string            `json:"resourceVersion"`
		DeletionTimestamp string            `json:"deletionTimestamp"`
		Labels            map[string]string `json:"labels"`
		Annotations       map[string]string `json:"annotations"`
	} `json:"metadata"`
	Type string `json:"type"`
	// Data is in base64 for a Secret.
	Data map[string]string `json:"data"`
	// BinaryData is a ConfigMap's. Only others write it.
	BinaryData map[string]string `json:"binaryData"`
}

// section is one of the maps of an object.
type section string

const (
	data        section = "data"
	labels      section = "labels"
	annotations section = "annotations"
)

func (o *object) section(s section) map[string]string {
	switch s {
	case labels:
		return o.Metadata.Labels
	case annotations:
		return o.Metadata.Annotations
	default:
		return o.Data
	}
}

// body is the JSON of a create or of a merge patch, in which a nil value removes a key.
type body struct {
	Metadata struct {
		Name            string             `json:"name,omitempty"`
		UID             string             `json:"uid,omitempty"`
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Type string             `json:"type,omitempty"`
	Data map[string]*string `json:"data,omitempty"`
}

func (b *body) set(at entry, value *string) {
	into := &b.Data
	switch at.Section {
	case labels:
		into = &b.Metadata.Labels
	case annotations:
		into = &b.Metadata.Annotations
	}
	if *into == nil {
		*into = map[string]*string{}
	}
	(*into)[at.Key] = value
}

// inBase64 returns a map's values as a Secret stores them. An undeclared map stays nil.
func inBase64[V any](values map[string]V, text func(V) string) map[string]string {
	if values == nil {
		return nil
	}
	encoded := make(map[string]string, len(values))
	for key, value := range values {
		encoded[key] = base64.StdEncoding.EncodeToString([]byte(text(value)))
	}
	return encoded
}

// address says where an object is.
type address struct{ plural, namespace, name string }

func (a address) String() string { return a.namespace + "/" + a.name }

var (
	namePattern = lazyPattern(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	keyPattern  = lazyPattern(`^[-._a-zA-Z0-9]+$`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// check refuses what Kubernetes would not accept as a name, which also keeps it from changing a request's path.
func (a address) check() error {
	var err error
	if !namePattern().MatchString(a.name) {
		err = fmt.Errorf("%q is not a valid name in Kubernetes; use lower-case letters, digits, '-' and '.'", a.name)
	}
	return provider.Terminal(cmp.Or(checkNamespace(a.namespace), err))
}

func checkNamespace(name string) error {
	if !namePattern().MatchString(name) || strings.Contains(name, ".") {
		return fmt.Errorf("%q is not a valid namespace in Kubernetes; use lower-case letters, digits and '-'", name)
	}
	return nil
}

// send makes a request for the object at an address.
func (c *cluster) send(ctx context.Context, method string, at address, content any) (*object, error) {
	if err := at.check(); err != nil {
		return nil, err
	}
	if method == http.MethodPost {
		return c.call(ctx, method, content, "namespaces", at.namespace, at.plural)
	}
	return c.call(ctx, method, content, "namespaces", at.namespace, at.plural, at.name)
}

// get returns nil if the object does not exist.
func (c *cluster) get(ctx context.Context, at address) (*object, error) {
	found, err := c.send(ctx, http.MethodGet, at, nil)
	if notFound(err) {
		return nil, nil
	}
	return found, err
}
