package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func TestExportedManifestReadsBackWithoutWhatTheServerKeeps(t *testing.T) {
	want := &apiv1.Resource{
		ApiVersion: "v1", Kind: "Secret", Spec: `{"immutable":true,"type":"example.com/key"}`,
		StringData: map[string]string{"empty": ""}, Data: map[string][]byte{"binary": {0, 0xff}},
		Metadata: &apiv1.Metadata{
			Name: "a", Namespace: "b", Uid: "c", ResourceVersion: "d", Finalizers: []string{"e"},
			Labels: map[string]string{"f": "g"}, Annotations: map[string]string{"h": "i"},
			OwnerReferences: []*apiv1.OwnerReference{{ApiVersion: "j/v1", Kind: "K", Name: "l", Uid: "m"}},
		},
	}
	readBack(t, want)
	readBack(t, &apiv1.Resource{
		ApiVersion: "a/v1", Kind: "Role", Spec: `{"n":9007199254740993}`, Metadata: want.GetMetadata(),
	})
	readBack(t, &apiv1.Resource{
		ApiVersion: "v1", Kind: "ConfigMap", Spec: `{"data":{"k":"not base64"}}`, Metadata: want.GetMetadata(),
	})
}

func readBack(t *testing.T, want *apiv1.Resource) {
	t.Helper()
	stored := proto.CloneOf(want)
	stored.Status = `{"keys":[]}`
	stored.Metadata.Generation = 3
	stored.Metadata.CreationTimestamp = timestamppb.Now()
	doc, err := manifest.Encode(stored)
	if err != nil {
		t.Fatal(err)
	}
	got, faults := manifest.Decode(doc)
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" || len(faults) > 0 {
		t.Errorf("faults %v; resource (-want +got):\n%s", faults, diff)
	}
}

func TestDecodeNamesEachFaultAndQuotesNoValue(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a misspelt field", `{"metadata":{"lables":{}}}`, "metadata.lables: unknown field; did you mean labels?"},
		{"a number as a value", `{"stringData":{"pin":4711}}`,
			"stringData.pin: must be a string, not a number; put it in quotes"},
		{"a value left out", `{"stringData":{"k":null}}`, "stringData.k: has no value"},
		{"plain text under data", `{"data":{"k":"4711!"}}`, "data.k: is not base64"},
		{"a spec that is a list", `{"spec":[4711]}`, "spec: must be an object, not a list"},
		{"a type outside a Secret", `{"kind":"Role","type":"Opaque"}`, "type: unknown field"},
		{"a number in a ConfigMap", `{"apiVersion":"v1","kind":"ConfigMap","data":{"port":4711}}`,
			"data.port: must be a string, not a number; put it in quotes"},
		{"a spec in a ConfigMap", `{"apiVersion":"v1","kind":"ConfigMap","spec":{"data":{}}}`, "spec: unknown field"},
		{"values in a Secret's spec", `{"apiVersion":"v1","kind":"Secret","spec":{"k":"4711"}}`, "spec: unknown field"},
		{"a document that is text", `"4711"`, "must be an object, not a string"},
	} {
		t.Run(c.name, func(t *testing.T) {
			doc, err := jsondoc.Parse(c.text)
			if err != nil {
				t.Fatal(err)
			}
			_, faults := manifest.Decode(doc)
			if got := fmt.Sprint(faults); len(faults) != 1 || !strings.Contains(got, c.want) || strings.Contains(got, "4711") {
				t.Errorf("got %s, want %q", got, c.want)
			}
		})
	}
}

func TestNames(t *testing.T) {
	role := &apiv1.Resource{ApiVersion: "db.example/v1", Kind: "Role", Metadata: &apiv1.Metadata{Name: "app"}}
	for want, got := range map[string]string{
		"role/app":                   manifest.ShortName(role),
		"role.db.example/app":        manifest.FullName(role),
		"secret.core":                manifest.Ref(&apiv1.Resource{ApiVersion: "v1", Kind: "Secret"}).GetKind(),
		"setpoint.dev/external-name": manifest.AnnotationKey("crossplane.io/external-name"),
		"crossplane.io/composite":    manifest.AnnotationKey("crossplane.io/composite"),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAShortNameNeverMeansTheCoreSecretByMistake(t *testing.T) {
	for kind, want := range map[string]string{
		"role.postgres.setpoint.dev":        "role",
		"secret":                            "secret",
		"secret.core":                       "secret",
		"secret.kubernetes.setpoint.dev":    "secret.kubernetes",
		"configmap.kubernetes.setpoint.dev": "configmap.kubernetes",
	} {
		if got := manifest.Command("delete", kind, "", "app"); got != "`setpoint delete "+want+"/app`" {
			t.Errorf("%s: got %s", kind, got)
		}
	}
}
