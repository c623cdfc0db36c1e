package redact

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

func TestACredentialIsRestoredOnlyToItsOwnListElement(t *testing.T) {
	const a, b = `{"name":"a","password":"[redacted]"}`, `{"name":"b","password":"[redacted]"}`
	tests := []struct {
		name, shown, given string
		want               bool
	}{
		{"an unchanged list keeps its credentials", a + "," + b, a + "," + b, true},
		{"an element may be appended", a, a + "," + b, true},
		{"the only element may be edited", a, b, true},
		{"an element that moves up does not get another's", a + "," + b, b, false},
		{"an element that is put first does not get another's", a, b + "," + a, false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			shown, _ := jsondoc.Parse(`{"users":[` + test.shown + `]}`)
			given, _ := jsondoc.Parse(`{"users":[` + test.given + `]}`)
			if got := sameElements(shown, given, "users[0].password"); got != test.want {
				t.Errorf("got %t, want %t", got, test.want)
			}
		})
	}
}
