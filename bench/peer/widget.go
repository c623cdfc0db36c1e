package main

import (
	"maps"

	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	widgetGroup   = "sim.setpoint.dev"
	widgetVersion = "v1"
)

// Widget is the namespaced managed resource that widgets.yaml defines.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   WidgetSpec                 `json:"spec"`
	Status xpv2.ManagedResourceStatus `json:"status,omitzero"`
}

var _ resource.ModernManaged = (*Widget)(nil)

type WidgetSpec struct {
	xpv2.ManagedResourceSpec `json:",inline"`

	ForProvider WidgetParameters `json:"forProvider"`
}

type WidgetParameters struct {
	Data WidgetData `json:"data"`
}

// WidgetData is what the external system keeps.
type WidgetData struct {
	Serial   int64             `json:"serial"`
	Colour   string            `json:"colour"`
	Replicas int64             `json:"replicas"`
	Tags     map[string]string `json:"tags,omitempty"`
	Notes    string            `json:"notes,omitempty"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Widget `json:"items"`
}

func (d WidgetData) equal(other WidgetData) bool {
	return d.Serial == other.Serial && d.Colour == other.Colour && d.Replicas == other.Replicas &&
		d.Notes == other.Notes && maps.Equal(d.Tags, other.Tags)
}

func (d WidgetData) clone() WidgetData {
	d.Tags = maps.Clone(d.Tags)
	return d
}

func (w *Widget) externalName() string { return w.Namespace + "/" + w.Name }

func (w *Widget) GetCondition(t xpv2.ConditionType) xpv2.Condition { return w.Status.GetCondition(t) }

func (w *Widget) SetConditions(c ...xpv2.Condition) { w.Status.SetConditions(c...) }

func (w *Widget) GetManagementPolicies() xpv2.ManagementPolicies { return w.Spec.ManagementPolicies }

func (w *Widget) SetManagementPolicies(p xpv2.ManagementPolicies) { w.Spec.ManagementPolicies = p }

func (w *Widget) GetProviderConfigReference() *xpv2.ProviderConfigReference {
	return w.Spec.ProviderConfigReference
}

func (w *Widget) SetProviderConfigReference(r *xpv2.ProviderConfigReference) {
	w.Spec.ProviderConfigReference = r
}

func (w *Widget) GetWriteConnectionSecretToReference() *xpv2.LocalSecretReference {
	return w.Spec.WriteConnectionSecretToReference
}

func (w *Widget) SetWriteConnectionSecretToReference(r *xpv2.LocalSecretReference) {
	w.Spec.WriteConnectionSecretToReference = r
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := &Widget{}
	w.copyInto(out)
	return out
}

func (w *Widget) copyInto(out *Widget) {
	out.TypeMeta = w.TypeMeta
	w.DeepCopyInto(&out.ObjectMeta)
	w.Spec.DeepCopyInto(&out.Spec.ManagedResourceSpec)
	out.Spec.ForProvider.Data = w.Spec.ForProvider.Data.clone()
	w.Status.DeepCopyInto(&out.Status)
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	out := &WidgetList{TypeMeta: l.TypeMeta, Items: make([]Widget, len(l.Items))}
	l.DeepCopyInto(&out.ListMeta)
	for i := range l.Items {
		l.Items[i].copyInto(&out.Items[i])
	}
	return out
}
