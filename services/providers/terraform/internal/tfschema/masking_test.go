package tfschema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

func TestAttributesThatAreNamedLikeSecretsAreMasked(t *testing.T) {
	const text, texts = `"string"`, `["map","string"]`
	for _, c := range []struct {
		name, typ, value string
		masked           bool
	}{
		{"token", text, `"x"`, true},
		{"root_password", text, `"x"`, true},
		{"secret_access_key", text, `"x"`, true},
		{"user_data_base64", text, `"x"`, true},
		{"container_definitions", text, `"x"`, true},
		{"environment", texts, `{"a":"x"}`, true},
		{"app_settings", texts, `{"a":"x"}`, true},
		{"environment", `["list",["object",{"variables":` + texts + `}]]`, `[{"variables":{"a":"x"}}]`, true},
		{"env", `["set",["object",{"name":"string","value":"string"}]]`, `[{"name":"a","value":"x"}]`, true},
		{"options", texts, `{"a":"x"}`, true},
		{"environment", text, `"x"`, false},
		{"secret", text, `"x"`, false},
		{"secret_id", text, `"x"`, false},
		{"kms_key", text, `"x"`, false},
		{"token_endpoint", text, `"x"`, false},
		{"verification_token", text, `"x"`, false},
		{"tags", texts, `{"a":"x"}`, false},
	} {
		root := read(t, fmt.Sprintf(`attributes {name: %q type: '%s' optional: true}`, c.name, c.typ))
		root.Mask([]string{"options"}, []string{"secret"})
		given, _ := jsondoc.Parse(c.value)
		value, err := root.FromManifest("", map[string]any{root.Members[0].Field: given})
		if err != nil {
			t.Fatal(err)
		}
		shown := jsondoc.Encode(root.Show(value))
		input := root.InputSchema(false).String()
		if strings.Contains(shown, `"x"`) == c.masked || strings.Contains(input, "accepts-secret") != c.masked {
			t.Errorf("%s of the type %s is shown as %s, and has the schema %s", c.name, c.typ, shown, input)
		}
	}
}
