package files_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/pod"
	"github.com/setpoint/setpoint/services/node/internal/files"
)

func volume(wanted pod.Files) pod.Volume {
	return pod.Volume{Name: "v", Secret: &pod.SecretVolume{SecretName: "s", Files: wanted}}
}

// listing describes every file below dir.
func listing(t *testing.T, dir string) string {
	t.Helper()
	var lines []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, _ := entry.Info()
		content, err := os.ReadFile(filepath.Join(dir, name))
		lines = append(lines, fmt.Sprintf("%s %o %s", name, info.Mode(), content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(lines, ", ")
}

func TestAVolumeHoldsExactlyItsFiles(t *testing.T) {
	dir, values := t.TempDir(), map[string]string{"a": "1", "b": "2"}
	for _, c := range []struct {
		wanted pod.Files
		values map[string]string
		want   string
	}{
		{pod.Files{}, values, "v/a 600 1, v/b 600 2"},
		{pod.Files{DefaultMode: new(int32(0o440)), Items: []pod.Item{
			{Key: "a", Path: "a/deep/er"}, {Key: "b", Path: "./b", Mode: new(int32(0o555))},
		}}, values, "v/a/deep/er 440 1, v/b 555 2"},
		{pod.Files{}, map[string]string{"a": "new"}, "v/a 600 new"},
		{pod.Files{Optional: true, Items: []pod.Item{{Key: "c", Path: "c"}}}, values, ""},
		{pod.Files{Optional: true}, nil, ""},
		{pod.Files{}, nil, "waiting for secret/s, which does not exist"},
		{pod.Files{Items: []pod.Item{{Key: "c", Path: "c"}}}, values, `waiting for secret/s to have the key "c"`},
		{pod.Files{}, map[string]string{"..": "1"}, `".." cannot name a file of the volume v`},
	} {
		layout, err := files.Layout(volume(c.wanted), c.values, 0o600)
		if err == nil {
			err = files.Write(dir, "v", layout)
		}
		got := listing(t, dir)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestALinkInAVolumeIsNotFollowed(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	if err := files.Write(dir, "v", nil); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(outside, filepath.Join(dir, "v", "a")); err != nil {
		t.Fatal(err)
	}
	err := files.Write(dir, "v", map[string]files.File{"a/b": {Content: "1", Mode: 0o600}})
	if got := listing(t, dir); err != nil || got != "v/a/b 600 1" || listing(t, outside) != "" {
		t.Errorf("got %q and %v, and outside %q", got, err, listing(t, outside))
	}
}
