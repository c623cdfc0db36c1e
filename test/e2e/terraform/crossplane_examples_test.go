//go:build terraform && aws

package terraform_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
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
