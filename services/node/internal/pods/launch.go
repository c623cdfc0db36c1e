package pods

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/environ"
	"github.com/setpoint/setpoint/services/node/internal/process"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

// resolve expands a container's variables and commands. It uses cached Secrets and ConfigMaps unless fresh is set.
func (p *pass) resolve(ctx context.Context, wanted pod.Container, fresh bool) (environ.Resolved, error) {
	own := pod.Spec{Containers: []pod.Container{wanted}, Volumes: p.volumesOf(wanted)}
	if err := p.readAll(ctx, own.Sources(), fresh); err != nil {
		return environ.Resolved{}, err
	}
	from := environ.Sources{Values: map[pod.Source]map[string]string{}, Fields: map[string]string{
		"metadata.name": p.Name, "metadata.namespace": p.Namespace, "metadata.uid": p.uid, "spec.nodeName": p.Node,
	}}
	for source, c := range p.contents {
		if c.variables != nil {
			from.Values[source] = c.variables
		}
	}
	if wanted.Image == "" {
		from.Base = map[string]string{"PATH": process.DefaultPath}
		for _, v := range p.spec.Volumes {
			from.Base[environ.VolumeVariable(v.Name)] = p.volumePath(v)
		}
	}
	return environ.Resolve(wanted, from)
}

// launch creates the folders that a container needs, and returns what to run.
func (p *pass) launch(wanted pod.Container, resolved environ.Resolved) (task.Launch, error) {
	launch := task.Launch{
		Image: wanted.Image, Command: resolved.Command, Args: resolved.Args, Env: resolved.Env,
		WorkingDir: p.workingDir(wanted), Grace: graceOf(p.spec),
		Limits: wanted.Resources.Limits.Amount(), Requests: wanted.Resources.Requested(),
	}
	for _, v := range p.spec.Volumes {
		if err := p.makeVolume(v); err != nil {
			return task.Launch{}, fmt.Errorf("make the volume %s: %w", v.Name, err)
		}
		for _, m := range wanted.VolumeMounts {
			if m.Name == v.Name {
				launch.Mounts = append(launch.Mounts, task.Mount{
					Source: filepath.Join(p.volumePath(v), m.SubPath), Target: m.MountPath,
					ReadOnly: m.ReadOnly || v.PersistentVolumeClaim.ReadOnly || hasFiles(v),
				})
			}
		}
	}
	return launch, os.MkdirAll(filepath.Join(p.dir, workDir), 0o700)
}

func (p *pass) workingDir(wanted pod.Container) string {
	switch first := slices.IndexFunc(p.spec.Volumes, pod.Volume.IsClaim); {
	case wanted.WorkingDir != "" || wanted.Image != "":
		return wanted.WorkingDir
	case first >= 0:
		return p.volumePath(p.spec.Volumes[first])
	default:
		return filepath.Join(p.dir, workDir)
	}
}
