package pod

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// ParseSpec reads a spec that has passed its schema.
func ParseSpec(text string) (Spec, error) {
	var s Spec
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return Spec{}, fmt.Errorf("read a Pod's spec: %w", err)
	}
	return s, nil
}

// Check returns what is wrong with a spec that has passed its schema, by paths within it.
func (s Spec) Check() []*jsondoc.Error {
	var c checker
	var volumes, containers []string
	for i, v := range s.Volumes {
		c.refuse(slices.Contains(volumes, v.Name), fieldpath.Index("volumes", i)+".name", "is given twice")
		volumes = append(volumes, v.Name)
	}
	for i, container := range s.Containers {
		at := fieldpath.Index("containers", i)
		c.refuse(slices.Contains(containers, container.Name), at+".name", "is given twice")
		containers = append(containers, container.Name)
		c.container(at, container, volumes)
	}
	return c.problems
}

type checker struct{ problems []*jsondoc.Error }

func (c *checker) refuse(wrong bool, path, problem string) {
	if wrong {
		c.problems = append(c.problems, &jsondoc.Error{Path: path, Problem: problem})
	}
}

func (c *checker) container(at string, container Container, volumes []string) {
	c.refuse(container.Image == "" && len(container.Command) == 0, at, "needs a command, or an image")
	c.refuse(container.WorkingDir != "" && !path.IsAbs(container.WorkingDir), at+".workingDir", "must be an absolute path")
	c.refuse(strings.Contains(strings.Join(container.Command, ""), "\x00"), at+".command", "must not contain a NUL")
	c.refuse(strings.Contains(strings.Join(container.Args, ""), "\x00"), at+".args", "must not contain a NUL")
	for i, v := range container.Env {
		if from := v.ValueFrom; from != nil {
			c.refuse(given(v.Value != "", from.SecretKeyRef != nil, from.FieldRef != nil) != 1,
				fieldpath.Index(at+".env", i), "needs exactly one of value, valueFrom.secretKeyRef and valueFrom.fieldRef")
		}
	}
	if p := container.ReadinessProbe; p != nil {
		c.refuse(given(p.Exec != nil, p.HTTPGet != nil, p.TCPSocket != nil) != 1, at+".readinessProbe",
			"needs exactly one of exec, httpGet and tcpSocket")
	}
	if container.Image == "" {
		c.refuse(len(container.VolumeMounts) > 0, at+".volumeMounts",
			"is only for an image; a process runs in its Pod's first volume, and finds each in $SETPOINT_VOLUME_NAME")
		return
	}
	for i, mount := range container.VolumeMounts {
		at := fieldpath.Index(at+".volumeMounts", i)
		c.refuse(!slices.Contains(volumes, mount.Name), at+".name",
			fmt.Sprintf("%q is not one of the Pod's volumes", mount.Name))
		c.refuse(!path.IsAbs(mount.MountPath), at+".mountPath", "must be an absolute path")
	}
}

func given(choices ...bool) int {
	return len(slices.DeleteFunc(choices, func(isGiven bool) bool { return !isGiven }))
}

// Secrets returns the names of the Secrets that the Pod reads, sorted and each once.
func (s Spec) Secrets() []string {
	var names []string
	for _, c := range s.Containers {
		for _, v := range c.Env {
			if v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil {
				names = append(names, v.ValueFrom.SecretKeyRef.Name)
			}
		}
		for _, source := range c.EnvFrom {
			names = append(names, source.SecretRef.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NeedsImages reports whether only a node with a Docker engine can run the Pod.
func (s Spec) NeedsImages() bool {
	return slices.ContainsFunc(s.Containers, func(c Container) bool { return c.Image != "" })
}
