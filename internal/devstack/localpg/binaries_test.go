package localpg

import (
	"os"
	"path/filepath"
	"testing"
)

// stub returns a folder with programs that can only tell their version.
func stub(t *testing.T, version string, programs ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	script := filepath.Join(dir, "script")
	writeFile(t, script, "#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'\n")
	for _, name := range programs {
		copyProgram(t, script, filepath.Join(dir, name))
	}
	return dir
}

func TestFindsTheFirstInstallationThatSuits(t *testing.T) {
	setCache(t)
	v14 := stub(t, "14.9", "postgres", "initdb")
	v16 := stub(t, "16.2 (Debian 16.2-1)", "postgres", "initdb")
	v19 := stub(t, "19beta1", "postgres", "initdb")
	partial := stub(t, "17.1", "postgres")
	links := t.TempDir()
	must(t, os.Symlink(filepath.Join(v16, "postgres"), filepath.Join(links, "postgres")))
	t.Chdir(v19)

	for _, tc := range []struct {
		name          string
		source        source
		major         int
		want, wantErr string
	}{
		{name: "the user's choice comes first", source: source{chosen: v19, search: []string{v16}}, want: v19},
		{name: "skips the old and the partial", source: source{search: []string{v14, partial, v16, v19}}, want: v16},
		{name: "skips a relative folder", source: source{search: []string{".", v16}}, want: v16},
		{name: "follows a link", source: source{search: []string{links}}, want: v16},
		{name: "matches the cluster", source: source{chosen: v19, search: []string{v16}}, major: 16, want: v16},
		{
			name: "names what it found instead", source: source{search: []string{v16}},
			major: 17, wantErr: "needs version 17, " + v16 + " has 16",
		},
		{name: "refuses a partial choice", source: source{chosen: partial, search: []string{v16}}, wantErr: "no initdb"},
		{name: "refuses an old choice", source: source{chosen: v14, search: []string{v16}}, wantErr: "holds Postgres 14"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tc.source.mirror = closedMirror
			got, err := tc.source.find(t.Context(), tc.major, Config{Offline: true})
			if tc.wantErr != "" {
				wantError(t, err, tc.wantErr, binVariable)
			} else if got != tc.want {
				t.Errorf("got %q, %v; want %q", got, err, tc.want)
			}
		})
	}
}
