package environ

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/pod"
)

func TestExpansionMatchesKubernetes(t *testing.T) {
	values := map[string]string{"A": "a", "REF": "$(A)", "EMPTY": ""}
	for text, want := range map[string]string{
		"$(A)-$(A)": "a-a", "$$(A)": "$(A)", "$$$(A)": "$a", "$(REF)": "$(A)", "x$(EMPTY)y": "xy", "$(NONE)": "$(NONE)",
		"$A ${A}": "$A ${A}", "$(A": "$(A", "$($$": "$($", "$": "$", "$()": "$()", "$(A$(A))": "$(A$(A))", "": "",
	} {
		if got, _ := expand(text, values, 100); got != want {
			t.Errorf("%q expands to %q, want %q", text, got, want)
		}
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("$(A)$$(A)$(")
	f.Fuzz(func(t *testing.T, text string) {
		values := map[string]string{"A": "some longer value"}
		if got, fits := expand(text, values, 64); fits && len(got) > 64 {
			t.Errorf("%q expands past the limit", text)
		}
		if got, _ := expand(strings.ReplaceAll(text, "$", "$$"), values, len(text)); got != text {
			t.Errorf("%q, escaped, expands to %q", text, got)
		}
	})
}

func TestErrorsNameTheVariableWithoutItsValue(t *testing.T) {
	key := func(secret, key string) []pod.EnvVar {
		return []pod.EnvVar{{Name: "V", ValueFrom: &pod.EnvOrigin{SecretKeyRef: &pod.KeyRef{Name: secret, Key: key}}}}
	}
	doubling := []pod.EnvVar{{Name: "V0", Value: "x"}}
	for i := range 60 {
		doubling = append(doubling, pod.EnvVar{Name: fmt.Sprint("V", i+1), Value: fmt.Sprintf("$(V%d)$(V%[1]d)", i)})
	}
	for want, env := range map[string][]pod.EnvVar{
		"secret/none, which does not exist": key("none", "k"),
		`secret/s to have the key "other"`:  key("s", "other"),
		"V contains a NUL":                  key("s", "k"),
		"more than 4 MiB":                   doubling,
	} {
		values := map[pod.Source]map[string]string{{Kind: pod.Secret, Name: "s"}: {"k": "hidden\x00"}}
		_, err := Resolve(pod.Container{Env: env}, Sources{Values: values})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
