package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/limits"
)

const (
	stdinPath = "-"
	// Comments, indentation and UTF-16 make a file larger than what it holds.
	fileBytes = 4 * limits.RequestBytes
)

func displayName(path string) string {
	if path == stdinPath {
		return "stdin"
	}
	return path
}

// expand replaces each folder by its manifest files. A file that is named twice
// is read once.
func expand(paths []string, recursive bool) ([]string, error) {
	var files []string
	seen := map[string]bool{}
	for _, path := range paths {
		found := []string{path}
		if info, err := os.Stat(path); path != stdinPath && err == nil && info.IsDir() {
			if found, err = manifestsIn(path, recursive); err != nil {
				return nil, err
			}
			if len(found) == 0 && len(paths) == 1 {
				return nil, emptyFolder(path, recursive)
			}
		}
		for _, file := range found {
			if key := filepath.Clean(file); !seen[key] {
				seen[key] = true
				files = append(files, file)
			}
		}
	}
	return files, nil
}

func emptyFolder(dir string, recursive bool) error {
	hint := "; -R also reads the folders within it"
	if recursive {
		hint = ""
	}
	return fmt.Errorf("%w in %s: it has no .yaml, .yml or .json file%s", ErrNoResources, dir, hint)
}

func manifestsIn(dir string, recursive bool) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, readError(dir, err)
	}
	var files []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
			// Skip hidden files, such as editors' locks, macOS's "._" files and .git.
		case entry.IsDir() && recursive:
			below, err := manifestsIn(path, true)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			files = append(files, path)
		}
	}
	return files, nil
}

func load(path string, stdin io.Reader) ([]byte, error) {
	source := stdin
	switch {
	case strings.HasPrefix(path, "http://"), strings.HasPrefix(path, "https://"):
		return nil, fmt.Errorf("read %s: URLs are not fetched; download it, or pipe it to -f -", path)
	case path != stdinPath:
		f, err := os.Open(path)
		if err != nil {
			return nil, readError(path, err)
		}
		defer func() { _ = f.Close() }()
		source = f
	case stdin == nil:
		return nil, errors.New("read stdin: this command does not read it; name a file")
	}
	raw, err := io.ReadAll(io.LimitReader(source, fileBytes+1))
	if err != nil {
		return nil, readError(path, err)
	}
	if len(raw) > fileBytes {
		return nil, fmt.Errorf("read %s: it is past the limit of %d MiB a file (and an atomic apply takes %d MiB); split it",
			displayName(path), fileBytes>>20, limits.RequestBytes>>20)
	}
	return raw, nil
}

func readError(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("read %s: %w", displayName(path), err)
}
