package mask_test

import (
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/platform/mask"
)

func TestText(t *testing.T) {
	const awkward = `a'b\c "<d>"/@+`
	for _, c := range []struct {
		name, text string
		secrets    []string
		want       string
	}{
		{"leaves other text word for word", "role ç exists", []string{"", "secret"}, "role ç exists"},
		{"covers each occurrence", "pw and pw", []string{"pw"}, "# and #"},
		{"covers secrets that overlap", "(abcdef)", []string{"abcd", "cdef"}, "(#)"},
		{"covers a secret that overlaps itself", "(ababa)", []string{"aba"}, "(#)"},
		{"covers a secret without its newline", "(pw)", []string{"pw\n"}, "(#)"},
		{"covers JSON", `"a'b\\c \"\u003cd\u003e\"/@+"`, []string{awkward}, `"#"`},
		{"covers Go", strconv.Quote(awkward), []string{awkward}, `"#"`},
		{"covers SQL", `('a''b\c "<d>"/@+')`, []string{awkward}, `('#')`},
		{"covers an SQL escape string", `(E'a''b\\c "<d>"/@+')`, []string{awkward}, `(E'#')`},
		{"covers a URL's password", url.UserPassword("user", awkward).String(), []string{awkward}, "user:#"},
		{"covers a URL's query", url.Values{"p": {awkward}}.Encode(), []string{awkward}, "p=#"},
		{"covers base64", base64.StdEncoding.EncodeToString([]byte("hunter")), []string{"hunter"}, "#"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, want := mask.Text(c.text, c.secrets), strings.ReplaceAll(c.want, "#", mask.Placeholder); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
