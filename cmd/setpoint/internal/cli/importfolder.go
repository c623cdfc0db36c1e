package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/importer"
)

// importHeader starts each file of an import. The digest of the rest of the file follows, and shows whether that has
// been edited.
const importHeader = "# `setpoint import terraform` replaces this file unless it is edited"

func withImportHeader(content string) string {
	sum := sha256.Sum256([]byte(content))
	return fmt.Sprintf("%s (%x).\n%s", importHeader, sum[:6], content)
}

// importFolder is the folder that an import writes.
type importFolder struct {
	dir string
	// earlier has the names of the manifests that an earlier import has written.
	earlier []string
}

// openImportFolder refuses a folder with the manifests of another state, which the import would replace.
func openImportFolder(dir, lineage string) (*importFolder, error) {
	f := &importFolder{dir: dir}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || filepath.Ext(entry.Name()) != ".yaml" {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		switch text := string(content); {
		case err != nil:
			return nil, err
		case !strings.HasPrefix(text, importHeader):
		case strings.Contains(text, importer.LineageLabel) && !strings.Contains(text, lineage):
			return nil, fmt.Errorf("%s has the manifests of another state; give each state its own --out", dir)
		default:
			f.earlier = append(f.earlier, entry.Name())
		}
	}
	return f, nil
}

func (f *importFolder) writeManifests(result *importer.Result) error {
	if err := os.MkdirAll(f.dir, 0o755); err != nil {
		return err
	}
	names := slices.AppendSeq(slices.Clone(f.earlier), maps.Keys(result.Files))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		encode, err := output.NewEncoder("yaml")
		var text strings.Builder
		for _, doc := range result.Files[name] {
			err = errors.Join(err, encode(&text, doc))
		}
		if err == nil {
			err = f.write(result, name, text.String())
		}
		if err != nil {
			return err
		}
	}
	return f.write(result, "removed.tf", result.Removed)
}

// write writes a file, or removes one of manifests that has none any more. If that would lose anything, it writes
// NAME.new instead, which no command reads.
func (f *importFolder) write(result *importer.Result, name, content string) error {
	path := filepath.Join(f.dir, name)
	earlier, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	header, rest, _ := strings.Cut(string(earlier), "\n")
	var keptBecause string
	switch {
	case err != nil:
	case strings.HasPrefix(withImportHeader(content), header+"\n"):
		// An earlier import has written the same, and any edit to that stays.
		return nil
	case string(earlier) != withImportHeader(rest):
		keptBecause = "it has been edited"
	case result.Kept[name]:
		keptBecause = "resources that were taken over and are no longer in the state need it"
	}
	obsolete := content == "" && filepath.Ext(name) == ".yaml"
	switch {
	case obsolete && keptBecause == "":
		return os.Remove(path)
	case obsolete:
		result.Notes = append(result.Notes, fmt.Sprintf("%s: the state has none of its resources now, but %s, "+
			"so it was left as it is", path, keptBecause))
		return nil
	case keptBecause != "":
		result.Notes = append(result.Notes, fmt.Sprintf("%s: %s, so it was left as it is; add to it what is new in %s.new",
			path, keptBecause, name))
		path += ".new"
	}
	return renameio.WriteFile(path, []byte(withImportHeader(content)), 0o644)
}
