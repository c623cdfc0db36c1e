package pods

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/files"
)

// refreshInterval is how often the configMap and secret volumes of a running Pod are brought up to date.
const refreshInterval = 5 * time.Second

func hasFiles(v pod.Volume) bool { return v.ConfigMap != nil || v.Secret != nil }

func (p *pass) volumesOf(wanted pod.Container) []pod.Volume {
	return slices.DeleteFunc(slices.Clone(p.spec.Volumes), func(v pod.Volume) bool { return !wanted.Uses(v) })
}

func (p *pass) volumePath(v pod.Volume) string {
	switch {
	case v.IsClaim():
		return p.Folder.Volume(p.Namespace, v.PersistentVolumeClaim.ClaimName)
	case hasFiles(v):
		return filepath.Join(p.dir, filesDir, v.Name)
	default:
		return filepath.Join(p.dir, emptyDirsDir, v.Name)
	}
}

// modeOf returns the permissions of a volume's folder or files. If an image mounts the volume they are forImage, since
// an image may run as any user. The mode of the data folder above it keeps the node's other users out.
func (p *pass) modeOf(v pod.Volume, forImage fs.FileMode) fs.FileMode {
	if slices.ContainsFunc(p.spec.Containers, func(c pod.Container) bool { return c.Image != "" && c.Uses(v) }) {
		return forImage
	}
	return forImage & 0o700
}

// makeVolume creates the folder of a claim or an emptyDir, unless it exists.
func (p *pass) makeVolume(v pod.Volume) error {
	mode := p.modeOf(v, 0o777)
	switch {
	case v.IsClaim():
		made, err := p.Folder.MakeVolume(p.Namespace, v.PersistentVolumeClaim.ClaimName, mode)
		if made {
			p.VolumeMade()
		}
		return err
	case v.EmptyDir != nil:
		// A container may have taken the folder over, so its mode is set only when it is made.
		if _, err := os.Stat(p.volumePath(v)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return errors.Join(os.MkdirAll(p.volumePath(v), 0o700), os.Chmod(p.volumePath(v), mode))
	default:
		return nil
	}
}

// writeFiles fills the configMap and secret volumes of a container from the cached content of their sources.
func (p *pass) writeFiles(wanted pod.Container) error {
	for _, v := range slices.DeleteFunc(p.volumesOf(wanted), func(v pod.Volume) bool { return !hasFiles(v) }) {
		if err := p.writeVolume(v); err != nil {
			return err
		}
		for _, m := range wanted.VolumeMounts {
			if _, err := os.Lstat(filepath.Join(p.volumePath(v), m.SubPath)); m.Name == v.Name && err != nil {
				return fmt.Errorf("waiting for the volume %s to have %s", v.Name, m.SubPath)
			}
		}
	}
	return nil
}

func (p *pass) writeVolume(v pod.Volume) error {
	source, _ := v.Files()
	layout, err := files.Layout(v, p.contents[source].values, p.modeOf(v, 0o644))
	if err != nil {
		return err
	}
	return files.Write(filepath.Join(p.dir, filesDir), v.Name, layout)
}

// refreshFiles keeps the configMap and secret volumes of a running Pod up to date. A volume that cannot be updated
// keeps its files, and the Pod gets a warning.
func (p *pass) refreshFiles(ctx context.Context) {
	volumes := slices.DeleteFunc(slices.Clone(p.spec.Volumes), func(v pod.Volume) bool {
		return !hasFiles(v) || !slices.ContainsFunc(p.spec.Containers, func(c pod.Container) bool {
			return p.container(c.Name).Active && c.Uses(v)
		})
	})
	if len(volumes) == 0 {
		return
	}
	if left := refreshInterval - time.Since(p.refreshed); left > 0 {
		p.wakeIn(left)
		return
	}
	p.refreshed = time.Now()
	p.wakeIn(refreshInterval)
	if !p.freezes.known() || p.freezes.serverUnreachable() || p.freezes.covering(p.Namespace) != "" {
		return
	}
	var problem string
	for _, v := range volumes {
		source, _ := v.Files()
		err := p.readIfChanged(ctx, source)
		if err == nil {
			err = p.writeVolume(v)
		}
		if err != nil {
			problem = fmt.Sprintf("the volume %s keeps its files: %v", v.Name, err)
		}
	}
	if problem != "" && problem != p.refreshProblem && ctx.Err() == nil {
		p.outbox.addEvent(true, "VolumeNotUpdated", "%s", problem)
	}
	p.refreshProblem = problem
}

// removeFiles removes the configMap and secret volumes that no container can be using any more. Over says that none
// will start again.
func (p *pass) removeFiles(over bool) error {
	for name, c := range p.Containers {
		if c.Active && (over || p.outdated(name)) {
			return nil
		}
	}
	dir := filepath.Join(p.dir, filesDir)
	if over {
		return os.RemoveAll(dir)
	}
	entries, _ := os.ReadDir(dir) // Most Pods have no such folder.
	var problems []error
	for _, entry := range entries {
		if !slices.ContainsFunc(p.spec.Volumes, func(v pod.Volume) bool { return v.Name == entry.Name() && hasFiles(v) }) {
			problems = append(problems, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(problems...)
}
