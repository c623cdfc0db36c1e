package serve

import (
	"strings"
	"testing"

	"github.com/setpoint/setpoint/services/node"
)

func FuzzNodeNameAndLabels(f *testing.F) {
	f.Add("Anna's MacBook.local")
	f.Add(strings.Repeat("a-", 40))
	f.Add("disk=ssd, zone=")
	f.Fuzz(func(t *testing.T, text string) {
		if name := nodeName(text); name != "" && node.CheckName(name) != nil {
			t.Errorf("the host %q gives the name %q", text, name)
		}
		labels, _ := parseLabels(text)
		for key, value := range labels {
			if key == "" || !strings.Contains(text, key+"="+value) {
				t.Errorf("%q gives the label %q=%q", text, key, value)
			}
		}
	})
}
