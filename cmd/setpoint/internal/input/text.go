package input

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bom = "\uFEFF"

// decode returns a file's text as UTF-8, with "\n" line endings and without byte order marks. Line numbers do not
// change. The file is UTF-8, unless it starts with the byte order mark of UTF-16.
func decode(file string, raw []byte) (string, *Fault) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return "", &Fault{File: file, Line: 1, Problem: err.Error()}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))

	// The decoder turns invalid UTF-16 into U+FFFD, which must not end up in a value. So that character is accepted
	// only in a file that is valid UTF-8.
	validUTF8 := utf8.Valid(raw)
	if i := strings.IndexFunc(text, func(r rune) bool { return r == 0 || r == utf8.RuneError && !validUTF8 }); i >= 0 {
		const problem = "is not UTF-8 or UTF-16 text with a byte order mark; save the file as UTF-8"
		return "", &Fault{File: file, Line: 1 + strings.Count(text[:i], "\n"), Problem: problem}
	}
	// In concatenated files, each byte order mark is at the start of a line.
	return strings.ReplaceAll(strings.TrimLeft(text, bom), "\n"+bom, "\n"), nil
}
