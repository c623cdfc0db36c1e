// Package locate finds the plugin binaries at a path.
package locate

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

const (
	// Prefix starts the name of every plugin's file.
	Prefix = "terraform-provider-"
	// Platform is this machine's, as registries and mirrors write it.
	Platform = runtime.GOOS + "_" + runtime.GOARCH
)

var versionPattern = regexp.MustCompile(`_v([0-9][^_]*)`)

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
		return nil, fmt.Errorf("find the plugin: %w; give its path, or NAMESPACE/NAME@VERSION to download it", err)
	case !info.IsDir() && info.Mode().Perm()&0o111 == 0:
		return nil, fmt.Errorf("the plugin %s is not executable", path)
	case !info.IsDir():
		return []string{path}, nil
	}
	// The path may be the project's folder, its .terraform, or the providers folder within that.
	layouts := []struct{ providers, project string }{{".terraform/providers", "."}, {"providers", ".."}, {".", "../.."}}
	for _, layout := range layouts {
		found, err := installed(filepath.Join(path, layout.providers), filepath.Join(path, layout.project, LockFile))
		if err != nil || len(found) > 0 {
			return found, err
		}
	}
	if found := executables(path); len(found) > 0 {
		return found, nil
	}
	return nil, fmt.Errorf("%s has no plugin for %s; run terraform init or tofu init there, or name a %s* file",
		path, Platform, Prefix)
}

// installed returns the plugins under HOST/NAMESPACE/NAME/VERSION/PLATFORM. Init does not remove old versions, so the
// lock file chooses among them if there is one.
func installed(root, lock string) ([]string, error) {
	versions := map[string][]string{}
	folders, _ := fs.Glob(os.DirFS(root), "*/*/*/*") // The pattern is valid.
	for _, folder := range folders {
		if len(executables(filepath.Join(root, folder, Platform))) > 0 {
			source := filepath.ToSlash(filepath.Dir(folder))
			versions[source] = append(versions[source], filepath.Base(folder))
		}
	}
	locked, err := ReadLock(lock)
	if _, unreadable := errors.AsType[*fs.PathError](err); !unreadable && len(versions) > 0 {
		if err != nil {
			return nil, err
		}
		present := versions
		versions = map[string][]string{}
		for _, source := range slices.Sorted(maps.Keys(locked)) {
			version := locked[source].Version
			versions[source] = []string{version}
			if !slices.Contains(present[source], version) {
				return nil, fmt.Errorf("%s names %s %s, which is not installed for %s; run init again",
					lock, source, version, Platform)
			}
		}
	}
	var found []string
	for _, source := range slices.Sorted(maps.Keys(versions)) {
		if len(versions[source]) > 1 {
			return nil, fmt.Errorf("%s has %s in the versions %s, and no lock file chooses one; name the plugin's file",
				root, source, strings.Join(versions[source], ", "))
		}
		found = append(found, executables(filepath.Join(root, source, versions[source][0], Platform))[0])
	}
	return found, nil
}

func executables(folder string) (paths []string) {
	names, _ := fs.Glob(os.DirFS(folder), Prefix+"*") // The pattern is valid.
	for _, name := range names {
		path := filepath.Join(folder, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o111 != 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// Version returns the version of the plugin in a file, as its folders or else its name show it, or "".
func Version(path string) string {
	if _, version := fromFolders(path); semver.IsValid("v" + version) {
		return version
	}
	if match := versionPattern.FindStringSubmatch(filepath.Base(path)); match != nil {
		return match[1]
	}
	return ""
}

// Source returns the address of the plugin in a file, such as registry.terraform.io/hashicorp/aws. Only the folders
// that init, mirrors and the cache use show it, so for any other file it is that of HashiCorp's plugin of that name.
func Source(path, name string) string {
	if source, _ := fromFolders(path); source != "" {
		return source
	}
	return "registry.terraform.io/hashicorp/" + name
}

// fromFolders reads a path that ends in HOST/NAMESPACE/NAME/VERSION/PLATFORM/FILE. For any other, it returns nothing.
func fromFolders(path string) (source, version string) {
	const length = 6
	steps := strings.Split(filepath.ToSlash(path), "/")
	if first := len(steps) - length; first >= 0 && steps[len(steps)-2] == Platform {
		return strings.Join(steps[first:first+3], "/"), steps[first+3]
	}
	return "", ""
}
