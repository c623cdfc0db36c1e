package workloads

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/libs/provider"
)

type template struct {
	Metadata templateMetadata `json:"metadata,omitzero"`
	Spec     pod.Spec         `json:"spec" setpoint:"required" description:"The spec of each Pod."`
}

type templateMetadata struct {
	Labels      map[string]string `json:"labels,omitempty" description:"The labels of each Pod."`
	Annotations map[string]string `json:"annotations,omitempty" description:"The annotations of each Pod."`
}

type selector struct {
	MatchLabels map[string]string `json:"matchLabels" setpoint:"required" description:"Labels that the template must have. They select nothing: a Pod belongs to what made it."`
}

// longRunningSpec has the fields shared by the kinds whose Pods run indefinitely.
type longRunningSpec struct {
	Selector        selector `json:"selector" setpoint:"required"`
	Template        template `json:"template" setpoint:"required" description:"What its Pods are made from. Their restartPolicy must be Always."`
	MinReadySeconds int32    `json:"minReadySeconds,omitempty" minimum:"0" description:"How long a Pod must have been Ready to count as available."`
}

func (t template) pod(name string) provider.Child {
	return provider.Child{
		KindName: podKindName(), Name: name, Labels: t.Metadata.Labels, Annotations: t.Metadata.Annotations, Spec: t.Spec,
	}
}

func (t template) labelled(key, value string) template {
	t.Metadata.Labels = with(t.Metadata.Labels, key, value)
	return t
}

func with(labels map[string]string, key, value string) map[string]string {
	all := make(map[string]string, len(labels)+1)
	maps.Copy(all, labels)
	all[key] = value
	return all
}

// unmatched returns the keys of the wanted labels that are absent or differ, sorted.
func unmatched(wanted, labels map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(wanted)), func(key string) bool {
		value, found := labels[key]
		return found && value == wanted[key]
	})
}

// problems collects what is wrong with a spec that has passed its schema.
type problems []string

// addIf records a problem at a path within the spec, if wrong is true.
func (p *problems) addIf(wrong bool, path, problem string) {
	if wrong {
		*p = append(*p, "spec."+path+": "+problem)
	}
}

func (p problems) err() error {
	if len(p) == 0 {
		return nil
	}
	return provider.Terminal(errors.New(strings.Join(p, "; ")))
}

func (t template) check() (wrong problems) {
	for _, problem := range t.Spec.Check() {
		wrong.addIf(true, fieldpath.Join("template.spec", problem.Path), problem.Problem)
	}
	return wrong
}

func (s longRunningSpec) check() problems {
	wrong := s.Template.check()
	wanted := s.Selector.MatchLabels
	wrong.addIf(len(wanted) == 0, "selector.matchLabels", "needs at least one label")
	for _, key := range unmatched(wanted, s.Template.Metadata.Labels) {
		wrong.addIf(true, "selector.matchLabels",
			fmt.Sprintf("%s=%s is not among spec.template.metadata.labels", key, wanted[key]))
	}
	policy := s.Template.Spec.RestartPolicy
	wrong.addIf(policy == pod.Never || policy == pod.OnFailure, "template.spec.restartPolicy",
		"must be Always; use a Job for work that ends")
	return wrong
}
