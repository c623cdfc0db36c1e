// Package download gets plugins by name and version from a provider registry or a network mirror, and caches them.
//
// It returns only files that it has just checked: a download against its signed checksum or its mirror's hashes, a
// cached plugin against the hash that it had then, and both against the lock file. A cached plugin needs no network.
package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/locate"
)

// Options are the settings of Resolve. Each may be left out.
type Options struct {
	// Cache is the folder that keeps the plugins. The default is in the user's cache folder.
	Cache string
	// Mirror is the URL of a network mirror, which is then asked in place of every registry.
	Mirror string
	// LockFile must list every plugin that is given by name. Without it, a lock file in the working directory applies
	// to the plugins that it lists.
	LockFile string
	// Environment has the tokens, as TF_TOKEN_host=TOKEN, among any other variables.
	Environment []string
	Transport   http.RoundTripper
	Log         *slog.Logger
}

type downloader struct {
	Options
	// mirror is nil if plugins come from their registries.
	mirror *url.URL
}

// Resolve returns a path for each plugin. A path stays as it is, and [HOST/]NAMESPACE/NAME@VERSION becomes the path of
// a file in the cache.
func Resolve(ctx context.Context, plugins []string, o Options) ([]string, error) {
	d, err := newDownloader(o)
	if err != nil {
		return nil, err
	}
	releases, err := d.releases(plugins)
	if err != nil {
		return nil, err
	}
	paths := slices.Clone(plugins)
	for i, plugin := range plugins {
		if r, named := releases[plugin]; named {
			if paths[i], err = d.get(ctx, r); err != nil {
				return nil, fmt.Errorf("get the plugin %s: %w", r, err)
			}
		}
	}
	return paths, nil
}

func newDownloader(o Options) (*downloader, error) {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.Transport == nil {
		o.Transport = http.DefaultTransport
	}
	if o.Mirror == "" {
		return &downloader{Options: o}, nil
	}
	mirror, err := url.Parse(o.Mirror)
	if err != nil || mirror.Scheme != "https" || mirror.Host == "" {
		// The URL is not repeated, because it may have a password.
		return nil, errors.New("the plugin mirror must be a URL such as https://mirror.example.com/providers/")
	}
	return &downloader{Options: o, mirror: mirror}, nil
}

// releases returns what each plugin that is not a path stands for. It makes no request.
func (d *downloader) releases(plugins []string) (map[string]release, error) {
	names := slices.DeleteFunc(slices.Clone(plugins), isPath)
	if len(names) == 0 && d.LockFile != "" {
		return nil, fmt.Errorf("the lock file %s applies only to plugins that are given as %s, and none is", d.LockFile, form)
	}
	if len(names) == 0 {
		return nil, nil
	}
	path := cmp.Or(d.LockFile, locate.LockFile)
	lock, err := locate.ReadLock(path)
	if err != nil && (d.LockFile != "" || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	releases := map[string]release{}
	for _, name := range names {
		r, err := parse(name, lock)
		if err != nil {
			return nil, fmt.Errorf("the plugin %q is neither a path that exists nor %s: %w", name, form, err)
		}
		locked, listed := lock[r.source.String()]
		if !listed && d.LockFile != "" {
			return nil, fmt.Errorf("the lock file %s does not list %s; add it with tofu providers lock", path, r.source)
		}
		if listed && locked.Version != r.version {
			return nil, fmt.Errorf("the lock file %s has %s at %s, not %s; ask for that version, or update the lock file",
				path, r.source, locked.Version, r.version)
		}
		r.locked = locked.Hashes
		releases[name] = r
	}
	return releases, nil
}

// get returns the path of a release's program, which it downloads unless the cache has it intact.
func (d *downloader) get(ctx context.Context, r release) (string, error) {
	root, err := d.cacheRoot()
	if err != nil {
		return "", err
	}
	cached := entry(filepath.Join(root, r.source.String(), r.version, locate.Platform))
	// This takes no lock, so that a filled cache may be read-only.
	if program, err := cached.check(r); err == nil {
		return program, nil
	}
	staging, unlock, err := lockCache(ctx, root, d.Log)
	if err != nil {
		return "", fmt.Errorf("write to the plugin cache %s: %w", root, err)
	}
	defer unlock()
	program, damage := cached.check(r)
	if damage == nil {
		return program, nil // Another process has downloaded it.
	}
	staged := entry(filepath.Join(staging, locate.Platform))
	if errors.Is(damage, errNotCached) {
		program, err = d.download(ctx, r, staged)
	} else {
		d.Log.WarnContext(ctx, "a cached plugin cannot be used", "plugin", r.String(), "error", damage)
		if program, err = d.download(ctx, r, staged); err != nil {
			err = fmt.Errorf("the copy in %s cannot be used (%w), and a new download failed: %w", cached, damage, err)
		}
	}
	if err != nil {
		return "", err
	}
	if err := staged.moveTo(cached); err != nil {
		return "", fmt.Errorf("write to the plugin cache %s: %w", root, err)
	}
	return filepath.Join(cached.folder(), filepath.Base(program)), nil
}

func (d *downloader) cacheRoot() (string, error) {
	if d.Cache != "" {
		return filepath.Abs(d.Cache)
	}
	user, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("name a folder for the plugin cache, since there is no default: %w", err)
	}
	return filepath.Join(user, "setpoint", "plugins"), nil
}

// offer is what a registry or a mirror says about a release's archive for this platform.
type offer struct {
	url *url.URL
	// hashes are those of which the archive must have one. Only a mirror may give none.
	hashes []string
	// size is that of the archive, or 0 if it is not known.
	size int64
}

// download fills an entry, and returns the path of its program.
func (d *downloader) download(ctx context.Context, r release, into entry) (string, error) {
	ask := d.askRegistry
	if d.mirror != nil {
		ask = d.askMirror
	}
	offered, err := ask(ctx, r)
	if err != nil {
		return "", err
	}
	d.Log.InfoContext(ctx, "downloading a plugin", "plugin", r.String(), "from", shown(offered.url))
	if err := d.saveArchive(ctx, offered, into.archive()); err != nil {
		return "", err
	}
	if len(offered.hashes) > 0 {
		if err := checkArchive(into.archive(), offered.hashes); err != nil {
			return "", fmt.Errorf("%s is not the archive that was published: %w", shown(offered.url), err)
		}
	}
	if err := into.unpack(r); err != nil {
		return "", fmt.Errorf("unpack %s: %w", shown(offered.url), err)
	}
	return into.check(r)
}

func (d *downloader) saveArchive(ctx context.Context, offered offer, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	limit := int64(maxArchiveBytes)
	if offered.size > 0 {
		limit = min(limit, offered.size)
	}
	files := client{next: d.Transport, allowHTTP: len(offered.hashes) > 0}
	_, err = files.copy(ctx, file, offered.url, limit)
	return errors.Join(err, file.Close())
}
