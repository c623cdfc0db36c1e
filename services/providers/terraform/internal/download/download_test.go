package download

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/packet"

	rt "github.com/setpoint/setpoint/internal/testkit/registrytest"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/locate"
)

const genuine = "the program"

// fixture is a server with one release, and the settings that get it.
type fixture struct {
	*rt.Server
	Options
	t      *testing.T
	plugin string
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newFixture(t *testing.T) *fixture {
	s := rt.Start(t, rt.Zip(t, "LICENSE", "text", rt.Program, genuine))
	loopback := transport(func(r *http.Request) (*http.Response, error) {
		if r.URL.Hostname() != "127.0.0.1" {
			t.Errorf("a request for %s", r.URL)
			return nil, errors.ErrUnsupported
		}
		return s.Client().Transport.RoundTrip(r)
	})
	return &fixture{s, Options{Cache: t.TempDir(), Transport: loopback}, t, s.Host + "/acme/yard@1.2.3"}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) useMirror() {
	f.Options.Mirror = f.Server.Mirror
	f.plugin = rt.MirroredHost + "/acme/yard@1.2.3"
}

func (f *fixture) source() string { return strings.Split(f.plugin, "@")[0] }

func (f *fixture) entry() entry {
	return entry(filepath.Join(f.Cache, f.source(), "1.2.3", rt.Platform))
}

func (f *fixture) write(path, content string) {
	f.t.Helper()
	f.must(os.MkdirAll(filepath.Dir(path), 0o700))
	f.must(os.WriteFile(path, []byte(content), 0o600))
}

func lockText(source, version string, hashes ...string) string {
	list := strings.ReplaceAll(fmt.Sprintf("%q", hashes), " ", ", ")
	return fmt.Sprintf("provider %q {\n  version = %q\n  hashes = %s\n}\n", source, version, list)
}

func (f *fixture) lock(version string, hashes ...string) {
	f.LockFile = filepath.Join(f.t.TempDir(), "lock")
	f.write(f.LockFile, lockText(f.source(), version, hashes...))
}

func (f *fixture) publish(files ...string) { f.Publish(rt.Zip(f.t, files...), packet.Config{}) }

// publishRaw publishes one file with a header that need not be true.
func (f *fixture) publishRaw(header zip.FileHeader, mode fs.FileMode) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	header.Name, header.CompressedSize64 = rt.Program, uint64(len(genuine))
	header.SetMode(mode)
	content, err := writer.CreateRaw(&header)
	f.must(err)
	_, err = content.Write([]byte(genuine))
	f.must(errors.Join(err, writer.Close()))
	f.Publish(archive.Bytes(), packet.Config{})
}

// gets checks that the plugin resolves to the genuine program, at its place in the cache.
func (f *fixture) gets() {
	f.t.Helper()
	paths, err := Resolve(f.t.Context(), []string{f.plugin}, f.Options)
	if err != nil {
		f.t.Error(err)
		return
	}
	content, _ := os.ReadFile(paths[0])
	found, err := locate.Plugins(paths[0])
	if err != nil || string(content) != genuine || filepath.Dir(found[0]) != f.entry().folder() {
		f.t.Errorf("%s has %q (%v)", paths[0], content, err)
	}
	if got := locate.Source(paths[0], "") + "@" + locate.Version(paths[0]); got != f.source()+"@1.2.3" {
		f.t.Errorf("%s counts as %s", paths[0], got)
	}
}

func (f *fixture) fails(want string) {
	f.t.Helper()
	_, err := Resolve(f.t.Context(), []string{f.plugin}, f.Options)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		f.t.Errorf("got %v, want %q and no secret", err, want)
	}
}

func (f *fixture) cacheHas(want ...string) {
	f.t.Helper()
	if got, _ := fs.Glob(os.DirFS(f.Cache), "*"); !slices.Equal(got, want) {
		f.t.Errorf("the cache has %q, want %q", got, want)
	}
}

func (f *fixture) plainServer() string {
	plain := httptest.NewServer(f.Config.Handler)
	f.t.Cleanup(plain.Close)
	return plain.URL
}

func redirect(to string) http.HandlerFunc {
	return http.RedirectHandler(to, http.StatusFound).ServeHTTP
}

func TestADownloadIsUsedAgainWithoutTheNetwork(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*fixture){
		"from a registry":              func(*fixture) {},
		"from a mirror":                (*fixture).useMirror,
		"from a mirror with zh hashes": func(f *fixture) { f.useMirror(); f.ServeMirrored(rt.ArchivePath, f.ArchiveHash) },
		"from a mirror without hashes": func(f *fixture) { f.useMirror(); f.ServeMirrored(rt.ArchivePath) },
		"locked by its files":          func(f *fixture) { f.lock("1.2.3", "h1:other", f.FilesHash) },
		"locked by its archive":        func(f *fixture) { f.lock("1.2.3", "h1:other", f.ArchiveHash) },
		"locked without hashes":        func(f *fixture) { f.lock("1.2.3") },
		"with a v before the version":  func(f *fixture) { f.plugin = f.source() + "@v1.2.3" },
		"signed, over plain HTTP":      func(f *fixture) { f.Package["download_url"] = f.plainServer() + rt.ArchivePath },
		"with no version in its file's name": func(f *fixture) {
			f.publish("terraform-provider-yard-docs", "text", "terraform-provider-yard", genuine)
		},
		"with folders in its archive": func(f *fixture) {
			f.publish("docs/", "", "docs/index.md", "text", rt.Program, genuine)
			f.useMirror()
			f.lock("1.2.3", f.ArchiveHash)
		},
		"signed with a key that has expired since": func(f *fixture) {
			then := func() time.Time { return time.Now().Add(-time.Hour) }
			f.Publish(f.Archive, packet.Config{Time: then, KeyLifetimeSecs: 60})
		},
		"signed with the second key": func(f *fixture) {
			other, _ := rt.Sign(f.t, nil, packet.Config{})
			keys := f.Package["signing_keys"].(rt.Object)
			keys["gpg_public_keys"] = append([]rt.Object{{"ascii_armor": other}}, keys["gpg_public_keys"].([]rt.Object)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			prepare(f)
			f.gets()
			f.Close()
			f.gets()
		})
	}
}

func TestAFailedDownloadSaysWhyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	named := func(plugin string) func(*fixture) {
		return func(f *fixture) { f.plugin = strings.Replace(plugin, "HOST", f.Host, 1) }
	}
	without := func(path string) func(*fixture) { return func(f *fixture) { f.Handle(path, nil) } }
	describing := func(field string, value any) func(*fixture) { return func(f *fixture) { f.Package[field] = value } }
	serving := func(path, text string) func(*fixture) { return func(f *fixture) { f.ServeFile(path, []byte(text)) } }
	mirrored := func(prepare func(*fixture)) func(*fixture) { return func(f *fixture) { f.useMirror(); prepare(f) } }
	having := func(file string) func(*fixture) {
		return func(f *fixture) { f.publish(rt.Program, genuine, file, "x") }
	}
	swapped := serving(rt.ArchivePath, string(rt.Zip(t, rt.Program, "another program")))
	for _, c := range []struct {
		name    string
		prepare func(*fixture)
		want    string
	}{
		{"no version", named("HOST/acme/yard@"), "not an exact version"},
		{"a part of a version", named("HOST/acme/yard@1.2"), "not an exact version"},
		{"a constraint", named("HOST/acme/yard@~> 1.2.3"), "not an exact version"},
		{"a version with a path", named("HOST/acme/yard@1.2.3+/../x"), "not an exact version"},
		{"no namespace", named("yard@1.2.3"), "needs a namespace"},
		{"a namespace that is a path", named("HOST/../yard@1.2.3"), "Invalid provider namespace"},
		{"a URL", named("https://HOST/acme/yard@1.2.3"), "neither a path that exists nor [HOST/]NAMESPACE/NAME@VERSION"},
		{"a mirror without TLS", func(f *fixture) { f.Options.Mirror = "http://a:hunter2@" + f.Host }, "must be a URL"},

		{"an unknown plugin", named("HOST/acme/barn@1.2.3"), "the registry has no plugin of that name"},
		{"an unknown version", named("HOST/acme/yard@2.0.0"), `no version 2.0.0; its newest are ["1.10.0" "1.2.3"]`},
		{"an unknown platform", without(rt.PackagePath), "no package of this version for " + rt.Platform},
		{"another platform", describing("os", "plan9"), "in place of " + rt.Platform},
		{"an old protocol", describing("protocols", []string{"4.0"}), "speaks 5 or 6"},
		{"no registry", without(rt.DiscoveryPath), "is not a provider registry"},
		{"a registry of modules", serving(rt.DiscoveryPath, `{"modules.v1": "/m/"}`), "is not a provider registry"},
		{"a web page", serving(rt.VersionsPath, "<html>"), "is not the JSON"},
		{"an endless answer", serving(rt.VersionsPath, strings.Repeat(" ", maxDocumentBytes+1)), "is larger than"},
		{"a registry that is down", func(f *fixture) {
			f.Handle(rt.DiscoveryPath, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		}, "terraform.json: EOF"},
		{"a registry that fails", func(f *fixture) {
			f.Handle(rt.VersionsPath, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
		}, "502 Bad Gateway"},
		{"an unknown authority", func(f *fixture) { f.Transport = &http.Transport{} }, "certificate"},
		{"keys over plain HTTP", func(f *fixture) {
			f.Handle(rt.PackagePath, redirect(f.plainServer()+"/?key=hunter2"))
		}, "does not use HTTPS"},
		{"no token", func(f *fixture) { f.RequireToken("a") }, "put a token in the variable TF_TOKEN_127_0_0_1:"},
		{"a wrong token", func(f *fixture) {
			f.RequireToken("a")
			f.Environment = []string{"TF_TOKEN_" + f.Host + "=hunter2"}
		}, "401 Unauthorized; check the token"},

		{"a wrong checksum", swapped, "is not the archive that was published: its checksum zh:"},
		{"a checksum that is not signed", describing("shasum", strings.Repeat("0", 64)), "signed checksums do not have"},
		{"changed checksums", serving(rt.ChecksumsPath, "other"), "no valid signature"},
		{"an empty signature", serving(rt.SignaturePath, ""), "no valid signature"},
		{"a damaged signature", serving(rt.SignaturePath, "text"), "no valid signature"},
		{"a stranger's signature", func(f *fixture) {
			key, _ := rt.Sign(f.t, nil, packet.Config{})
			f.Package["signing_keys"] = rt.Object{"gpg_public_keys": []rt.Object{{"ascii_armor": key}}}
		}, "no valid signature"},
		{"no signature", without(rt.SignaturePath), "its signature is missing"},
		{"no link to a signature", describing("shasums_signature_url", ""), "its signature is missing"},
		{"no key", describing("signing_keys", nil), "lists no signing key"},
		{"no key, with a lock file", func(f *fixture) {
			f.Package["signing_keys"] = nil
			f.lock("1.2.3", f.FilesHash)
		}, "lists no signing key"},

		{"no archive", describing("download_url", "/files/gone?key=hunter2"), "/files/gone: 404"},
		{"half an archive", func(f *fixture) {
			f.Handle(rt.ArchivePath, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", fmt.Sprint(len(f.Archive)))
				_, _ = w.Write(f.Archive[:len(f.Archive)/2])
			})
		}, "unexpected EOF"},
		{"a huge archive", func(f *fixture) {
			f.Handle(rt.ArchivePath, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", fmt.Sprint(maxArchiveBytes+1))
			})
		}, "larger than the 1073741824 bytes"},
		{"more than the registry said", describing("packages", rt.Object{rt.Platform: rt.Object{"package_size": 9}}),
			"larger than the 9 bytes"},
		{"no zip", func(f *fixture) { f.Publish([]byte("text"), packet.Config{}) }, "not a valid zip file"},
		{"no program", func(f *fixture) { f.publish("README", "text") }, "no program named terraform-provider-yard"},
		{"a file above its folder", having("../../escaped"), "outside its folder"},
		{"an absolute path", func(f *fixture) { having(filepath.Join(f.Cache, "escaped"))(f) }, "outside its folder"},
		{"a file twice", having(rt.Program), "duplicate"},
		{"too many files", func(f *fixture) {
			f.publish(slices.Repeat([]string{"a", ""}, maxFiles+1)...)
		}, "more than 10000 files"},
		{"a link", func(f *fixture) { f.publishRaw(zip.FileHeader{}, fs.ModeSymlink) }, "is a link"},
		{"a huge file", func(f *fixture) {
			f.publishRaw(zip.FileHeader{UncompressedSize64: maxUnpackedBytes + 1}, 0o755)
		}, "more than 4 GiB"},
		{"a file that is longer than it says", func(f *fixture) {
			f.publishRaw(zip.FileHeader{UncompressedSize64: 1}, 0o755)
		}, "not a valid zip file"},

		{"a mirror's wrong hash", mirrored(swapped), "is not the archive that was published: its checksum h1:"},
		{"a mirror's newer hash", mirrored(func(f *fixture) { f.ServeMirrored(rt.ArchivePath, "h9:a") }), "is wrong"},
		{"a mirror's unknown plugin", mirrored(without(rt.MirrorIndexPath)), "the mirror has no plugin of that name"},
		{"a mirror's unknown version", mirrored(named(rt.MirroredHost + "/acme/yard@2.0.0")), "has no version 2.0.0"},
		{"a mirror's unknown platform", mirrored(serving(rt.MirrorVersionPath, "{}")), "no package of this version for"},
		{"a mirror's file with neither hash nor TLS", mirrored(func(f *fixture) {
			f.ServeMirrored(f.plainServer() + rt.ArchivePath)
		}), "does not use HTTPS"},

		{"another locked version", func(f *fixture) { f.lock("1.10.0") }, "at 1.10.0, not 1.2.3"},
		{"other locked hashes", func(f *fixture) { f.lock("1.2.3", "h1:a", "zh:b") }, "none of the lock file's hashes"},
		{"a plugin that is not locked", func(f *fixture) { f.lock("1.2.3"); f.useMirror() }, "does not list"},
		{"a missing lock file", func(f *fixture) { f.LockFile = filepath.Join(f.Cache, "lock") }, "no such file"},
		{"a damaged lock file", func(f *fixture) { f.lock(""); f.write(f.LockFile, "provider {") }, "read the lock file"},
		{"a lock file for a path", func(f *fixture) { f.lock("1.2.3"); f.plugin = "./yard" }, "applies only to plugins"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			c.prepare(f)
			f.fails(c.want)
			f.cacheHas()
		})
	}
}

func TestAChangedCacheIsNeverUsed(t *testing.T) {
	t.Parallel()
	program := func(f *fixture) string { return filepath.Join(f.entry().folder(), rt.Program) }
	forge := func(f *fixture) {
		f.write(program(f), "another program")
		hash, err := hashFiles(os.DirFS(f.entry().folder()))
		f.must(err)
		f.write(f.entry().record(), hash)
	}
	for name, change := range map[string]func(*fixture){
		"a changed program":                        func(f *fixture) { f.write(program(f), "another program") },
		"a missing program":                        func(f *fixture) { f.must(os.Remove(program(f))) },
		"another program":                          func(f *fixture) { f.write(program(f)+".exe", "") },
		"a record to match, locked by its files":   func(f *fixture) { forge(f); f.lock("1.2.3", f.FilesHash) },
		"a record to match, locked by its archive": func(f *fixture) { forge(f); f.lock("1.2.3", f.ArchiveHash) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.gets()
			change(f)
			f.Handle(rt.ArchivePath, nil)
			f.fails("cannot be used")
			f.ServeFile(rt.ArchivePath, f.Archive)
			f.gets()
		})
	}
}

func TestConcurrentStartsDownloadOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var starts sync.WaitGroup
	for range 8 {
		starts.Go(f.gets)
	}
	starts.Wait()
	if got := strings.Count(fmt.Sprint(f.Requests()), rt.ArchivePath); got != 1 {
		t.Errorf("the archive was downloaded %d times", got)
	}
}

func TestAnInterruptedDownloadIsRepeated(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.Handle(rt.ArchivePath, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := Resolve(ctx, []string{f.plugin}, f.Options); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	f.cacheHas()

	// This is what a process leaves if it is killed during its last step.
	f.write(filepath.Join(f.Cache, stagingPrefix+"1", rt.Platform+".h1"), "h1:a")
	f.write(filepath.Join(f.entry().folder(), rt.Program), "the pro")
	f.ServeFile(rt.ArchivePath, f.Archive)
	f.gets()
	f.cacheHas(f.Host)
}

func TestASilentServerIsGivenUp(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		silent := transport(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		})
		f := fixture{t: t, plugin: rt.MirroredHost + "/acme/yard@1.2.3"}
		f.Options = Options{Cache: t.TempDir(), Transport: silent}
		f.fails("the server sent nothing for 30s")
	})
}

func TestATokenGoesOnlyToItsHost(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*fixture){
		"a registry": func(*fixture) {}, "a mirror": (*fixture).useMirror,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			prepare(f)
			other := rt.Start(t, f.Archive)
			f.RequireToken("ours")
			f.Environment = []string{
				"TF_TOKEN_" + strings.ReplaceAll(f.Host, ".", "_") + "=ours",
				"TF_TOKEN_" + other.Host + "=theirs", "TF_TOKEN_" + rt.MirroredHost + "=mirrored",
			}
			f.Handle(rt.PackagePath, redirect(other.URL+rt.PackagePath))
			f.Handle(rt.MirrorVersionPath, redirect(other.URL+rt.MirrorVersionPath))
			f.gets()
			if got := fmt.Sprint(other.Requests()); strings.Contains(got, "Bearer") || !strings.Contains(got, rt.ArchivePath) {
				t.Errorf("the other server got %s", got)
			}
		})
	}
	d := downloader{Options: Options{Environment: []string{"TF_TOKEN_My__Registry_example=a\n", "TF_TOKEN_example=b"}}}
	if got := d.clientOf("my-registry.example").token; got != "a" {
		t.Errorf("the token of a host with a hyphen is %q", got)
	}
}

// This makes no request.
func TestTheDefaultHost(t *testing.T) {
	t.Parallel()
	const tofus, terraforms = "registry.opentofu.org/acme/yard", "registry.terraform.io/acme/yard"
	for _, c := range []struct {
		name string
		lock map[string]locate.Locked
		want string
	}{
		{"Acme/Yard", nil, tofus},
		{"acme/yard", map[string]locate.Locked{terraforms: {}}, terraforms},
		{"acme/yard", map[string]locate.Locked{terraforms: {}, tofus: {}}, tofus},
		{terraforms, map[string]locate.Locked{tofus: {}}, terraforms},
	} {
		r, err := parse(c.name+"@1.2.3-rc.1", c.lock)
		if err != nil || r.String() != c.want+"@1.2.3-rc.1" {
			t.Fatalf("%s with the lock %v is %v (%v), want %s", c.name, c.lock, r, err, c.want)
		}
		if checkUnsigned(r) == nil {
			t.Errorf("%s needs neither a signature nor a hash", r)
		}
		r.locked = []string{"h1:a"}
		if err := checkUnsigned(r); (err == nil) != (c.want == tofus) {
			t.Errorf("%s with a hash and no signature gives %v", r, err)
		}
	}
}

func TestTheWorkingDirectory(t *testing.T) {
	f := newFixture(t)
	t.Chdir(t.TempDir())

	f.write("acme/yard@1.2.3", "")
	f.write(locate.LockFile, "not a lock file")
	paths := []string{"acme/yard@1.2.3", "./acme/gone@1.2.3", "/acme/gone@1.2.3", "acme/gone"}
	if got, err := Resolve(t.Context(), paths, f.Options); err != nil || !slices.Equal(got, paths) {
		t.Errorf("the paths became %q (%v)", got, err)
	}

	f.write(locate.LockFile, lockText(f.source(), "1.2.3", "h1:a"))
	f.fails("none of the lock file's hashes")
	f.write(locate.LockFile, lockText(f.Host+"/acme/barn", "2.0.0", "h1:a"))
	f.gets()
}
