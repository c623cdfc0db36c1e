// Package contexts keeps the servers that a user has named, in a file that only they
// can read.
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

	"github.com/setpoint/setpoint/internal/platform/secure"
)

// Context is a server, and how to call it. Its fields are named after their flags.
type Context struct {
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

// Names returns those of the contexts, in order.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.Contexts)) }

// Get returns a context, or an error that lists those that there are.
func (f *File) Get(name string) (Context, error) {
	c, found := f.Contexts[name]
	switch {
	case found:
		return c, nil
	case len(f.Contexts) == 0:
		return c, fmt.Errorf("there is no context %q, nor any other; make one with: setpoint context set NAME --server HOST:PORT", name)
	default:
		return c, fmt.Errorf("there is no context %q; choose one of %s", name, strings.Join(f.Names(), ", "))
	}
}

// path returns "" for a user who has no home.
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
		return nil, fmt.Errorf("read the contexts: %s is not as setpoint context writes it%s; mend it or remove it", path, lineOf(err))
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

// Update changes the file, whole or not at all, and one caller at a time.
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
	folder, err := lock(filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("save the contexts: %w", err)
	}
	defer func() { _ = folder.Close() }()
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

func lock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX) // Where folders cannot be locked, the last writer wins.
	return folder, nil
}

func (f *File) save(path string) error {
	text, err := yaml.Marshal(f)
	if err != nil {
		return err
	}
	next, err := os.CreateTemp(filepath.Dir(path), ".config-*") // Its mode is 0600.
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(next.Name()) }()
	_, err = next.Write(text)
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
