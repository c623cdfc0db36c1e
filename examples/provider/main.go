// Command fileprovider is an example provider: it keeps text files in the folder
// that its ProviderConfig names, and can touch nothing outside that folder.
//
// docs/guides/providers.md says how to try it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/setpoint/setpoint/libs/provider"
)

const maxBytes = 64 << 10

type config struct {
	Folder string `json:"folder" setpoint:"required" pattern:"^/" description:"The absolute path of a folder that exists."`
}

// file is both the spec and the observation, which are compared field by field.
type file struct {
	Content string `json:"content" setpoint:"required" maxLength:"16384" description:"The file's text."`
}

// folder is the provider's client. os.Root keeps ".." and links from leading out.
type folder struct{ root *os.Root }

func (f folder) Target() string { return f.root.Name() }
func (f folder) Close()         { _ = f.root.Close() }

func connect(_ context.Context, c config) (folder, error) {
	// Two spellings of one folder must be one target.
	path, err := filepath.EvalSymlinks(c.Folder)
	if err != nil {
		return folder{}, fmt.Errorf("open the ProviderConfig's folder: %w; create it", err)
	}
	root, err := os.OpenRoot(path)
	return folder{root}, err
}

func observe(_ context.Context, f folder, r *provider.Resource[file]) (provider.Observation[file], error) {
	seen := provider.Observation[file]{Identity: filepath.Clean(r.ExternalName)}
	info, err := f.root.Lstat(r.ExternalName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return seen, nil // No other error proves absence.
	case err != nil:
		return seen, err
	case !info.Mode().IsRegular() || info.Size() > maxBytes:
		return seen, fmt.Errorf("read %s: it is not a regular file of at most %d bytes; move it away",
			r.ExternalName, maxBytes)
	}
	text, err := f.root.ReadFile(r.ExternalName)
	seen.Exists = true
	seen.AtProvider = file{Content: string(text)}
	return seen, err
}

// create fails on a name that is taken, so it never overwrites someone's file.
func create(_ context.Context, f folder, m *provider.Mutation[file]) (provider.Done, error) {
	return provider.Done{}, f.write(m, os.O_CREATE|os.O_EXCL)
}

func update(_ context.Context, f folder, m *provider.Mutation[file]) (provider.Done, error) {
	return provider.Done{}, f.write(m, os.O_TRUNC)
}

func (f folder) write(m *provider.Mutation[file], flag int) error {
	out, err := f.root.OpenFile(m.ExternalName, os.O_WRONLY|flag, 0o644)
	if err != nil {
		return provider.Retry(err) // Nothing was written. A plain error would mean that the outcome is unknown.
	}
	_, err = io.WriteString(out, m.Spec.Content)
	return errors.Join(err, out.Close())
}

func remove(_ context.Context, f folder, m *provider.Mutation[file]) error {
	if err := f.root.Remove(m.ExternalName); !errors.Is(err, fs.ErrNotExist) {
		return provider.Retry(err)
	}
	return nil
}

func newProvider() (*provider.Provider, error) {
	return provider.New(provider.Definition[config, folder]{
		Connect: connect,
		Kinds: []provider.AnyKind[folder]{provider.Kind[folder, file, file]{
			APIVersion:  "files.example.com/v1",
			Name:        "File",
			Description: "A text file, named by the resource's name or external name.",
			Traits:      provider.Traits{FoundBy: provider.FoundByName, HoldsData: true},
			Observe:     observe, Create: create, Update: update, Delete: remove,
		}},
	})
}

func main() {
	p, err := newProvider()
	if err != nil {
		log.Fatal(err)
	}
	provider.Main(p)
}
