package mask_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/platform/mask"
)

func TestURLsLoseOnlyTheirCredentials(t *testing.T) {
	for text, want := range map[string]string{
		"https://u:pw@host/a@b":                         "https://u:[redacted]@host/a@b",
		"redis://:p@ss:w@host:6379":                     "redis://:[redacted]@host:6379",
		`{"a":"amqp://u:1@h","b":"amqp://u:2@h"}`:       `{"a":"amqp://u:[redacted]@h","b":"amqp://u:[redacted]@h"}`,
		"https://ghp_0123456789abcdefghij@host/repo":    "https://[redacted]@host/repo",
		"jdbc:mysql://host/db?user=u&password=pw&ssl=1": "jdbc:mysql://host/db?user=u&password=[redacted]&ssl=1",
		"ssh://git@host:22/repo":                        "ssh://git@host:22/repo",
		"https://host:8443/users/a@b":                   "https://host:8443/users/a@b",
		`{"url":"http://host:80","mail":"a@b"}`:         `{"url":"http://host:80","mail":"a@b"}`,
	} {
		if got := mask.URLs(text); got != want || mask.InURL(got) != (text != want) || mask.InURL(text) {
			t.Errorf("%s is shown as %s, want %s", text, got, want)
		}
	}
}
