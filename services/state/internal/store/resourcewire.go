package store

import (
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// A Resource is a public type, and so has no generated codec. The writer encodes each revision
// under the lock, where reflection would be a tenth of its work. These are the
// fields of a usual one; any other resource is left to package proto.
const (
	resourceAPIVersion, resourceKind, resourceMetadata, resourceSpec, resourceStatus = 1, 2, 3, 4, 5

	metaName, metaNamespace, metaUID, metaLabels, metaAnnotations = 1, 2, 3, 4, 5
	metaGeneration, metaVersion, metaCreated, metaFinalizers      = 6, 7, 8, 10

	// These are of a map's entry, and the seconds and nanoseconds of a time.
	firstField, secondField = 1, 2
)

func usual(r *apiv1.Resource) bool {
	m := r.GetMetadata()
	return m.GetCreationTimestamp() != nil && m.GetDeletionTimestamp() == nil && len(m.GetOwnerReferences())+len(r.GetData())+len(r.GetStringData()) == 0 &&
		len(r.ProtoReflect().GetUnknown())+len(m.ProtoReflect().GetUnknown()) == 0
}

// appendResource encodes r, with the spec last if it can.
func appendResource(to []byte, r *apiv1.Resource) ([]byte, error) {
	if !usual(r) {
		return proto.MarshalOptions{}.MarshalAppend(to, r)
	}
	w, m := wire{bytes: to}, r.GetMetadata()
	w.text(resourceAPIVersion, r.GetApiVersion())
	w.text(resourceKind, r.GetKind())
	metadata := w.open(resourceMetadata)
	w.text(metaName, m.GetName())
	w.text(metaNamespace, m.GetNamespace())
	w.text(metaUID, m.GetUid())
	w.entries(metaLabels, m.GetLabels())
	w.entries(metaAnnotations, m.GetAnnotations())
	w.number(metaGeneration, m.GetGeneration())
	w.text(metaVersion, m.GetResourceVersion())
	created := w.open(metaCreated)
	w.number(firstField, m.GetCreationTimestamp().GetSeconds())
	w.number(secondField, int64(m.GetCreationTimestamp().GetNanos()))
	w.close(created)
	for _, finalizer := range m.GetFinalizers() {
		w.element(metaFinalizers, finalizer)
	}
	w.close(metadata)
	w.text(resourceStatus, r.GetStatus())
	w.text(resourceSpec, r.GetSpec())
	if w.mangled {
		return proto.MarshalOptions{}.MarshalAppend(to, r) // It words the error.
	}
	return w.bytes, nil
}

// wire appends fields to an encoded message.
type wire struct {
	bytes []byte
	// mangled says that some text was not UTF-8, and could not be decoded again.
	mangled bool
}

func (w *wire) element(field protowire.Number, s string) {
	w.bytes, w.mangled = protowire.AppendString(protowire.AppendTag(w.bytes, field, protowire.BytesType), s), w.mangled || !utf8.ValidString(s)
}

func (w *wire) text(field protowire.Number, s string) {
	if s != "" {
		w.element(field, s)
	}
}

func (w *wire) number(field protowire.Number, n int64) {
	if n != 0 {
		w.bytes = protowire.AppendVarint(protowire.AppendTag(w.bytes, field, protowire.VarintType), uint64(n))
	}
}

func (w *wire) entries(field protowire.Number, m map[string]string) {
	for name, value := range m {
		entry := w.open(field)
		w.element(firstField, name)
		w.element(secondField, value)
		w.close(entry)
	}
}

// open starts a message within this one, and returns the place that close takes.
func (w *wire) open(field protowire.Number) int {
	w.bytes = protowire.AppendTag(w.bytes, field, protowire.BytesType)
	return len(w.bytes)
}

func (w *wire) close(place int) {
	var room [10]byte
	w.bytes = slices.Insert(w.bytes, place, protowire.AppendVarint(room[:0], uint64(len(w.bytes)-place))...)
}
