package pod

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
)

// Volume is a folder, from exactly one source.
type Volume struct {
	Name                  string           `json:"name" setpoint:"required" pattern:"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"`
	PersistentVolumeClaim Claim            `json:"persistentVolumeClaim,omitzero" description:"A data folder, which outlives the Pod."`
	EmptyDir              *EmptyDir        `json:"emptyDir,omitempty" description:"A folder that starts empty, and is removed with the Pod."`
	ConfigMap             *ConfigMapVolume `json:"configMap,omitempty" description:"A file for each key of a ConfigMap."`
	Secret                *SecretVolume    `json:"secret,omitempty" description:"A file for each key of a Secret."`
}

// Claim names a data folder.
type Claim struct {
	ClaimName string `json:"claimName" setpoint:"required" pattern:"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$" description:"Names the folder within the namespace. It is made on first use, and Setpoint never removes it. A Pod is scheduled to the node that has it."`
	ReadOnly  bool   `json:"readOnly,omitempty" description:"Makes every mount of it read-only."`
}

// EmptyDir is a folder that lasts as long as its Pod.
type EmptyDir struct{}

// ConfigMapVolume has the values of a ConfigMap as files.
type ConfigMapVolume struct {
	Name string `json:"name" setpoint:"required"`
	Files
}

// SecretVolume has the values of a Secret as files.
type SecretVolume struct {
	SecretName string `json:"secretName" setpoint:"required"`
	Files
}

// Files says how the keys of a Secret or a ConfigMap become files.
type Files struct {
	Items       []Item `json:"items,omitempty" maxItems:"256" description:"The keys to use, and their paths. Without any, each key is a file of that name."`
	DefaultMode *int32 `json:"defaultMode,omitempty" minimum:"0" maximum:"511" description:"The permissions of the files. Unless given, they are 0644 if an image mounts the volume, and otherwise 0600."`
	Optional    bool   `json:"optional,omitempty" description:"Start without the files whose values are not there."`
}

// Item puts one key at a path.
type Item struct {
	Key  string `json:"key" setpoint:"required"`
	Path string `json:"path" setpoint:"required" maxLength:"1024" description:"A path within the volume."`
	Mode *int32 `json:"mode,omitempty" minimum:"0" maximum:"511" description:"The permissions of this file."`
}

// VolumeMount puts a volume into an image's file system.
type VolumeMount struct {
	Name      string `json:"name" setpoint:"required"`
	MountPath string `json:"mountPath" setpoint:"required" description:"An absolute path."`
	ReadOnly  bool   `json:"readOnly,omitempty" description:"A configMap or secret volume is always read-only."`
	SubPath   string `json:"subPath,omitempty" description:"Mounts only this file or folder of a configMap or secret volume."`
}

// IsClaim reports whether the volume is a data folder that outlives its Pod.
func (v Volume) IsClaim() bool { return v.PersistentVolumeClaim.ClaimName != "" }

// Files returns what a configMap or secret volume is made from. For any other volume, the files are nil.
func (v Volume) Files() (Source, *Files) {
	switch {
	case v.ConfigMap != nil:
		return Source{ConfigMap, v.ConfigMap.Name}, &v.ConfigMap.Files
	case v.Secret != nil:
		return Source{Secret, v.Secret.SecretName}, &v.Secret.Files
	default:
		return Source{}, nil
	}
}

// Uses reports whether the container can see a volume. A process sees all those of its Pod.
func (c Container) Uses(v Volume) bool {
	return c.Image == "" || slices.ContainsFunc(c.VolumeMounts, func(m VolumeMount) bool { return m.Name == v.Name })
}

// Claims returns the names of the Pod's data folders.
func (s Spec) Claims() (names []string) {
	for _, v := range s.Volumes {
		if v.IsClaim() {
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

// StaysInside reports whether a path names something within a folder, other than the folder itself.
func StaysInside(name string) bool {
	clean := path.Clean(name)
	return clean != "." && fs.ValidPath(clean) && !slices.Contains(strings.Split(name, "/"), "..") &&
		!strings.Contains(name, "\x00")
}

const mustStayInside = `must be a relative path within the volume, without ".."`

func (c *checker) volume(at string, v Volume, containers []Container) {
	c.refuse(given(v.IsClaim(), v.EmptyDir != nil, v.ConfigMap != nil, v.Secret != nil) != 1, at,
		"needs exactly one of persistentVolumeClaim, emptyDir, configMap and secret")
	hasProcess := slices.ContainsFunc(containers, func(c Container) bool { return c.Image == "" })
	c.refuse(v.PersistentVolumeClaim.ReadOnly && hasProcess, at+".persistentVolumeClaim.readOnly",
		"is only for images; nothing keeps a process from writing to a volume")
	if v.ConfigMap != nil {
		c.items(at+".configMap.items", v.ConfigMap.Items)
	}
	if v.Secret != nil {
		c.items(at+".secret.items", v.Secret.Items)
	}
}

func (c *checker) items(at string, items []Item) {
	for i, item := range items {
		at, own := fieldpath.Index(at, i)+".path", path.Clean(item.Path)+"/"
		c.refuse(!StaysInside(item.Path), at, mustStayInside)
		c.refuse(slices.ContainsFunc(items[:i], func(earlier Item) bool {
			other := path.Clean(earlier.Path) + "/"
			return strings.HasPrefix(own, other) || strings.HasPrefix(other, own)
		}), at, "overlaps the path of an earlier item")
	}
}

func (c *checker) mount(at string, mount VolumeMount, volumes []Volume) {
	c.refuse(!path.IsAbs(mount.MountPath), at+".mountPath", "must be an absolute path")
	i := slices.IndexFunc(volumes, func(v Volume) bool { return v.Name == mount.Name })
	c.refuse(i < 0, at+".name", fmt.Sprintf("%q is not one of the Pod's volumes", mount.Name))
	if i < 0 || mount.SubPath == "" {
		return
	}
	c.refuse(!StaysInside(mount.SubPath), at+".subPath", mustStayInside)
	_, files := volumes[i].Files()
	c.refuse(files == nil, at+".subPath", "is only for a configMap or secret volume, "+
		"because in any other a container could replace the path with a link that leads outside")
}
