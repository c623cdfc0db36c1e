// Package locate finds the plugin binaries at a path.
package locate

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const (
	prefix   = "terraform-provider-"
	lockFile = ".terraform.lock.hcl"
	platform = runtime.GOOS + "_" + runtime.GOARCH
)

var (
	lockedPattern  = regexp.MustCompile(`(?m)^\s*provider\s+"([^"]+)"\s*\{[^}]*?^\s*version\s*=\s*"([^"]+)"`)
	versionPattern = regexp.MustCompile(`_v([0-9][^_]*)`)
)

// Plugins returns the absolute path of a plugin file, or the paths of the plugins in a folder. The folder may be one in
// which init has run, its .terraform folder, a mirror, or a plain folder of plugins.
func Plugins(path string) ([]string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("find the plugin: %w", err)
	case !info.IsDir() && info.Mode().Perm()&0o111 == 0:
		return nil, fmt.Errorf("the plugin %s is not executable", path)
	case !info.IsDir():
		return []string{path}, nil
	}
	for _, layout := range []struct{ providers, project string }{{".terraform/providers", "."}, {"providers", ".."}, {".", "../.."}} {
		found, err := installed(filepath.Join(path, layout.providers), filepath.Join(path, layout.project, lockFile))
		if err != nil || len(found) > 0 {
			return found, err
		}
	}
	if found := executables(path); len(found) > 0 {
		return found, nil
	}
	return nil, fmt.Errorf("%s has no plugin for %s; run terraform init or tofu init there, or name a %s* file", path, platform, prefix)
}

// installed returns the plugins under HOST/NAMESPACE/NAME/VERSION/PLATFORM. Init does not remove old versions, so the
// lock file chooses among them if there is one.
func installed(root, lock string) ([]string, error) {
	versions := map[string][]string{}
	for _, folder := range descend(root, 4) {
		if len(executables(filepath.Join(root, folder, platform))) > 0 {
			source := filepath.ToSlash(filepath.Dir(folder))
			versions[source] = append(versions[source], filepath.Base(folder))
		}
	}
	if text, err := os.ReadFile(lock); err == nil && len(versions) > 0 {
		present := versions
		versions = map[string][]string{}
		for _, match := range lockedPattern.FindAllStringSubmatch(string(text), -1) {
			source, version := match[1], match[2]
			if versions[source] = []string{version}; !slices.Contains(present[source], version) {
				return nil, fmt.Errorf("%s names %s %s, which is not installed for %s; run init again", lock, source, version, platform)
			}
		}
	}
	var found []string
	for _, source := range slices.Sorted(maps.Keys(versions)) {
		if len(versions[source]) > 1 {
			return nil, fmt.Errorf("%s has %s in the versions %s, and no lock file chooses one; name the plugin's file", root, source, strings.Join(versions[source], ", "))
		}
		found = append(found, executables(filepath.Join(root, source, versions[source][0], platform))[0])
	}
	return found, nil
}

// descend returns the paths, from root, of what lies at a depth below it. It follows links.
func descend(root string, depth int) []string {
	paths := []string{"."}
	for range depth {
		var below []string
		for _, path := range paths {
			entries, _ := os.ReadDir(filepath.Join(root, path)) // What is no folder has none.
			for _, entry := range entries {
				below = append(below, filepath.Join(path, entry.Name()))
			}
		}
		paths = below
	}
	return paths
}

func executables(folder string) (paths []string) {
	for _, name := range descend(folder, 1) {
		path := filepath.Join(folder, name)
		if info, err := os.Stat(path); err == nil && strings.HasPrefix(name, prefix) && info.Mode().IsRegular() && info.Mode().Perm()&0o111 != 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// Version returns the version in the name of a plugin's file, or "".
func Version(path string) string {
	if match := versionPattern.FindStringSubmatch(filepath.Base(path)); match != nil {
		return match[1]
	}
	return ""
}
