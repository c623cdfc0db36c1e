package download

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"
	"golang.org/x/mod/semver"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/locate"
)

const (
	form        = "[HOST/]NAMESPACE/NAME@VERSION"
	defaultHost = "registry.opentofu.org"
)

// release is one version of a plugin.
type release struct {
	source  tfaddr.Provider
	version string
	// locked are the lock file's hashes. If there are any, the package must have one of them.
	locked []string
}

func (r release) String() string { return r.source.String() + "@" + r.version }

// isPath reports whether a plugin is given as a path. Whatever exists is one, even if it looks like a name.
func isPath(plugin string) bool {
	_, err := os.Lstat(plugin)
	return err == nil || filepath.IsAbs(plugin) || strings.HasPrefix(plugin, ".") || !strings.Contains(plugin, "@")
}

// parse reads [HOST/]NAMESPACE/NAME@VERSION. A name without a host is on OpenTofu's registry, unless the lock file was
// written by Terraform and has it on Terraform's.
func parse(name string, lock map[string]locate.Locked) (release, error) {
	address, version, _ := strings.Cut(name, "@")
	version = strings.TrimPrefix(version, "v")
	if v := "v" + version; semver.Canonical(v)+semver.Build(v) != v {
		return release{}, fmt.Errorf("%q is not an exact version, such as 3.9.0", version)
	}
	source, err := tfaddr.ParseProviderSource(address)
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		return release{}, errors.New(reason)
	}
	if source.Validate() != nil {
		return release{}, fmt.Errorf("it needs a namespace, as in hashicorp/%s@%s", source.Type, version)
	}
	if strings.Count(address, "/") == 1 {
		_, onTerraforms := lock[source.String()]
		ours := tfaddr.NewProvider(defaultHost, source.Namespace, source.Type)
		if _, onOurs := lock[ours.String()]; onOurs || !onTerraforms {
			source = ours
		}
	}
	return release{source: source, version: version}, nil
}

// among returns an error that names the newest versions, unless the release has one of those that a server offers.
func (r release) among(versions []string, server string) error {
	const listed = 5
	if slices.Contains(versions, r.version) {
		return nil
	}
	if len(versions) == 0 {
		return fmt.Errorf("%s has no version of it", server)
	}
	newest := slices.SortedFunc(slices.Values(versions), func(a, b string) int { return semver.Compare("v"+b, "v"+a) })
	return fmt.Errorf("%s has no version %s; its newest are %q", server, r.version, newest[:min(listed, len(newest))])
}
