// Package environ works out a container's variables and command line. It does no I/O,
// and none of its errors holds a value.
package environ

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/pod"
)

// maxBytes exceeds what any system allows for a program's arguments and variables. Without a limit,
// variables that each repeat the previous one could fill the agent's memory.
const maxBytes = 4 << 20

// Sources are what variables are made from.
type Sources struct {
	// Base has the default variables, which the container can override.
	Base map[string]string
	// Fields has the Pod's fields, by path.
	Fields map[string]string
	// Values has the values of each Secret and ConfigMap that exists.
	Values map[pod.Source]map[string]string
}

// Resolved is a container's variables and commands, with all references expanded.
type Resolved struct {
	Env, Command, Args, Probe []string
}

// Resolve expands a container's variables and commands. Its error says what is missing.
func Resolve(c pod.Container, from Sources) (Resolved, error) {
	r := resolver{Sources: from, values: map[string]string{}, bytesLeft: maxBytes}
	maps.Copy(r.values, from.Base)
	for _, source := range c.EnvFrom {
		for key, value := range r.valuesOf(source.Source()) {
			r.values[source.Prefix+key] = value
		}
	}
	for _, v := range c.Env {
		r.variable(v)
	}
	resolved := Resolved{Command: r.expandAll(c.Command), Args: r.expandAll(c.Args)}
	if p := c.ReadinessProbe; p != nil && p.Exec != nil {
		resolved.Probe = r.expandAll(p.Exec.Command)
	}
	for _, name := range slices.Sorted(maps.Keys(r.values)) {
		if strings.ContainsAny(name, "=\x00") {
			r.fail("%q cannot be the name of a variable", name)
		} else if strings.Contains(r.values[name], "\x00") {
			r.fail("the value of %s contains a NUL, which no variable can", name)
		}
		resolved.Env = append(resolved.Env, name+"="+r.values[name])
	}
	return resolved, r.err
}

type resolver struct {
	Sources
	values    map[string]string
	bytesLeft int
	err       error
}

func (r *resolver) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *resolver) valuesOf(source pod.Source, optional bool) map[string]string {
	values, exists := r.Values[source]
	if !exists && !optional {
		r.fail("waiting for %s, which does not exist", source)
	}
	return values
}

func (r *resolver) variable(v pod.EnvVar) {
	switch source, ref := v.Key(); {
	case v.ValueFrom != nil && v.ValueFrom.FieldRef != nil:
		r.values[v.Name] = r.Fields[v.ValueFrom.FieldRef.FieldPath]
	case ref != nil:
		if value, ok := r.valuesOf(source, ref.Optional)[ref.Key]; ok {
			r.values[v.Name] = value
		} else if !ref.Optional {
			r.fail("waiting for %s to have the key %q", source, ref.Key)
		}
	default:
		r.values[v.Name] = r.expand(v.Value)
	}
}

func (r *resolver) expand(text string) string {
	expanded, fits := expand(text, r.values, r.bytesLeft)
	r.bytesLeft -= len(expanded)
	if !fits {
		r.bytesLeft = 0
		r.fail("its variables and command line expand to more than %d MiB", maxBytes>>20)
	}
	return expanded
}

func (r *resolver) expandAll(words []string) (expanded []string) {
	for _, word := range words {
		expanded = append(expanded, r.expand(word))
	}
	return expanded
}

// VolumeVariable returns the variable in which a process finds a volume.
func VolumeVariable(volume string) string {
	return "SETPOINT_VOLUME_" + strings.ToUpper(strings.ReplaceAll(volume, "-", "_"))
}
