// Package files turns the values of a Secret or a ConfigMap into the files of a volume.
//
// It writes nothing outside the folder that it is given, replaces each file atomically, and none of its errors holds a
// value.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/pod"
)

// File is the content and the permissions of one file.
type File struct {
	Content string
	Mode    fs.FileMode
}

// Layout returns the files of a configMap or secret volume, by path. The values are nil if their source does not exist.
// Mode is for the files whose permissions the volume does not give. The error says what is missing.
func Layout(v pod.Volume, values map[string]string, mode fs.FileMode) (map[string]File, error) {
	source, wanted := v.Files()
	if values == nil && !wanted.Optional {
		return nil, fmt.Errorf("waiting for %s, which does not exist", source)
	}
	items := wanted.Items
	if len(items) == 0 {
		for key := range values {
			items = append(items, pod.Item{Key: key, Path: key})
		}
	}
	layout := map[string]File{}
	for _, item := range items {
		switch value, found := values[item.Key]; {
		case !pod.StaysInside(item.Path):
			return nil, fmt.Errorf("%q cannot name a file of the volume %s", item.Path, v.Name)
		case found:
			layout[path.Clean(item.Path)] = File{value, modeOr(item.Mode, modeOr(wanted.DefaultMode, mode))}
		case !wanted.Optional:
			return nil, fmt.Errorf("waiting for %s to have the key %q", source, item.Key)
		}
	}
	return layout, nil
}

func modeOr(given *int32, fallback fs.FileMode) fs.FileMode {
	if given == nil {
		return fallback
	}
	return fs.FileMode(*given) & fs.ModePerm
}

// staging is where a file is written before it is moved into its volume. No volume can have this name.
const staging = ".new"

// Write makes the folder of a volume, within dir, hold exactly some files. Only the agent's user can enter dir, so the
// permissions below it matter only to an image that mounts the volume.
func Write(dir, volume string, layout map[string]File) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := errors.Join(makeFolder(root, volume), removeOthers(root, volume, layout)); err != nil {
		return err
	}
	for name, file := range layout {
		if err := write(root, path.Join(volume, name), file); err != nil {
			return err
		}
	}
	return nil
}

// makeFolder makes a folder and those above it, with permissions that the umask does not narrow.
func makeFolder(root *os.Root, name string) error {
	const mode = 0o755
	err := root.MkdirAll(name, mode)
	for ; name != "." && err == nil; name = path.Dir(name) {
		err = root.Chmod(name, mode)
	}
	return err
}

func removeOthers(root *os.Root, volume string, layout map[string]File) error {
	folders := map[string]bool{volume: true}
	for name := range layout {
		for ; name != "."; name = path.Dir(name) {
			folders[path.Join(volume, path.Dir(name))] = true
		}
	}
	return fs.WalkDir(root.FS(), volume, func(name string, entry fs.DirEntry, err error) error {
		_, isFile := layout[strings.TrimPrefix(name, volume+"/")]
		if err != nil || entry.IsDir() && folders[name] || entry.Type().IsRegular() && isFile {
			return err
		}
		if err := root.RemoveAll(name); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

func write(root *os.Root, name string, file File) error {
	// A file that is unchanged is left alone, since programs reload when one is replaced.
	if info, err := root.Lstat(name); err == nil && info.Mode() == file.Mode {
		if content, err := root.ReadFile(name); err == nil && string(content) == file.Content {
			return nil
		}
	}
	if err := errors.Join(makeFolder(root, path.Dir(name)), root.RemoveAll(staging)); err != nil {
		return err
	}
	if err := root.WriteFile(staging, []byte(file.Content), 0o600); err != nil {
		return err
	}
	if err := root.Chmod(staging, file.Mode); err != nil {
		return err
	}
	return root.Rename(staging, name)
}
