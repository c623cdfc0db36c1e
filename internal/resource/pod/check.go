package pod

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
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
		at := fieldpath.Index("volumes", i)
		c.refuse(slices.Contains(volumes, v.Name), at+".name", "is given twice")
		volumes = append(volumes, v.Name)
		c.volume(at, v, s.Containers)
	}
	for i, container := range s.Containers {
		at := fieldpath.Index("containers", i)
		c.refuse(slices.Contains(containers, container.Name), at+".name", "is given twice")
		containers = append(containers, container.Name)
		c.container(at, container, s.Volumes)
	}
	c.refuse(s.HostNetwork != nil && !*s.HostNetwork, "hostNetwork", "cannot be false"+ownNetwork)
	return c.problems
}

const ownNetwork = ", since every container uses the node's own network"

type checker struct{ problems []*jsondoc.Error }

func (c *checker) refuse(wrong bool, path, problem string) {
	if wrong {
		c.problems = append(c.problems, &jsondoc.Error{Path: path, Problem: problem})
	}
}

func (c *checker) container(at string, container Container, volumes []Volume) {
	c.refuse(container.Image == "" && len(container.Command) == 0, at, "needs a command, or an image")
	c.refuse(container.WorkingDir != "" && !path.IsAbs(container.WorkingDir), at+".workingDir", "must be an absolute path")
	c.refuse(strings.Contains(strings.Join(container.Command, ""), "\x00"), at+".command", "must not contain a NUL")
	c.refuse(strings.Contains(strings.Join(container.Args, ""), "\x00"), at+".args", "must not contain a NUL")
	c.variables(at, container)
	c.ports(at, container)
	c.resources(at+".resources", container.Resources)
	if container.Image == "" {
		c.refuse(len(container.VolumeMounts) > 0, at+".volumeMounts",
			"is only for an image; a process finds each volume of its Pod in $SETPOINT_VOLUME_NAME")
		c.refuse(container.ImagePullPolicy != "", at+".imagePullPolicy", "is only for an image")
		c.refuse(container.Resources.Limits.Amount() != Amount{}, at+".resources.limits",
			"is only for an image; nothing holds a process to a limit, but it can have requests")
		return
	}
	for i, mount := range container.VolumeMounts {
		c.mount(fieldpath.Index(at+".volumeMounts", i), mount, volumes)
	}
}

func (c *checker) variables(at string, container Container) {
	for i, v := range container.Env {
		if from := v.ValueFrom; from != nil {
			c.refuse(given(v.Value != "", from.SecretKeyRef != nil, from.ConfigMapKeyRef != nil, from.FieldRef != nil) != 1,
				fieldpath.Index(at+".env", i),
				"needs exactly one of value, valueFrom.secretKeyRef, valueFrom.configMapKeyRef and valueFrom.fieldRef")
		}
	}
	for i, from := range container.EnvFrom {
		c.refuse(given(from.SecretRef != nil, from.ConfigMapRef != nil) != 1, fieldpath.Index(at+".envFrom", i),
			"needs exactly one of secretRef and configMapRef")
	}
}

func (c *checker) ports(at string, container Container) {
	for i, port := range container.Ports {
		c.refuse(port.HostPort != 0 && port.HostPort != port.ContainerPort, fieldpath.Index(at+".ports", i)+".hostPort",
			"must be the same as containerPort"+ownNetwork)
	}
	p := container.ReadinessProbe
	if p == nil {
		return
	}
	at += ".readinessProbe"
	c.refuse(given(p.Exec != nil, p.HTTPGet != nil, p.TCPSocket != nil) != 1, at,
		"needs exactly one of exec, httpGet and tcpSocket")
	const badPort = "must be a number from 1 to 65535, or the name of one of the container's ports"
	c.refuse(p.HTTPGet != nil && container.ProbePort() == 0, at+".httpGet.port", badPort)
	c.refuse(p.TCPSocket != nil && container.ProbePort() == 0, at+".tcpSocket.port", badPort)
}

// ProbePort returns the number of the port that the readiness probe asks, or 0 if it has no valid one.
func (c Container) ProbePort() int32 {
	var port any
	if p := c.ReadinessProbe; p != nil && p.HTTPGet != nil {
		port = p.HTTPGet.Port
	} else if p != nil && p.TCPSocket != nil {
		port = p.TCPSocket.Port
	}
	if name, named := port.(string); named {
		if i := slices.IndexFunc(c.Ports, func(p Port) bool { return p.Name == name }); i >= 0 && name != "" {
			return c.Ports[i].ContainerPort
		}
		return 0
	}
	number, err := strconv.ParseUint(fmt.Sprint(port), 10, 16)
	if err != nil {
		return 0
	}
	return int32(number)
}

func given(choices ...bool) int {
	return len(slices.DeleteFunc(choices, func(isGiven bool) bool { return !isGiven }))
}

// NeedsImages reports whether only a node with a Docker engine can run the Pod.
func (s Spec) NeedsImages() bool {
	return slices.ContainsFunc(s.Containers, func(c Container) bool { return c.Image != "" })
}
