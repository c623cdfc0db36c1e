package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

func (in *instance) bytes() int { return len(in.Attributes) + len(in.Private) }

func kindOf(in *instance) *kind { return in.kind }

// convertAll has the bridge describe each kind and convert each instance, without calling any target.
func (im *importer) convertAll(ctx context.Context) error {
	var failures []string
	for _, ofKind := range takeover.Groups(im.instances, kindOf) {
		if ofKind[0].kind == nil {
			continue
		}
		failed, err := im.convert(ctx, ofKind, "")
		if err != nil {
			return fmt.Errorf("%w; nothing was stored", err)
		}
		failures = append(failures, failed...)
	}
	return takeover.Failure(failures, "Nothing was stored.")
}

// convertWithConfigs converts the instances that need the plugin itself. It has to store their ProviderConfigs first.
func (im *importer) convertWithConfigs(ctx context.Context) error {
	type route struct {
		kind   *kind
		config *providerConfig
	}
	waiting := slices.DeleteFunc(slices.Clone(im.pending), func(in *instance) bool { return !in.converted.NeedsConfig })
	routeOf := func(in *instance) route { return route{in.kind, in.providerConfig} }
	for _, group := range takeover.Groups(waiting, routeOf) {
		config := group[0].providerConfig
		if err := im.storeProviderConfig(ctx, config); err != nil {
			return err
		}
		failures, err := im.convert(ctx, group, config.name)
		advice := fmt.Sprintf("No resource was stored. The plugin has to upgrade these states or say what to declare, "+
			"so %s must have its settings and credentials.", config.shortName())
		if err != nil {
			return fmt.Errorf("%w\n%s", err, advice)
		}
		if err := takeover.Failure(failures, advice); err != nil {
			return err
		}
	}
	return nil
}

// convert converts instances of one kind, and returns why any of them could not be. A data source is read anew, so for
// those it only gets the kind's description.
func (im *importer) convert(ctx context.Context, instances []*instance, config string) (failures []string, err error) {
	k := instances[0].kind
	for _, batch := range takeover.Batches(instances, (*instance).bytes) {
		request := &apiv1.ConvertRecordsRequest{Kind: k.fullName(), Namespace: im.namespace, ProviderConfig: config}
		for _, in := range batch {
			if in.isData() {
				continue
			}
			text, err := json.Marshal(exchange.Import{
				State: in.State, Address: im.lineage + " " + in.Address(), Secrets: in.markedStrings(),
				FindLeast: in.block == nil,
			})
			if err != nil {
				return nil, err
			}
			request.Records = append(request.Records, string(text))
		}
		response, err := im.client.ConvertRecords(ctx, request)
		if err == nil {
			err = k.describe(response.GetDescription())
		}
		if err != nil {
			return nil, fmt.Errorf("convert the type %s: %w", k.served.GetForeignType(), err)
		}
		for i, result := range response.GetResults() {
			if err := im.setConverted(batch[i], result); err != nil {
				failures = append(failures, batch[i].Address()+": "+err.Error())
			}
		}
	}
	return failures, nil
}

// describe adds a description to what is known of the kind. Each has only the deep parts that its batch has values for.
func (k *kind) describe(text string) error {
	var d exchange.Description
	if err := json.Unmarshal([]byte(text), &d); err != nil || d.Type == nil || d.Config == nil {
		return errors.New("the bridge's description of it cannot be read; the bridge and this command must be of one release")
	}
	if k.Type != nil {
		complete(d.Type, k.Type)
	}
	k.Description = d
	return nil
}

// complete adds to a node the parts that only another description of it has.
func complete(n, other *exchange.Node) {
	if n.Element == nil && n.Members == nil {
		*n = *other
		return
	}
	if n.Element != nil && other.Element != nil {
		complete(n.Element, other.Element)
	}
	for _, m := range n.Members {
		if known := other.Member(m.Name); known != nil {
			complete(&m.Node, &known.Node)
		}
	}
}

func (im *importer) setConverted(in *instance, result *apiv1.ConvertedRecord) error {
	if result.GetError() != "" {
		return errors.New(result.GetError())
	}
	in.converted, in.privateState = exchange.Imported{}, result.GetPrivateState()
	if err := json.Unmarshal([]byte(result.GetDocument()), &in.converted); err != nil || in.converted.Attributes == nil {
		return err
	}
	before := in.attributes
	if err := in.setAttributes(in.converted.Attributes); err != nil {
		return err
	}
	for name, value := range before {
		if _, kept := in.attributes[name]; !kept && !isBlank(value, true) && !slices.Contains(in.kind.Lifted, name) {
			im.note(in.Resource.Block(), "%s is not carried over, since the bridge's version of the plugin has no such "+
				"attribute", name)
		}
	}
	return nil
}
