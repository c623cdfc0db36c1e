package download

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/locate"
)

// askMirror follows the provider network mirror protocol, which has no signatures and in which hashes are optional.
func (d *downloader) askMirror(ctx context.Context, r release) (offer, error) {
	api := d.clientOf(hostOf(d.mirror.Host))
	plugin := d.mirror.JoinPath(r.source.Hostname.String(), r.source.Namespace, r.source.Type)
	var index struct {
		Versions map[string]struct{} `json:"versions"`
	}
	_, err := api.decode(ctx, plugin.JoinPath("index.json"), &index)
	if errors.Is(err, errNotFound) {
		return offer{}, fmt.Errorf("the mirror has no plugin of that name: %w", err)
	}
	if err != nil {
		return offer{}, err
	}
	if err := r.among(slices.Collect(maps.Keys(index.Versions)), "the mirror"); err != nil {
		return offer{}, err
	}
	var version struct {
		Archives map[string]struct {
			URL    string   `json:"url"`
			Hashes []string `json:"hashes"`
		} `json:"archives"`
	}
	final, err := api.decode(ctx, plugin.JoinPath(r.version+".json"), &version)
	if err != nil {
		return offer{}, err
	}
	archive, ok := version.Archives[locate.Platform]
	if !ok {
		return offer{}, fmt.Errorf("the mirror has no package of this version for %s", locate.Platform)
	}
	if len(archive.Hashes)+len(r.locked) == 0 {
		d.Log.WarnContext(ctx, "neither the mirror nor a lock file has a hash of a plugin", "plugin", r.String())
	}
	target, err := link(final, "url", archive.URL)
	return offer{url: target, hashes: archive.Hashes}, err
}
