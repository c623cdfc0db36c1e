package manifest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Depth is how deeply a manifest or a status may nest: each wraps a document
// that may be limits.Depth deep.
const Depth = limits.Depth + 4

// Encode returns a resource's manifest as a jsondoc value, without empty fields.
func Encode(r *apiv1.Resource) (map[string]any, error) {
	doc := map[string]any{
		"apiVersion": r.GetApiVersion(), "kind": r.GetKind(), "metadata": encodeMetadata(r.GetMetadata()),
	}
	for field, text := range map[string]string{"spec": r.GetSpec(), "status": r.GetStatus()} {
		if text == "" {
			continue
		}
		v, err := jsondoc.ParseDepth(text, Depth)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", ShortName(r), field, err)
		}
		doc[field] = v
	}
	if spec, _ := doc["spec"].(map[string]any); TopLevelFields(r.GetApiVersion(), r.GetKind()) != nil {
		delete(doc, "spec")
		maps.Copy(doc, spec)
	}
	putMap(doc, "stringData", r.GetStringData())
	data := map[string]string{}
	for key, value := range r.GetData() {
		data[key] = base64.StdEncoding.EncodeToString(value)
	}
	putMap(doc, "data", data)
	return doc, nil
}

func encodeMetadata(m *apiv1.Metadata) map[string]any {
	doc := map[string]any{}
	for field, text := range map[string]string{
		"name":              m.GetName(),
		"namespace":         m.GetNamespace(),
		"uid":               m.GetUid(),
		"resourceVersion":   m.GetResourceVersion(),
		"creationTimestamp": Time(m.GetCreationTimestamp()),
		"deletionTimestamp": Time(m.GetDeletionTimestamp()),
	} {
		if text != "" {
			doc[field] = text
		}
	}
	if m.GetGeneration() != 0 {
		doc["generation"] = json.Number(strconv.FormatInt(m.GetGeneration(), 10))
	}
	putMap(doc, "labels", m.GetLabels())
	putMap(doc, "annotations", m.GetAnnotations())
	var finalizers, owners []any
	for _, finalizer := range m.GetFinalizers() {
		finalizers = append(finalizers, finalizer)
	}
	for _, o := range m.GetOwnerReferences() {
		owners = append(owners, map[string]any{
			"apiVersion": o.GetApiVersion(), "kind": o.GetKind(), "name": o.GetName(), "uid": o.GetUid(),
		})
	}
	if finalizers != nil {
		doc["finalizers"] = finalizers
	}
	if owners != nil {
		doc["ownerReferences"] = owners
	}
	return doc
}

// Time spells a time as manifests do, or returns "" for none.
func Time(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format(time.RFC3339)
}

func putMap(doc map[string]any, field string, values map[string]string) {
	if len(values) == 0 {
		return
	}
	object := make(map[string]any, len(values))
	for key, value := range values {
		object[key] = value
	}
	doc[field] = object
}
