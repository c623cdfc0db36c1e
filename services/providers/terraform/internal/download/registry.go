package download

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"runtime"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/locate"
)

// registryPackage is a registry's description of one archive.
type registryPackage struct {
	Protocols    []string `json:"protocols"`
	OS           string   `json:"os"`
	Arch         string   `json:"arch"`
	Filename     string   `json:"filename"`
	DownloadURL  string   `json:"download_url"`
	Checksum     string   `json:"shasum"`
	ChecksumsURL string   `json:"shasums_url"`
	SignatureURL string   `json:"shasums_signature_url"`
	SigningKeys  struct {
		Keys []struct {
			Armor string `json:"ascii_armor"`
		} `json:"gpg_public_keys"`
	} `json:"signing_keys"`
	// Packages is by platform. Only some registries send it.
	Packages map[string]struct {
		Size int64 `json:"package_size"`
	} `json:"packages"`

	// url is where the description came from.
	url *url.URL
}

// askRegistry follows the provider registry protocol, and offers an archive by its signed checksum.
func (d *downloader) askRegistry(ctx context.Context, r release) (offer, error) {
	api := d.clientOf(r.source.Hostname)
	providers, err := discover(ctx, api)
	if err != nil {
		return offer{}, err
	}
	plugin := providers.JoinPath(r.source.Namespace, r.source.Type)
	if err := d.checkVersion(ctx, api, plugin, r); err != nil {
		return offer{}, err
	}
	var p registryPackage
	p.url, err = api.decode(ctx, plugin.JoinPath(r.version, "download", runtime.GOOS, runtime.GOARCH), &p)
	switch {
	case errors.Is(err, errNotFound):
		return offer{}, fmt.Errorf("the registry has no package of this version for %s", locate.Platform)
	case err != nil:
		return offer{}, err
	case p.OS+"_"+p.Arch != locate.Platform:
		return offer{}, fmt.Errorf("the registry offers a package for %q in place of %s", p.OS+"_"+p.Arch, locate.Platform)
	case len(p.Protocols) > 0 && !slices.ContainsFunc(p.Protocols, isSupported):
		return offer{}, fmt.Errorf("it speaks the plugin protocols %q; choose a version that speaks 5 or 6", p.Protocols)
	}
	if err := d.checkChecksum(ctx, r, p); err != nil {
		return offer{}, err
	}
	archive, err := link(p.url, "download_url", p.DownloadURL)
	hashes := []string{archiveScheme + strings.ToLower(p.Checksum)}
	return offer{url: archive, hashes: hashes, size: p.Packages[locate.Platform].Size}, err
}

// discover returns the URL under which a host serves providers.
func discover(ctx context.Context, api client) (*url.URL, error) {
	var services struct {
		Providers string `json:"providers.v1"`
	}
	wellKnown := &url.URL{Scheme: "https", Host: api.host.String(), Path: "/.well-known/terraform.json"}
	final, err := api.decode(ctx, wellKnown, &services)
	if errors.Is(err, errNotFound) || err == nil && services.Providers == "" {
		return nil, fmt.Errorf("%s is not a provider registry", api.host)
	}
	if err != nil {
		return nil, err
	}
	return link(final, "providers.v1", services.Providers)
}

func (d *downloader) checkVersion(ctx context.Context, api client, plugin *url.URL, r release) error {
	var listing struct {
		Versions []struct {
			Version string `json:"version"`
		} `json:"versions"`
		Warnings []string `json:"warnings"`
	}
	_, err := api.decode(ctx, plugin.JoinPath("versions"), &listing)
	if errors.Is(err, errNotFound) {
		return errors.New("the registry has no plugin of that name, or shows it only to those with a token")
	}
	if err != nil {
		return err
	}
	for _, warning := range listing.Warnings {
		d.Log.WarnContext(ctx, "the registry warns about a plugin", "plugin", r.String(), "warning", warning)
	}
	var versions []string
	for _, listed := range listing.Versions {
		versions = append(versions, listed.Version)
	}
	return r.among(versions, "the registry")
}

func isSupported(protocol string) bool {
	major, _, _ := strings.Cut(protocol, ".")
	return major == "5" || major == "6"
}

// checkChecksum returns an error unless the package's checksum is in a list that one of the registry's keys has signed.
func (d *downloader) checkChecksum(ctx context.Context, r release, p registryPackage) error {
	if len(p.SigningKeys.Keys) == 0 {
		return checkUnsigned(r)
	}
	checksums, err := d.readLinked(ctx, p.url, "shasums_url", p.ChecksumsURL)
	if err != nil {
		return fmt.Errorf("its checksums are missing: %w", err)
	}
	signature, err := d.readLinked(ctx, p.url, "shasums_signature_url", p.SignatureURL)
	if err != nil {
		return fmt.Errorf("its signature is missing: %w", err)
	}
	var keys openpgp.EntityList
	for _, key := range p.SigningKeys.Keys {
		ring, err := openpgp.ReadArmoredKeyRing(strings.NewReader(key.Armor))
		if err != nil {
			return fmt.Errorf("read the registry's signing key: %w", err)
		}
		keys = append(keys, ring...)
	}
	_, err = openpgp.CheckDetachedSignature(keys, bytes.NewReader(checksums), bytes.NewReader(signature), nil)
	switch {
	case errors.Is(err, pgperrors.ErrKeyExpired), errors.Is(err, pgperrors.ErrSignatureExpired):
		// Old releases are not signed again, so OpenTofu accepts these too. They are reported only if all else is valid.
		d.Log.WarnContext(ctx, "a plugin's signature is valid, but it or its key has expired", "plugin", r.String())
	case err != nil:
		return fmt.Errorf("its checksums have no valid signature from a key that the registry lists: %w", err)
	}
	for line := range strings.Lines(string(checksums)) {
		words := strings.Fields(line)
		if len(words) > 1 && words[1] == p.Filename && strings.EqualFold(words[0], p.Checksum) {
			return nil
		}
	}
	return fmt.Errorf("the signed checksums do not have the one that the registry gives for %q", p.Filename)
}

// checkUnsigned decides about a release for which the registry has no key. OpenTofu's own registry has many, which
// OpenTofu accepts. Here they need a lock file's hashes in place of the signature.
func checkUnsigned(r release) error {
	switch {
	case r.source.Hostname != defaultHost:
		return errors.New("the registry lists no signing key, so its signature cannot be checked")
	case len(r.locked) == 0:
		return errors.New("the registry lists no signing key; to trust it anyway, give a lock file that has its hashes")
	}
	return nil
}

func (d *downloader) readLinked(ctx context.Context, document *url.URL, field, reference string) ([]byte, error) {
	target, err := link(document, field, reference)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	_, err = client{next: d.Transport, allowHTTP: true}.copy(ctx, &content, target, maxDocumentBytes)
	return content.Bytes(), err
}
