package mask_test

import (
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/platform/mask"
)

func FuzzNoSecretIsLeft(f *testing.F) {
	f.Add("failed: ", `p'a"ss\ word`, " again")
	f.Add("abab", "aba", "ba")
	f.Fuzz(func(t *testing.T, before, secret, after string) {
		if secret == "" || strings.Contains(before+secret+after, "[") {
			return
		}
		for _, form := range []string{secret, strconv.Quote(secret), url.QueryEscape(secret)} {
			masked := mask.Text(before+form+after, []string{secret})
			for shown := range strings.SplitSeq(masked, mask.Placeholder) {
				if strings.Contains(shown, secret) || strings.Contains(shown, form) {
					t.Errorf("%q shows in %q", secret, masked)
				}
			}
		}
	})
}
