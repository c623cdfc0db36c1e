// Package exporter writes bridged resources as a Terraform configuration and state. It is a client of the API, and
// changes nothing in Setpoint.
package exporter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// The files of an export. Only the configuration has no secrets.
const (
	ConfigFile  = "main.tf.json"
	StateFile   = "terraform.tfstate"
	SecretsFile = "secrets.auto.tfvars.json"
)

// batchResources is how many resources one request exports.
const batchResources = 100

// Result is an export.
type Result struct {
	// Files has each file's content as a value for encoding/json.
	Files map[string]any
	Count int
	// Notes lists what was left out, and what Terraform will plan to change.
	Notes []string
}

// resource is an exported resource.
type resource struct {
	exchange.Exported
	stored *apiv1.Resource
	// fromSecrets has the values that have come from Secrets.
	fromSecrets  []string
	dependencies []*resource
	// name is that of its block.
	name string
}

func (r *resource) address() string { return r.Type + "." + r.name }

// Export exports the bridged resources that a selector matches, all or none.
func Export(ctx context.Context, c *client.Client, selector *apiv1.Selector) (*Result, error) {
	result := &Result{}
	selected, err := selectBridged(ctx, c, selector, result)
	if err != nil {
		return nil, err
	}
	var resources []*resource
	var failures []error
	for batch := range slices.Chunk(selected, batchResources) {
		request := &apiv1.ExportRecordsRequest{}
		for _, r := range batch {
			request.Resources = append(request.Resources, client.RefOf(r))
		}
		response, err := c.ExportRecords(ctx, request)
		if err != nil {
			return nil, err
		}
		for i, record := range response.GetResults() {
			r := &resource{stored: batch[i], fromSecrets: record.GetSecretValues()}
			name := manifest.ShortName(r.stored)
			if record.GetError() != "" {
				failures = append(failures, fmt.Errorf("cannot export %s: %s", name, record.GetError()))
			} else if err := json.Unmarshal([]byte(record.GetDocument()), &r.Exported); err != nil {
				failures = append(failures, fmt.Errorf("read the export of %s: %w", name, err))
			}
			if len(r.Differences) > 0 {
				result.Notes = append(result.Notes, fmt.Sprintf("%s: it differs from its spec in %s, which Terraform will plan "+
					"to change", name, strings.Join(r.Differences, ", ")))
			}
			resources = append(resources, r)
		}
	}
	if len(failures) > 0 {
		return nil, errors.Join(append(failures, errors.New("nothing was written; leave those out with -l"))...)
	}
	if err := findDependencies(ctx, c, resources); err != nil {
		return nil, err
	}
	result.Count = len(resources)
	result.Files, err = files(resources)
	return result, err
}

// selectBridged returns the resources to export, and notes the managed ones that it leaves out.
func selectBridged(
	ctx context.Context, c *client.Client, selector *apiv1.Selector, result *Result,
) (selected []*apiv1.Resource, err error) {
	listed, err := c.ListKinds(ctx, &apiv1.ListKindsRequest{})
	if err != nil {
		return nil, err
	}
	kinds := manifest.IndexKinds(listed.GetKinds())
	for page, err := range c.Pages(ctx, selector) {
		if err != nil {
			return nil, err
		}
		for _, r := range page.GetResources() {
			leaveOut := func(why string) {
				result.Notes = append(result.Notes, manifest.ShortName(r)+": not exported, since "+why)
			}
			switch k := kinds.Of(r); {
			case k.GetClass() != apiv1.KindClass_KIND_CLASS_MANAGED:
			case k.GetForeignType() == "":
				leaveOut("its kind does not come from a Terraform plugin")
			case strings.HasPrefix(k.GetForeignType(), "data."):
				leaveOut("it is a data source; what it has read is in the configuration as plain values")
			case gjson.Get(r.GetSpec(), "managementPolicies").Raw == `["Observe"]`:
				leaveOut("it only observes, and Terraform would manage it")
			default:
				selected = append(selected, r)
			}
		}
	}
	if len(selected) == 0 {
		return nil, errors.New("no bridged resource that Setpoint manages is selected, so there is nothing to export")
	}
	return selected, nil
}
