package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

const (
	// One request has at most this many resources, and passes batchBytes by at most one.
	batchResources = 500
	batchBytes     = 8 << 20
	// namedFailures is how many of the instances that cannot be converted an error names.
	namedFailures = 10
)

// batches divides instances among requests.
func batches(instances []*instance) (all [][]*instance) {
	size := 0
	for _, in := range instances {
		if len(all) == 0 || len(all[len(all)-1]) == batchResources || size > batchBytes {
			all, size = append(all, nil), 0
		}
		all[len(all)-1] = append(all[len(all)-1], in)
		size += len(in.Attributes) + len(in.Private)
	}
	return all
}

// groups divides instances by a key, in the order in which the keys first appear.
func groups[K comparable](instances []*instance, keyOf func(*instance) K) (all [][]*instance) {
	positions := map[K]int{}
	for _, in := range instances {
		position, seen := positions[keyOf(in)]
		if !seen {
			position = len(all)
			positions[keyOf(in)] = position
			all = append(all, nil)
		}
		all[position] = append(all[position], in)
	}
	return all
}

func kindOf(in *instance) *kind { return in.kind }

// convertAll has the bridge describe each kind and convert each instance, without calling any target.
func (im *importer) convertAll(ctx context.Context) error {
	var failures []string
	for _, ofKind := range groups(im.instances, kindOf) {
		if ofKind[0].kind == nil {
			continue
		}
		failed, err := im.convert(ctx, ofKind, "")
		if err != nil {
			return fmt.Errorf("%w; nothing was stored", err)
		}
		failures = append(failures, failed...)
	}
	return failure(failures, "Nothing was stored.")
}

// convertWithConfigs converts the instances that need the plugin itself. It has to store their ProviderConfigs first.
func (im *importer) convertWithConfigs(ctx context.Context) error {
	type route struct {
		kind   *kind
		config *providerConfig
	}
	waiting := slices.DeleteFunc(slices.Clone(im.pending), func(in *instance) bool { return !in.converted.NeedsConfig })
	for _, group := range groups(waiting, func(in *instance) route { return route{in.kind, in.providerConfig} }) {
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
		if err := failure(failures, advice); err != nil {
			return err
		}
	}
	return nil
}

func failure(failures []string, advice string) error {
	if len(failures) == 0 {
		return nil
	}
	if more := len(failures) - namedFailures; more > 0 {
		failures = append(failures[:namedFailures], fmt.Sprintf("and %d more", more))
	}
	return errors.New("cannot import " + strings.Join(failures, "\n") + "\n" + advice)
}

// convert converts instances of one kind, and returns why any of them could not be. A data source is read anew, so for
// those it only gets the kind's description.
func (im *importer) convert(ctx context.Context, instances []*instance, config string) (failures []string, err error) {
	k := instances[0].kind
	for _, batch := range batches(instances) {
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
