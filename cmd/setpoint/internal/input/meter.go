package input

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// A document is parsed completely before any resource in it can be measured, and each value takes about 200 bytes
// of memory however short it is. These constants limit one document, in millions of values. 10,000 exported
// resources have less than one million, and a List that fills a file has less than eight million.
const (
	atomicMillions = 2
	fileMillions   = 8
	million        = 1_000_000
)

// maxEmptyDocuments is how many more empty documents than others a file may have. No other limit counts them.
const maxEmptyDocuments = 100_000

var (
	errTooManyValues = errors.New("too many values")
	errTooManyEmpty  = errors.New("the file is past the limit of 100,000 empty documents; check what generated it")
)

// emptyExcess is the number of a file's empty documents, less the number of its others.
type emptyExcess int

// add counts a document, and reports whether the file is past the limit.
func (e *emptyExcess) add(empty bool) bool {
	if empty {
		*e++
	} else {
		*e--
	}
	return *e > maxEmptyDocuments
}

func tooManyValues(millions int) string {
	return fmt.Sprintf("the document is past the limit of %d,000,000 values; "+
		"a resource may have 1 MiB, and many can be separate documents", millions)
}

// meter passes YAML to a parser until one document has too many values. It counts the punctuation that starts a
// value, so punctuation inside long strings counts too.
type meter struct {
	source   io.Reader
	left     int
	previous byte
}

func (m *meter) Read(p []byte) (int, error) {
	if m.left < 0 {
		return 0, errTooManyValues
	}
	n, err := m.source.Read(p)
	for _, c := range p[:n] {
		// The last two bytes start Unicode's line breaks, which the parser also treats as space.
		isSpace := strings.IndexByte(" \t\n\xc2\xe2", c) >= 0
		if c == ',' || c == '[' || c == '{' || isSpace && strings.IndexByte(":-?", m.previous) >= 0 {
			m.left--
		}
		m.previous = c
	}
	return n, err
}

// countValues returns how many values well-formed JSON has, or a little more.
func countValues(text string) int {
	count := 1
	for i, inString := 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count
}
