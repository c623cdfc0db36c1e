package crossplane

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// exported returns a managed resource whose id is its name. Its metadata and spec get further members.
func exported(kind, name, metadata, spec string) string {
	group := "ec2.aws.upbound.io"
	if strings.Contains(metadata, "namespace:") {
		group = "ec2.aws.m.upbound.io"
	}
	if !strings.Contains(spec, "forProvider") {
		spec = "forProvider: {}, " + spec
	}
	return fmt.Sprintf("---\n{apiVersion: %s/v1beta1, kind: %s, metadata: {name: %q, %s}, spec: {%s}, "+
		"status: {atProvider: {id: %[3]q}}}\n", group, kind, name, metadata, spec)
}

// prepare reads an export and gives its resources their manifests, as if the bridge had accepted all their fields.
func prepare(text string) (*importer, error) {
	var export Export
	if err := input.ReadObjects([]string{"-"}, strings.NewReader(text), export.Add); err != nil {
		return nil, err
	}
	var kinds []*apiv1.Kind
	for _, kind := range []string{"VPC", "Subnet"} {
		kinds = append(kinds, &apiv1.Kind{
			Group: "ec2.aws.upbound.io", Version: "v1beta1", Kind: kind, ForeignType: "aws_" + kind,
			Aliases: []*apiv1.KindAlias{{ApiVersion: "ec2.aws.m.upbound.io/v1beta1", Kind: kind}},
		})
	}
	im := newImporter("default", &export, kinds)
	if err := im.choose(); err != nil {
		return nil, err
	}
	for _, m := range im.resources {
		m.converted = exchange.Takeover{
			Spec: exchange.Object{"forProvider": m.members("spec.forProvider")}, AtProvider: m.members("status.atProvider"),
			References: []exchange.Reference{{
				In: "forProvider", Field: "vpcId", Ref: "vpcIdRef", Selector: "vpcIdSelector",
				Kind: "vpc.ec2.aws.upbound.io", Path: "status.atProvider.id",
			}, {
				In: "forProvider", Field: "vpcIds", Ref: "vpcIdRefs", Set: true,
				Kind: "vpc.ec2.aws.upbound.io", Path: "status.atProvider.id",
			}},
		}
	}
	declare(im.resources)
	return im, nil
}

func mustPrepare(t *testing.T, text string) *importer {
	t.Helper()
	im, err := prepare(text)
	if err != nil {
		t.Fatal(err)
	}
	return im
}

func TestManifests(t *testing.T) {
	t.Parallel()
	refers := func(value, name string) string {
		return fmt.Sprintf("forProvider: {vpcId: %s, vpcIdRef: {name: %s, policy: {resolution: Optional}}, "+
			"vpcIdSelector: {matchControllerRef: true}}", value, name)
	}
	const plain = `{"forProvider":{},"providerConfigRef":{"name":"default"}}`
	for _, c := range []struct{ name, kind, metadata, spec, path, want string }{
		{name: "drops the default policies", spec: `deletionPolicy: Delete, managementPolicies: ["*"]`, want: plain},
		{name: "keeps Orphan", spec: "deletionPolicy: Orphan", path: "spec.deletionPolicy", want: `"Orphan"`},
		{
			name: "keeps narrowed policies", spec: "managementPolicies: [Observe, Update]",
			path: "spec.managementPolicies", want: `["Observe","Update"]`,
		},
		{
			name: "only observes what is paused", metadata: `annotations: {crossplane.io/paused: "true"}`,
			path: "spec.managementPolicies", want: `["Observe"]`,
		},
		{
			name: "only observes what has no policies", spec: "managementPolicies: []",
			path: "spec.managementPolicies", want: `["Observe"]`,
		},
		{
			name: "sees through the script that has stopped Crossplane",
			metadata: `annotations: {crossplane.io/paused: "true", crossplane.setpoint.dev/before-import: ` +
				`'{"deletionPolicy":"Delete","managementPolicies":["*"],"paused":""}'}`,
			spec: "deletionPolicy: Orphan, managementPolicies: [Observe]", want: plain,
		},
		{
			name: "keeps only the metadata that people have given it",
			metadata: `uid: u, resourceVersion: "7", finalizers: [f], managedFields: [{}], ownerReferences: [{name: x}],
				labels: {team: a}, annotations: {note: b, upjet.crossplane.io/provider-meta: c, crossplane.io/x: d,
				kubectl.kubernetes.io/last-applied-configuration: e}`,
			path: "metadata",
			want: `{"annotations":{"crossplane.setpoint.dev/source":"subnet.ec2.aws.upbound.io/a","note":"b"},` +
				`"labels":{"team":"a"},"name":"a","namespace":"default"}`,
		},
		{
			name: "keeps a reference that gives the value", spec: refers("main", "main"), path: "spec.forProvider",
			want: `{"vpcIdRef":{"name":"main"},"vpcIdSelector":{"matchControllerRef":true}}`,
		},
		{name: "keeps a value that differs", spec: refers("old", "main"), path: "spec.forProvider", want: `{"vpcId":"old"}`},
		{name: "keeps a value from elsewhere", spec: refers("x", "x"), path: "spec.forProvider", want: `{"vpcId":"x"}`},
		{
			name: "keeps the references of a set in any order", path: "spec.forProvider",
			spec: "forProvider: {vpcIds: [main, peer], vpcIdRefs: [{name: peer}, {name: main}]}",
			want: `{"vpcIdRefs":[{"name":"peer"},{"name":"main"}]}`,
		},
		{
			name: "keeps a set of which only a part is imported", path: "spec.forProvider",
			spec: "forProvider: {vpcIds: [main, x], vpcIdRefs: [{name: main}, {name: x}]}", want: `{"vpcIds":["main","x"]}`,
		},
		{
			name: "refers to nothing of the other form", metadata: "namespace: default", spec: refers("main", "main"),
			want: `{"forProvider":{"vpcId":"main"},"providerConfigRef":{"kind":"ClusterProviderConfig","name":"default"}}`,
		},
		{name: "makes no cycle", kind: "VPC", spec: refers("a", "a"), path: "spec.forProvider", want: `{"vpcId":"a"}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			im := mustPrepare(t, exported("VPC", "main", "", "")+exported("VPC", "peer", "", "")+
				exported(cmp.Or(c.kind, "Subnet"), "a", c.metadata, c.spec))
			got, _ := jsondoc.Lookup(im.resources[0].manifest, cmp.Or(c.path, "spec"))
			if jsondoc.Encode(got) != c.want {
				t.Errorf("got  %s\nwant %s", jsondoc.Encode(got), c.want)
			}
		})
	}
}

func TestWhatCannotBeImportedIsNamed(t *testing.T) {
	t.Parallel()
	const create = "crossplane.io/external-create-"
	main := exported("VPC", "main", "uid: u", "")
	for want, text := range map[string]string{
		"vpc.ec2.aws.upbound.io/a: not imported, since it is being deleted": exported("VPC", "a", "deletionTimestamp: t", ""),
		"does not know the outcome": exported("VPC", "a",
			"annotations: {"+create+"pending: '2026-02-01T00:00:00Z', "+create+"failed: '2026-01-01T00:00:00Z'}", ""),
		"has not seen its external resource":  strings.Replace(exported("VPC", "a", "", ""), `id: "a"`, "", 1),
		"no registered plugin serves Release": exported("Release", "a", "", ""),
		"would be a reference":                exported("VPC", "a", "", "forProvider: {tags: {$from: secret/x}}"),
		"neither a managed resource nor":      "---\n{apiVersion: v1, kind: Pod, metadata: {name: a}}",
		"would be the same resource":          exported("VPC", "main", "namespace: default", ""),
		"given twice with different UIDs":     exported("VPC", "main", "uid: other", ""),
		"may have been cut off":               "---\napiVersion: v1\nitems: [{kind: VPC}]",
		"spec.forProvider: must be an object": exported("VPC", "a", "", "forProvider: []"),
		"not valid, under the key k":          "---\n{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {k: '%'}}",
	} {
		im, err := prepare(main + main + text)
		got := fmt.Sprint(err)
		if err == nil && len(im.resources) == 1 {
			got = strings.Join(im.notes, "\n")
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// kubectl stands in for a cluster in which each object has the UID u, and a claim has the composite resource xnet.
const kubectl = `#!/bin/sh
case "$*" in
  get*metadata.uid*) printf u ;;
  get*resourceRefs*) printf '[{}]' ;;
  get*claimRef*/xnet) printf 'Net example.org/v1 net team' ;;
  get*writeConnectionSecretToRef*vpc*) printf 'login apps' ;;
  get*) ;;
  *) printf '%s\n' "$*" >>calls ;;
esac
`

func TestScriptsLetGoFromTheTopAndKeepNamesAsText(t *testing.T) {
	t.Parallel()
	const hostile = `a'; touch ran; $(touch ran) "`
	run := func(uid string) (calls string, err error) {
		dir := t.TempDir()
		files := scripts(mustPrepare(t, exported("Subnet", hostile, "namespace: team, uid: "+uid, "")+exported("VPC", "main",
			"ownerReferences: [{apiVersion: example.org/v1, kind: XNet, name: xnet, uid: "+uid+", controller: true}]",
			"deletionPolicy: Delete")).resources)
		files["kubectl.sh"] = kubectl
		files[StopScript] = "kubectl() { sh kubectl.sh \"$@\"; }\n" + files[StopScript]
		files[RemoveScript] = "kubectl() { sh kubectl.sh \"$@\"; }\n" + files[RemoveScript]
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.CommandContext(t.Context(), "sh", RemoveScript)
		cmd.Dir = dir
		err = cmd.Run()
		if _, absent := os.Stat(filepath.Join(dir, "ran")); absent == nil {
			t.Error("a name was run as a command")
		}
		text, _ := os.ReadFile(filepath.Join(dir, "calls")) // There is no file without a call.
		return string(text), err
	}
	if calls, err := run("other"); err == nil || calls != "" {
		t.Errorf("in another cluster, the script ended with %v after %q", err, calls)
	}
	calls, err := run("u")
	if err != nil {
		t.Fatal(err)
	}
	const remove = "delete --cascade=orphan --ignore-not-found --namespace="
	rest := calls
	for _, want := range []string{
		`paused":"true"}}} -- Net.example.org/net`, `paused":"true"}}} -- xnet.example.org/xnet`,
		`"spec":{"managementPolicies":["Observe"]}} -- subnet.ec2.aws.m.upbound.io/` + hostile,
		`"spec":{"deletionPolicy":"Orphan","managementPolicies":["Observe"]}} -- vpc.ec2.aws.upbound.io/main`,
		`--namespace=apps --type=merge -p {"metadata":{"ownerReferences":null}} -- secret/login`,
		remove + "team -- Net.example.org/net", remove + "default -- xnet.example.org/xnet",
		remove + "team -- subnet.ec2.aws.m.upbound.io/" + hostile, remove + "default -- vpc.ec2.aws.upbound.io/main",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want+"\n"); !found {
			t.Fatalf("%s is missing or out of order in:\n%s", want, calls)
		}
	}
}

func FuzzExport(f *testing.F) {
	f.Add(exported("VPC", "main", "ownerReferences: [{controller: true}]", "deletionPolicy: Delete") +
		exported("Subnet", "a", "", "forProvider: {vpcId: main, vpcIdRef: {name: main}}"))
	f.Add(`{"kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		im, err := prepare(text)
		if err != nil {
			return
		}
		scripts(im.resources)
		for _, m := range im.resources {
			if policy := newObject(m.manifest).members("spec")[deletionPolicy]; policy != nil && policy != orphan {
				t.Errorf("%s has the deletionPolicy %v", m.address(), policy)
			}
		}
	})
}
