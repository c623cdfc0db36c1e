package podlog

import (
	"bytes"
	"fmt"
	"testing"
)

func write(t *testing.T, dir string, text []byte) {
	w := Writer{Dir: dir}
	defer w.Close()
	if _, err := w.Write(text); err != nil {
		t.Fatal(err)
	}
}

func TestRotationKeepsRecentOutputAndReadersOffsets(t *testing.T) {
	dir := t.TempDir()
	var all, followed []byte
	var place int64
	for run := range 7 {
		text := bytes.Repeat(fmt.Appendf(nil, "run %d\n", run), FileBytes/13)
		write(t, dir, text)
		all = append(all, text...)
		for {
			piece, next, err := Read(dir, place, 1<<20)
			followed = append(followed, piece...)
			place = next
			if err != nil || len(piece) == 0 {
				break
			}
		}
	}
	if !bytes.Equal(followed, all) {
		t.Errorf("a reader that kept up got %d bytes of %d, or other ones", len(followed), len(all))
	}
	kept, end, err := Read(dir, 0, len(all))
	if err != nil || end != int64(len(all)) || !bytes.HasSuffix(all, kept) ||
		len(kept) < FileBytes || len(kept) > 2*FileBytes {
		t.Errorf("%d bytes are kept, up to %d of %d: %v", len(kept), end, len(all), err)
	}
}

func TestTailCountsLinesFromTheEnd(t *testing.T) {
	for _, c := range []struct {
		log   string
		lines int
		want  string
	}{
		{"a\nb\nc\n", 2, "b\nc\n"}, {"a\nb\nc", 1, "c"}, {"a\nb\n", 9, "a\nb\n"},
		{"a\n", 0, ""}, {"\n\n", 1, "\n"}, {"", 1, ""},
	} {
		dir := t.TempDir()
		write(t, dir, []byte(c.log))
		from, err := Tail(dir, c.lines)
		if got, _, _ := Read(dir, from, 100); err != nil || string(got) != c.want {
			t.Errorf("the last %d lines of %q are %q, want %q: %v", c.lines, c.log, got, c.want, err)
		}
	}
}
