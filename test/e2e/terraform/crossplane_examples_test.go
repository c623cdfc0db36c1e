//go:build terraform && aws

package terraform_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

// These read the examples of Crossplane's AWS provider from a checkout of it. docs/reference/testing.md says which.

var commonServices = []string{"dynamodb", "ec2", "iam", "lambda", "rds", "s3", "sns", "sqs"}

func crossplaneExamples(sp *e2e.Setpoint) string {
	sp.T.Helper()
	checkout := os.Getenv("CROSSPLANE_AWS")
	if checkout == "" {
		sp.T.Fatal("CROSSPLANE_AWS must name a checkout of crossplane-contrib/provider-upjet-aws")
	}
	return filepath.Join(checkout, "examples")
}

// readExample returns the text of an example with its placeholders filled in.
func readExample(sp *e2e.Setpoint, path, random string) string {
	sp.T.Helper()
	text, err := os.ReadFile(path)
	sp.Must(err)
	return strings.NewReplacer("${Rand.RFC1123Subdomain}", random, "${data.aws_account_id}", "123456789012",
		"${data.aws_peer_account_id}", "210987654321", "${data.aws_region}", "us-west-1").Replace(string(text))
}

// documents returns the documents of a YAML text as JSON text.
func documents(sp *e2e.Setpoint, text string) (all []string) {
	sp.T.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			return append(all, fmt.Sprintf("%q", err))
		}
		keepDatesAsText(&node)
		var doc any
		if err := node.Decode(&doc); err != nil {
			doc = err.Error()
		}
		if encoded, err := json.Marshal(doc); doc != nil && err == nil {
			all = append(all, string(encoded))
		}
	}
}

func keepDatesAsText(node *yaml.Node) {
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	}
	for _, inner := range node.Content {
		keepDatesAsText(inner)
	}
}

func decode(document string) (*apiv1.Resource, error) {
	doc, err := jsondoc.Parse(document)
	if err != nil {
		return nil, err
	}
	r, problems := manifest.Decode(doc)
	if len(problems) > 0 {
		return nil, problems[0]
	}
	return r, nil
}

func TestCrossplaneExamplesPassADryRun(t *testing.T) {
	for _, plugin := range []string{"aws", "aws6"} {
		t.Run(plugin, func(t *testing.T) {
			sp := e2e.Start(t)
			startBridge(sp, []string{"--plugin", toolPath(sp, plugin+"/plugins")})
			for _, form := range []string{"cluster", "namespaced"} {
				paths, err := filepath.Glob(filepath.Join(crossplaneExamples(sp), "*", form, "*", "*.yaml"))
				sp.Must(err)
				isCommon := func(path string) bool {
					return slices.Contains(commonServices, filepath.Base(filepath.Join(path, "../../..")))
				}
				expectShare(sp, form+", the common services", 95,
					slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isCommon(path) }))
				expectShare(sp, form+", the other services", 85, slices.DeleteFunc(paths, isCommon))
			}
		})
	}
}

// expectShare applies each distinct document of some files as a dry run, and fails unless a percentage of them passes.
func expectShare(sp *e2e.Setpoint, what string, least float64, paths []string) {
	sp.T.Helper()
	distinct := map[string]string{}
	for _, path := range paths {
		for _, document := range documents(sp, readExample(sp, path, "random")) {
			distinct[document] = strings.TrimPrefix(path, crossplaneExamples(sp))
		}
	}
	var refusals []string
	for _, document := range slices.Sorted(maps.Keys(distinct)) {
		r, err := decode(document)
		if err == nil {
			_, err = sp.Client.Apply(sp.T.Context(), &apiv1.ApplyRequest{Resources: []*apiv1.Resource{r}, ValidateOnly: true})
		}
		if err != nil {
			refusals = append(refusals, distinct[document]+": "+strings.ReplaceAll(err.Error(), "\n", " "))
		}
	}
	slices.Sort(refusals)
	passed := len(distinct) - len(refusals)
	share := 100 * float64(passed) / float64(max(1, len(distinct)))
	sp.T.Logf("%s: %d of %d documents pass, %.1f%%\n%s", what, passed, len(distinct), share, strings.Join(refusals, "\n"))
	if share < least {
		sp.T.Errorf("%s: want at least %.0f%%", what, least)
	}
}

// example is a file that is applied to a namespace of its own.
type example struct {
	path, namespace, text string
	// names has the names that its external resources may take, which no file of the same round may share.
	names []string
}

var nameField = regexp.MustCompile(`(?m)^(?:  |    )(?:name|identifier|crossplane.io/external-name): "?([^"\s]+)`)

func newExample(sp *e2e.Setpoint, path string, index int) example {
	e := example{path: path, namespace: fmt.Sprint("example-", index)}
	// Files share labels, so each needs its own namespace.
	text := readExample(sp, filepath.Join(crossplaneExamples(sp), path), fmt.Sprint("random", index))
	e.text = regexp.MustCompile(`(?m)^(\s+namespace): \S+$`).ReplaceAllString(text, "$1: "+e.namespace)
	for document := range strings.SplitSeq(text, "\n---") {
		kind := regexp.MustCompile(`(?m)^kind: (\w+)`).FindString(document)
		hasGeneratedID := strings.Contains(document, "apiVersion: ec2.") && !strings.Contains(document, "\n    name: ")
		for _, match := range nameField.FindAllStringSubmatch(document, -1) {
			if !hasGeneratedID && kind != "kind: Secret" {
				e.names = append(e.names, kind+" "+match[1])
			}
		}
	}
	return e
}

// rounds groups the files so that no two of a group name the same external resource.
func rounds(examples []example) (all [][]example) {
	for _, e := range examples {
		i := slices.IndexFunc(all, func(round []example) bool {
			return !slices.ContainsFunc(round, func(other example) bool {
				return slices.ContainsFunc(other.names, func(name string) bool { return slices.Contains(e.names, name) })
			})
		})
		if i < 0 {
			i, all = len(all), append(all, nil)
		}
		all[i] = append(all[i], e)
	}
	return all
}

// convergingExamples are those whose files are complete, and that use only what the emulator has.
const convergingExamples = `
	s3/cluster/v1beta1/bucket.yaml s3/cluster/v1beta1/bucketaccelerateconfiguration.yaml
	s3/namespaced/v1beta1/bucketacl-canned.yaml s3/namespaced/v1beta1/bucketlifecycleconfiguration.yaml
	s3/cluster/v1beta1/bucketnotification.yaml s3/cluster/v1beta1/bucketpolicy.yaml
	s3/namespaced/v1beta1/bucketpublicaccessblock.yaml s3/cluster/v1beta1/bucketserversideencryptionconfiguration.yaml
	s3/namespaced/v1beta1/bucketversioning.yaml s3/cluster/v1beta1/object.yaml
	iam/cluster/v1beta1/accesskey.yaml iam/namespaced/v1beta1/instanceprofile.yaml
	iam/cluster/v1beta1/openidconnectprovider.yaml iam/namespaced/v1beta1/policy-with-path.yaml
	iam/cluster/v1beta1/policy.yaml iam/namespaced/v1beta1/role-with-inline-policy.yaml
	iam/namespaced/v1beta1/rolepolicy.yaml iam/namespaced/v1beta1/usergroupmembership.yaml
	iam/cluster/v1beta1/servicelinkedrole.yaml
	rds/cluster/v1beta1/cluster-with-kmskey.yaml rds/cluster/v1beta1/clusterparametergroup.yaml
	rds/namespaced/v1beta1/instance.yaml rds/cluster/v1beta1/optiongroup.yaml rds/cluster/v1beta1/parametergroup.yaml
	rds/cluster/v1beta1/subnetgroup.yaml
	ec2/namespaced/v1beta1/customergateway.yaml ec2/cluster/v1beta1/egressonlyinternetgateway.yaml
	ec2/namespaced/v1beta1/eip.yaml ec2/cluster/v1beta1/internetgateway.yaml ec2/cluster/v1beta2/launchtemplate.yaml
	ec2/namespaced/v1beta1/natgateway.yaml ec2/cluster/v1beta1/networkinterfacesgattachment.yaml
	ec2/cluster/v1beta2/route.yaml ec2/namespaced/v1beta1/routetableassociation.yaml
	ec2/cluster/v1beta1/securitygroup.yaml ec2/namespaced/v1beta1/securitygroupegressrule.yaml
	ec2/cluster/v1beta1/securitygroupingressrule.yaml ec2/namespaced/v1beta1/securitygrouprule-self-true.yaml
	ec2/cluster/v1beta1/securitygrouprule.yaml ec2/cluster/v1beta1/subnet.yaml
	ec2/namespaced/v1beta1/subnetcidrreservation.yaml ec2/cluster/v1beta1/vpc.yaml
	ec2/namespaced/v1beta1/vpcdhcpoptions.yaml ec2/namespaced/v1beta1/vpcendpoint.yaml
	ec2/cluster/v1beta1/vpcendpointroutetableassociation.yaml ec2/cluster/v1beta1/vpcipv6cidrblockassociation.yaml
	sqs/cluster/v1beta1/queue-with-policy.yaml sqs/namespaced/v1beta1/queue.yaml sqs/cluster/v1beta1/queuepolicy.yaml
	sns/cluster/v1beta1/topic-fifo.yaml sns/namespaced/v1beta1/topic-with-policy.yaml sns/cluster/v1beta1/topic.yaml
	sns/namespaced/v1beta1/topicpolicy.yaml
	dynamodb/namespaced/v1beta1/resourcepolicy.yaml dynamodb/cluster/v1beta2/table.yaml
	lambda/namespaced/v1beta1/function.yaml`

func TestCrossplaneExamplesConverge(t *testing.T) {
	sp, m := startWithAWS(t, "SETPOINT_POLL=10s")
	sp.Apply(crossplaneCredentials + m.crossplaneConfig("aws.m.upbound.io/v1beta1", "ClusterProviderConfig"))
	// The function's code is expected here.
	m.ask("s3", http.MethodPut, "/official-provider-test-data", "")
	m.ask("s3", http.MethodPut, "/official-provider-test-data/hello-python.zip", "PK\x05\x06"+strings.Repeat("\x00", 18))
	var examples []example
	for i, path := range strings.Fields(convergingExamples) {
		examples = append(examples, newExample(sp, path, i))
	}
	for _, round := range rounds(examples) {
		cursor := sp.Revision()
		for _, e := range round {
			if strings.Contains(e.path, "/cluster/") {
				sp.Apply(m.crossplaneConfig("aws.upbound.io/v1beta1", "ProviderConfig"), "-n", e.namespace)
			}
			sp.Apply(e.text, "-n", e.namespace)
		}
		runWithRetries(sp, "wait", "--for=condition=Ready", "managed", "--all", "-A")
		uses := usesByUID(sp)

		writes := len(m.written())
		sp.AwaitPolls(10)
		sp.Equal("the writes of ten polls", fmt.Sprint(m.written()[writes:]), "[]")

		for _, e := range round {
			sp.RunWithInput(e.text, "delete", "-f", "-", "-n", e.namespace, "--delete-data", "--wait=false")
		}
		runWithRetries(sp, "wait", "--for=delete", "managed", "--all", "-A")
		for _, change := range sp.History(cursor) {
			if change.GetType() != apiv1.ChangeType_CHANGE_TYPE_DELETED {
				continue
			}
			uid := change.GetResource().GetMetadata().GetUid()
			delete(uses, uid)
			for user, used := range uses {
				if slices.Contains(used, uid) {
					t.Errorf("%s was deleted before its user %s", manifest.ShortName(change.GetResource()), user)
				}
			}
		}
	}
	left := elements(m.ask("s3", http.MethodGet, "/", ""), "Name") + m.query("iam", "ListUsers", "UserName") +
		m.query("rds@us-west-1", "DescribeDBInstances", "DBInstanceIdentifier") +
		m.query("sns@us-west-1", "ListTopics", "TopicArn") +
		m.query("ec2@us-west-1", "DescribeVpcs&Filter.1.Name=is-default&Filter.1.Value.1=false", "vpcId")
	sp.Equal("what is left in the emulator", left, "official-provider-test-data")
	t.Logf("%d files have converged, and have been deleted", len(examples))
}

// usesByUID returns the UIDs of what each managed resource uses.
func usesByUID(sp *e2e.Setpoint) map[string][]string {
	sp.T.Helper()
	uses := map[string][]string{}
	for page, err := range sp.Client.Pages(sp.T.Context(), &apiv1.Selector{Kind: "managed"}) {
		sp.Must(err)
		for _, r := range page.GetResources() {
			related, err := sp.Client.ListRelations(sp.T.Context(), &apiv1.ListRelationsRequest{Ref: manifest.Ref(r)})
			sp.Must(err)
			for _, used := range related.GetUses() {
				uses[r.GetMetadata().GetUid()] = append(uses[r.GetMetadata().GetUid()], used.GetMetadata().GetUid())
			}
		}
	}
	return uses
}
