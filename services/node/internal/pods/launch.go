package pods

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/setpoint/setpoint/internal/resource/pod"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/node/internal/environ"
	"github.com/setpoint/setpoint/services/node/internal/process"
	"github.com/setpoint/setpoint/services/node/internal/task"
)

// resolve expands a container's variables and commands. It uses cached Secrets unless fresh is set.
func (p *pass) resolve(ctx context.Context, wanted pod.Container, fresh bool) (environ.Resolved, error) {
	for _, name := range (pod.Spec{Containers: []pod.Container{wanted}}).Secrets() {
		if _, known := p.secrets[name]; !known || fresh && p.permit.answered {
			if err := p.readSecret(ctx, name); err != nil && !known {
				return environ.Resolved{}, err
			}
		}
	}
	from := environ.Sources{Secrets: maps.Clone(p.secrets), Fields: map[string]string{
		"metadata.name": p.Name, "metadata.namespace": p.Namespace, "metadata.uid": p.uid, "spec.nodeName": p.Node,
	}}
	maps.DeleteFunc(from.Secrets, func(_ string, values map[string]string) bool { return values == nil })
	if wanted.Image == "" {
		from.Base = map[string]string{"PATH": process.DefaultPath}
		for _, v := range p.spec.Volumes {
			from.Base[environ.VolumeVariable(v.Name)] = p.Folder.Volume(p.Namespace, v.PersistentVolumeClaim.ClaimName)
		}
	}
	return environ.Resolve(wanted, from)
}

// readSecret caches a Secret's values, or nil if it does not exist.
func (p *pass) readSecret(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	got, err := p.Direct.Get(ctx, &apiv1.GetRequest{
		Ref: &apiv1.ResourceRef{Kind: "secret.core", Namespace: p.Namespace, Name: name}, Reveal: true,
	})
	var values map[string]string
	if err == nil {
		values = map[string]string{}
		maps.Copy(values, got.GetResource().GetStringData())
		for key, value := range got.GetResource().GetData() {
			values[key] = string(value)
		}
	} else if status.Code(err) != codes.NotFound {
		return fmt.Errorf("cannot read secret/%s: %s", name, status.Convert(err).Message())
	}
	if p.secrets == nil {
		p.secrets = map[string]map[string]string{}
	}
	p.secrets[name] = values
	return nil
}

func (t *localPod) secretValues() (all []string) {
	for _, values := range t.secrets {
		all = slices.AppendSeq(all, maps.Values(values))
	}
	return all
}

// launch creates the folders that a container needs, and returns what to run.
func (p *pass) launch(wanted pod.Container, resolved environ.Resolved) (task.Launch, error) {
	launch := task.Launch{
		Image: wanted.Image, Command: resolved.Command, Args: resolved.Args, Env: resolved.Env,
		WorkingDir: p.workingDir(wanted), Grace: graceOf(p.spec),
	}
	for _, v := range p.spec.Volumes {
		claim := v.PersistentVolumeClaim.ClaimName
		if made, err := p.Folder.MakeVolume(p.Namespace, claim, volumeMode(p.spec, v)); err != nil {
			return task.Launch{}, fmt.Errorf("make the volume %s: %w", v.Name, err)
		} else if made {
			p.VolumeMade()
		}
		for _, m := range wanted.VolumeMounts {
			if m.Name == v.Name {
				launch.Mounts = append(launch.Mounts, task.Mount{
					Source: p.Folder.Volume(p.Namespace, claim), Target: m.MountPath, ReadOnly: m.ReadOnly,
				})
			}
		}
	}
	return launch, os.MkdirAll(filepath.Join(p.dir, workDir), 0o700)
}

func (p *pass) workingDir(wanted pod.Container) string {
	switch {
	case wanted.WorkingDir != "" || wanted.Image != "":
		return wanted.WorkingDir
	case len(p.spec.Volumes) > 0:
		return p.Folder.Volume(p.Namespace, p.spec.Volumes[0].PersistentVolumeClaim.ClaimName)
	default:
		return filepath.Join(p.dir, workDir)
	}
}

// volumeMode makes a mounted volume writable by all, since an image may run as any user. The mode of the
// data folder above it keeps the node's other users out.
func volumeMode(spec pod.Spec, v pod.Volume) fs.FileMode {
	for _, c := range spec.Containers {
		if slices.ContainsFunc(c.VolumeMounts, func(m pod.VolumeMount) bool { return m.Name == v.Name }) {
			return 0o777
		}
	}
	return 0o700
}
