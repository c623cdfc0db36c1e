package crossplane

import (
	"strconv"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

func TestTranslateConfig(t *testing.T) {
	attribute := func(name, typeName string) *pluginv1.Attribute {
		return &pluginv1.Attribute{Name: name, Type: []byte(strconv.Quote(typeName)), Optional: true}
	}
	root, err := tfschema.FromBlock(&pluginv1.Block{
		Attributes: []*pluginv1.Attribute{
			attribute("access_key", "string"), attribute("skip_metadata_api_check", "string"),
			attribute("s3_use_path_style", "bool"),
		},
		Blocks: []*pluginv1.NestedBlock{{Name: "endpoints", Nesting: pluginv1.Nesting_NESTING_SET, Block: &pluginv1.Block{
			Attributes: []*pluginv1.Attribute{attribute("s3", "string"), attribute("sqs", "string")},
		}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	file := func(text string) string {
		return `"credentials":{"source":"Secret","secret":` + jsondoc.Encode(text) + `}`
	}
	const keys = "aws_access_key_id = ID\r\nAWS_SECRET_ACCESS_KEY=hidden;#/+\r\n"
	const url = `"url":{"type":"Static","static":"http://e"}`
	for _, c := range []struct{ name, given, want, problem string }{
		{name: "the plugin's own", given: `"accessKey":"a"`, want: `"accessKey":"a"`},
		{
			name:  "a credentials file as Windows saves it",
			given: file("\ufeff# ours\r\n[other]\r\naws_session_token = no\r\n[default]\r\n" + keys),
			want:  `"accessKey":"ID","secretKey":"hidden;#/+"`,
		},
		{name: "another profile", given: file("[other]\n" + keys), problem: "[default]"},
		{name: "a bare key", given: file("hidden"), problem: "credentials file"},
		{name: "no Secret", given: `"credentials":{"source":"Secret"}`, problem: "secretRef"},
		{name: "an unused Secret", given: `"credentials":{"source":"IRSA","secret":"hidden"}`, problem: "both"},
		{name: "two keys", given: `"accessKey":"a",` + file("[default]\n"+keys), problem: "keep one"},
		{name: "the environment", given: `"credentials":{"source":"IRSA"}`},
		{
			name: "a web identity and a role",
			given: `"credentials":{"source":"WebIdentity","webIdentity":{"roleARN":"a","tokenConfig":` +
				`{"source":"Secret","secret":"t"}}},"assumeRoleChain":[{"roleARN":"b","tags":[{"key":"k","value":"v"}]}]`,
			want: `"assumeRole":[{"roleArn":"b","tags":{"k":"v"}}],` +
				`"assumeRoleWithWebIdentity":{"roleArn":"a","webIdentityToken":"t"}`,
		},
		{name: "every service", given: `"endpoint":{` + url + `}`, want: `"endpoints":{"s3":"http://e","sqs":"http://e"}`},
		{name: "one service", given: `"endpoint":{` + url + `,"services":["sqs"]}`, want: `"endpoints":{"sqs":"http://e"}`},
		{name: "an unknown service", given: `"endpoint":{` + url + `,"services":["s4"]}`, problem: `"s4"`},
		{
			name: "switches", given: `"s3_use_path_style":true,"skip_metadata_api_check":true`,
			want: `"s3UsePathStyle":true,"skipMetadataApiCheck":"true"`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			settings, err := jsondoc.ParseObject("{" + c.given + "}")
			if err != nil {
				t.Fatal(err)
			}
			switch err := TranslateConfig(root, settings); {
			case err != nil && (c.problem == "" || !strings.Contains(err.Error(), c.problem)):
				t.Errorf("got the error %q, want %q", err, c.problem)
			case err != nil && strings.Contains(err.Error(), "hidden"):
				t.Errorf("the error quotes a credential: %v", err)
			case err == nil && (c.problem != "" || jsondoc.Encode(settings) != "{"+c.want+"}"):
				t.Errorf("got %s, want {%s} or the error %q", jsondoc.Encode(settings), c.want, c.problem)
			}
		})
	}
}
