// Package contexts stores a user's named server settings, in a file that only that user can read.
package contexts

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"go.yaml.in/yaml/v3"

	"github.com/gofrs/flock"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/keyfile"
	"github.com/setpoint/setpoint/internal/platform/secure"
)

// Context is a server, and how to call it. Its settings are named after their flags.
type Context struct {
	// Name is set by File.Get.
	Name string `yaml:"-"`
	// Session is the secret from setpoint login. It is presented in place of the token.
	Session string `yaml:"session,omitempty"`

	Server        string `yaml:"server"`
	Token         string `yaml:"token,omitempty"`
	TokenFile     string `yaml:"token-file,omitempty"`
	Namespace     string `yaml:"namespace,omitempty"`
	secure.Client `yaml:",inline"`
}

// File is all of a user's contexts.
type File struct {
	// Current may be empty.
	Current  string             `yaml:"current,omitempty"`
	Contexts map[string]Context `yaml:"contexts"`
}

// Names returns the names of the contexts, sorted.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.Contexts)) }

// Get returns a context, or an error that lists the existing ones.
func (f *File) Get(name string) (Context, error) {
	c, found := f.Contexts[name]
	switch {
	case found:
		c.Name = name
		return c, nil
	case len(f.Contexts) == 0:
		return c, fmt.Errorf("there is no context %q, nor any other; "+
			"make one with: setpoint context set NAME --server HOST:PORT", name)
	default:
		return c, fmt.Errorf("there is no context %q; choose one of %s", name, strings.Join(f.Names(), ", "))
	}
}

// path returns the path of the file, or "" if the user has no home folder.
func path() string {
	if file := os.Getenv("SETPOINT_CONFIG"); file != "" {
		return file
	}
	base := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		base = filepath.Join(home, ".config")
	}
	return filepath.Join(base, "setpoint", "config.yaml")
}

// Load returns the user's contexts. Without a file, there are none.
func Load() (*File, error) { return load(path()) }

func load(path string) (*File, error) {
	f := &File{}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, fmt.Errorf("read the contexts: %w", err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(f); err != nil && !errors.Is(err, io.EOF) {
		// The parser's message may quote a token.
		return nil, fmt.Errorf("read the contexts: %s is not a valid contexts file%s; correct it or remove it",
			path, lineOf(err))
	}
	if f.Contexts == nil {
		f.Contexts = map[string]Context{}
	}
	return f, nil
}

func lineOf(err error) string {
	var line int
	if _, rest, ok := strings.Cut(err.Error(), "line "); ok {
		_, _ = fmt.Sscanf(rest, "%d", &line) // Without a number there is nothing to add.
	}
	if line == 0 {
		return ""
	}
	return fmt.Sprintf(", at line %d", line)
}

// Update changes the file atomically, under a lock.
func Update(change func(*File) error) error {
	path := path()
	if path == "" {
		return errors.New("there is no home folder to keep contexts in; set SETPOINT_CONFIG to a file")
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file; set SETPOINT_CONFIG to one", path)
	}
	fileLock, err := lock(filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("save the contexts: %w", err)
	}
	defer func() { _ = fileLock.Close() }()
	f, err := load(path)
	if err != nil {
		return err
	}
	if err := change(f); err != nil {
		return err
	}
	if err := f.save(path); err != nil {
		return fmt.Errorf("save the contexts: %w", err)
	}
	return nil
}

func lock(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	_ = folder.Lock() // On a file system that cannot lock folders, the last writer wins.
	return folder, nil
}

func (f *File) save(path string) error {
	text, err := yaml.Marshal(f)
	if err != nil {
		return err
	}
	return keyfile.Write(path, text, keyfile.Private)
}
