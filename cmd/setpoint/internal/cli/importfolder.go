package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
)

// importFolder is the folder that an import writes.
type importFolder struct {
	// tool is the last word of the command, and source is what it reads, such as "state".
	dir, tool, source string
	// earlier has the text of the manifests that an earlier import has written, by the name of their file.
	earlier map[string]string
}

// header starts each file of an import. The digest of the rest of the file follows, and shows whether that has been
// edited.
func (f *importFolder) header() string {
	return "# `setpoint import " + f.tool + "` replaces this file unless it is edited"
}

func (f *importFolder) withHeader(content string) string {
	sum := sha256.Sum256([]byte(content))
	return fmt.Sprintf("%s (%x).\n%s", f.header(), sum[:6], content)
}

func openImportFolder(dir, tool, source string) (*importFolder, error) {
	f := &importFolder{dir: dir, tool: tool, source: source, earlier: map[string]string{}}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || filepath.Ext(entry.Name()) != ".yaml" {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if text := string(content); strings.HasPrefix(text, f.header()) {
			f.earlier[entry.Name()] = text
		}
	}
	return f, nil
}

// finish writes the files of an import, waits for its observers, and prints the outcome.
func (f *importFolder) finish(ctx context.Context, in *invocation, result *takeover.Result, wait time.Duration) error {
	if err := f.writeManifests(result); err != nil {
		return fmt.Errorf("%w; the observers are stored, and the import can be repeated", err)
	}
	if wait > 0 {
		if err := result.Await(ctx, in.client, wait); err != nil {
			return err
		}
	}
	var notes strings.Builder
	for _, note := range result.Notes {
		notes.WriteString(output.Clean(note) + "\n")
	}
	if err := f.write(result, "NOTES.txt", notes.String()); err != nil {
		return err
	}
	for _, note := range result.Notes {
		in.printNote("note: %s", output.Clean(note))
	}
	in.printResult("%d resources are observed, and %d were taken over before. Nothing was changed.",
		len(result.Observers), result.TakenOver)
	return nil
}

func (f *importFolder) writeManifests(result *takeover.Result) error {
	if err := os.MkdirAll(f.dir, 0o755); err != nil {
		return err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(f.earlier)), maps.Keys(result.Files))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if result.Unchanged[name] {
			continue
		}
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
	for _, name := range slices.Sorted(maps.Keys(result.Release)) {
		if err := f.write(result, name, result.Release[name]); err != nil {
			return err
		}
	}
	return nil
}

// write writes a file, or removes one of manifests that has none any more. If that would lose anything, it writes
// NAME.new instead, which no command reads.
func (f *importFolder) write(result *takeover.Result, name, content string) error {
	path := filepath.Join(f.dir, name)
	earlier, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	header, rest, _ := strings.Cut(string(earlier), "\n")
	var keptBecause string
	switch {
	case err != nil:
	case strings.HasPrefix(f.withHeader(content), header+"\n"):
		// An earlier import has written the same, and any edit to that stays.
		return nil
	case string(earlier) != f.withHeader(rest):
		keptBecause = "it has been edited"
	case result.Kept[name]:
		keptBecause = "resources that were taken over and are no longer in the " + f.source + " need it"
	}
	obsolete := content == "" && filepath.Ext(name) == ".yaml"
	switch {
	case obsolete && keptBecause == "":
		return os.Remove(path)
	case obsolete:
		result.Notes = append(result.Notes, fmt.Sprintf("%s: the %s has none of its resources now, but %s, "+
			"so it was left as it is", path, f.source, keptBecause))
		return nil
	case keptBecause != "":
		result.Notes = append(result.Notes, fmt.Sprintf("%s: %s, so it was left as it is; add to it what is new in %s.new",
			path, keptBecause, name))
		path += ".new"
	}
	return renameio.WriteFile(path, []byte(f.withHeader(content)), 0o644)
}

func registerImportTimeout(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", 5*time.Minute,
		"how long to wait until the resources have been observed; 0 means not at all")
}
