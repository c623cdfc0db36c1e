package crossplane

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
)

const (
	externalNameAnnotation = "crossplane.io/external-name"
	pausedAnnotation       = "crossplane.io/paused"
	// beforeAnnotation is set by StopScript. It has the settings that the script replaces, for a later export.
	beforeAnnotation = "crossplane.setpoint.dev/before-import"

	deletionPolicy, orphan = "deletionPolicy", "Orphan"
)

// Export has the objects that kubectl has printed. The zero value is empty.
type Export struct {
	objects []*object
	// byAddress has the same objects, and secrets has the values of the Secrets among them.
	byAddress map[string]*object
	secrets   map[location]map[string]string
}

// location is a name in a namespace.
type location struct{ namespace, name string }

func (l location) String() string { return l.namespace + "/" + l.name }

// object is an object of Kubernetes. A cluster-scoped one has no namespace.
type object struct {
	location
	apiVersion, group, kind string
	doc                     map[string]any
}

func newObject(doc map[string]any) *object {
	o := &object{doc: doc}
	o.apiVersion, o.kind = o.text("apiVersion"), o.text("kind")
	o.namespace, o.name = o.text("metadata.namespace"), o.text("metadata.name")
	o.group, _ = manifest.SplitAPIVersion(o.apiVersion)
	return o
}

// Add adds an object, or says what is wrong with it.
func (e *Export) Add(doc map[string]any) *jsondoc.Error {
	o := newObject(doc)
	if doc["items"] != nil && o.kind == "" {
		return &jsondoc.Error{Problem: "is a List without its kind, which comes last; the export may have been cut off"}
	}
	for _, path := range []string{"apiVersion", "kind", "metadata.name"} {
		if o.text(path) == "" {
			return &jsondoc.Error{Path: path, Problem: "is required, as text"}
		}
	}
	for _, path := range []string{
		"metadata.labels", "metadata.annotations", "spec", "spec.forProvider", "spec.initProvider", "status.atProvider",
	} {
		if v, _ := jsondoc.Lookup(doc, path); v != nil && o.members(path) == nil {
			return &jsondoc.Error{Path: path, Problem: "must be an object, not " + jsondoc.TypeName(v)}
		}
	}
	if e.byAddress == nil {
		e.byAddress, e.secrets = map[string]*object{}, map[location]map[string]string{}
	}
	// kubectl lists an object once for each of its categories that was asked for.
	if first := e.byAddress[o.address()]; first != nil {
		if first.text("metadata.uid") != o.text("metadata.uid") {
			return &jsondoc.Error{Problem: "is given twice with different UIDs; import each cluster by itself"}
		}
		return nil
	}
	if o.isSecret() {
		values, problem := o.secretValues()
		if problem != nil {
			return problem
		}
		e.secrets[o.location] = values
	}
	o.undoStop()
	e.objects, e.byAddress[o.address()] = append(e.objects, o), o
	return nil
}

func (o *object) text(path string) string {
	v, _ := jsondoc.Lookup(o.doc, path)
	text, _ := v.(string)
	return text
}

func (o *object) members(path string) map[string]any {
	v, _ := jsondoc.Lookup(o.doc, path)
	members, _ := v.(map[string]any)
	return members
}

// elements returns the objects in a list.
func (o *object) elements(path string) (all []map[string]any) {
	v, _ := jsondoc.Lookup(o.doc, path)
	list, _ := v.([]any)
	for _, element := range list {
		if members, isObject := element.(map[string]any); isObject {
			all = append(all, members)
		}
	}
	return all
}

func (o *object) annotation(name string) string {
	text, _ := o.members("metadata.annotations")[name].(string)
	return text
}

// resource returns the object as kubectl names it within its namespace.
func (o *object) resource() string { return manifest.KindName(o.group, o.kind) + "/" + o.name }

func (o *object) address() string {
	if o.namespace == "" {
		return o.resource()
	}
	return o.resource() + " in " + o.namespace
}

func (o *object) isSecret() bool { return o.apiVersion == "v1" && o.kind == "Secret" }

func (o *object) isManaged() bool { return o.members("spec.forProvider") != nil }

func (o *object) isConfig() bool {
	return o.kind == "ProviderConfig" || o.kind == "ClusterProviderConfig"
}

func (o *object) secretValues() (map[string]string, *jsondoc.Error) {
	values := map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		members := o.members(field)
		for _, key := range slices.Sorted(maps.Keys(members)) {
			text, isText := members[key].(string)
			decoded, err := base64.StdEncoding.DecodeString(text)
			switch {
			case !isText || field == "data" && err != nil:
				return nil, &jsondoc.Error{Path: field, Problem: "has a value that is not valid, under the key " + key}
			case field == "data":
				text = string(decoded)
			}
			values[key] = text
		}
	}
	return values, nil
}

// settings returns what StopScript replaces.
func (o *object) settings() map[string]any {
	spec := o.members("spec")
	return map[string]any{
		"paused": o.annotation(pausedAnnotation), takeover.Policies: spec[takeover.Policies],
		deletionPolicy: spec[deletionPolicy],
	}
}

// undoStop gives an object the settings that it had before StopScript ran.
func (o *object) undoStop() {
	before, err := jsondoc.ParseObject(o.annotation(beforeAnnotation))
	if spec := o.members("spec"); err == nil && spec != nil && o.annotation(beforeAnnotation) != "" {
		spec[takeover.Policies], spec[deletionPolicy] = before[takeover.Policies], before[deletionPolicy]
		o.members("metadata.annotations")[pausedAnnotation] = before["paused"]
	}
}

func (o *object) isPaused() bool {
	policies, given := o.members("spec")[takeover.Policies].([]any)
	return o.annotation(pausedAnnotation) == "true" || given && len(policies) == 0
}

// isNot reports whether the object has a condition, and that is not true.
func (o *object) isNot(condition string) bool {
	return slices.ContainsFunc(o.elements("status.conditions"), func(c map[string]any) bool {
		return c["type"] == condition && c["status"] != "True"
	})
}

// whyNotImported says why a managed resource must stay with Crossplane, or returns "".
func (o *object) whyNotImported() string {
	const create = "crossplane.io/external-create-"
	// These are times in UTC, which sort as text does.
	outcome := max(o.annotation(create+"succeeded"), o.annotation(create+"failed"))
	fields := jsondoc.Encode(o.members("spec"))
	switch hasID := o.text("status.atProvider.id") != ""; {
	case o.text("metadata.deletionTimestamp") != "":
		return "it is being deleted"
	case o.annotation(create+"pending") > outcome:
		return "Crossplane does not know the outcome of its create; find that out, as Crossplane's message says"
	case !hasID && (o.annotation(externalNameAnnotation) == "" || o.isNot("Ready") || o.isNot("Synced") && !o.isPaused()):
		return "Crossplane has not seen its external resource yet"
	case slices.ContainsFunc([]string{`"$from":`, `"$join":`, `"$json":`}, func(key string) bool {
		return strings.Contains(fields, key)
	}):
		return "its spec has a key that would be a reference in Setpoint"
	default:
		return ""
	}
}

// eachSecretRef calls visit for each SecretRef within a value.
func eachSecretRef(v any, isRef bool, visit func(ref map[string]any)) {
	list, _ := v.([]any)
	for _, element := range list {
		eachSecretRef(element, isRef, visit)
	}
	members, _ := v.(map[string]any)
	if _, named := members["name"].(string); isRef && named {
		visit(members)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		eachSecretRef(members[name], name == "secretRef" || strings.HasSuffix(name, "SecretRef"), visit)
	}
}
