package locate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPlugins(t *testing.T) {
	installed := func(name, version string) string {
		return ".terraform/providers/example.com/acme/" + name + "/" + version + "/" +
			Platform + "/" + Prefix + name + "_v" + version + "_x5"
	}
	lock := func(version string) string {
		return "# A comment.\nprovider \"example.com/acme/a\" {\n  version     = \"" + version +
			"\"\n  constraints = \">= 0.1.0\"\n  hashes = [\n    \"h1:x\",\n  ]\n}\n"
	}
	old := installed("a", "1.9.0")
	current := installed("a", "1.10.0")
	dropped := installed("b", "2.0.0")
	for _, c := range []struct {
		name, lock, path string
		files            []string
		want             string
	}{
		{"a file", "", "plugin", []string{"plugin"}, "plugin"},
		{"a folder of plugins", "", ".", []string{Prefix + "a", "other"}, Prefix + "a"},
		{"what the lock file chooses", lock("1.10.0"), ".", []string{old, current, dropped}, current},
		{"the lock file above .terraform", lock("1.9.0"), ".terraform", []string{old, current}, old},
		{"a mirror", "", ".terraform/providers", []string{current, dropped}, current + " " + dropped},
		{"two versions and no lock file", "", ".", []string{old, current}, "in the versions 1.10.0, 1.9.0"},
		{"a lock file that is ahead", lock("3.0.0"), ".", []string{old}, "run init again"},
		{"a lock file that is not HCL", "provider {", ".", []string{old}, "read the lock file"},
		{"only a module's files", "", ".", []string{".terraform/modules/m/" + Prefix + "a"}, "has no plugin"},
		{"another platform's", "", ".", []string{
			strings.Replace(current, Platform, "plan9_386", 1),
		}, "has no plugin for " + Platform},
		{"nothing", "", "absent", nil, "no such file"},
		{"a file that cannot be run", "text", LockFile, nil, "is not executable"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			write := func(name, content string, mode os.FileMode) {
				_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)
				if err := os.WriteFile(filepath.Join(dir, name), []byte(content), mode); err != nil {
					t.Fatal(err)
				}
			}
			for _, name := range c.files {
				write(name, "", 0o700)
			}
			if c.lock != "" {
				write(LockFile, c.lock, 0o600)
			}
			found, err := Plugins(filepath.Join(dir, c.path))
			if got := strings.ReplaceAll(strings.Join(found, " "), dir+"/", ""); got != c.want &&
				(err == nil || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
		})
	}
	if got := Version(current); got != "1.10.0" {
		t.Errorf("the version is %q", got)
	}
}
