package localpg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	// fetchedMajor is the version that is fetched for a new cluster.
	fetchedMajor = 18
	// fetchTimeout allows for a slow connection.
	fetchTimeout = 15 * time.Minute
)

// pinnedBuild names a build whose checksums are compiled into this program.
func pinnedBuild(major int) (embedded.PostgresVersion, bool) {
	version, ok := map[int]embedded.PostgresVersion{
		15: embedded.V15, 16: embedded.V16, 17: embedded.V17, 18: embedded.V18,
	}[cmp.Or(major, fetchedMajor)]
	return version, ok
}

// fetch returns the programs of a pinned build, downloaded if not yet cached.
// Nothing is unpacked before its checksum has matched.
func (s source) fetch(ctx context.Context, major int, cfg Config) (string, error) {
	version, ok := pinnedBuild(major)
	if !ok {
		return "", fmt.Errorf("no build of version %d is pinned", major)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	provider := embedded.DownloadProvider{
		CacheDir: filepath.Join(cache, "setpoint", "postgres"),
		BaseURL:  s.mirror,
		Client:   &http.Client{Timeout: fetchTimeout},
		Offline:  true, // At first, so that only a real download is announced.
	}
	request := embedded.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH}
	build, err := provider.Acquire(ctx, request)
	if err != nil && !cfg.Offline {
		cfg.Log.Info("no Postgres is installed; fetching one, once", "version", version, "cache", provider.CacheDir)
		provider.Offline = false
		build, err = provider.Acquire(ctx, request)
	}
	if err != nil {
		return "", err
	}
	found, err := inspect(ctx, filepath.Join(build.Dir, "bin"))
	// The lease only guards against pruning, and nothing prunes this cache.
	return found.bin, errors.Join(err, build.Release())
}
