package adapter

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/errgroup"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// Convert turns the instances of a Terraform state into private states, or resources into Terraform's form. Package
// exchange defines its documents.
func (a *Adapter) Convert(
	ctx context.Context, request *providerv1.ConvertRequest,
) (response *providerv1.ConvertResponse, err error) {
	scope := request.GetScope()
	response = &providerv1.ConvertResponse{}
	var all errgroup.Group
	all.SetLimit(maxReads)
	start := func(convert func() (document any, privateState []byte, err error)) {
		result := &providerv1.Converted{}
		response.Results = append(response.Results, result)
		all.Go(func() error {
			document, privateState, err := convert()
			if err != nil {
				result.Error = strings.ToValidUTF8(err.Error(), "")
				return nil
			}
			text, err := json.Marshal(document)
			result.Document, result.PrivateState = string(text), privateState
			return err
		})
	}
	for _, text := range request.GetImports() {
		start(func() (any, []byte, error) { return a.importState(ctx, scope, text) })
	}
	for _, r := range request.GetExports() {
		start(func() (any, []byte, error) {
			exported, err := a.export(ctx, scope, r)
			return exported, nil, err
		})
	}
	if err := all.Wait(); err != nil || len(request.GetExports()) > 0 {
		return response, err
	}
	var states []gjson.Result
	for _, text := range request.GetImports() {
		states = append(states, gjson.Get(text, "attributes"))
	}
	response.Description, err = describeKind(a.kinds[kindName{scope.GetApiVersion(), scope.GetKind()}], states)
	return response, err
}

func describeKind(kind *catalog.Kind, states []gjson.Result) (string, error) {
	t, err := kind.Type()
	if err != nil {
		return "", err
	}
	p := kind.Plugin
	d := exchange.Description{
		Type: describeNode(t.Node, states, 0), Config: describeNode(p.Schema.Config, nil, 0),
		ConfigAPIVersion: p.APIVersion(), ConfigOptional: p.Config.GetOptional(),
		Name: kind.Rule.Name, Identity: kind.IDAttributes(), KnownToHoldData: kind.Rule.KnownToHoldData(),
	}
	d.Defaults, _, _ = strings.Cut(p.Mapping.Config.Defaults.Setting, ".")
	for name := range p.Mapping.Lift {
		d.Lifted = append(d.Lifted, name)
	}
	text, err := json.Marshal(d)
	return string(text), err
}

// describedDepth is how many levels of objects a description always has. Below that it has only those with values,
// since some types nest one block thousands of times.
const describedDepth = 4

// describeNode describes a node, which has the given values in the states.
func describeNode(n *tfschema.Node, values []gjson.Result, depth int) *exchange.Node {
	described := &exchange.Node{Set: n.Type.IsSetType(), Dynamic: n.Type == cty.DynamicPseudoType}
	if n.Type.IsPrimitiveType() {
		described.Primitive = n.Type.FriendlyName()
	}
	if depth >= describedDepth && len(values) == 0 {
		return described
	}
	inner := map[string][]gjson.Result{}
	for _, v := range values {
		v.ForEach(func(key, member gjson.Result) bool {
			name := key.Str
			if n.Element != nil {
				name = ""
			}
			if member.Type == gjson.JSON && !slices.Contains([]string{"[]", "{}"}, member.Raw) || n.Element != nil {
				inner[name] = append(inner[name], member)
			}
			return true
		})
	}
	if n.Element != nil {
		described.Element = describeNode(n.Element, inner[""], depth)
	}
	for _, m := range n.Members {
		described.Members = append(described.Members, &exchange.Member{
			Node: *describeNode(m.Node, inner[m.Name], depth+1), Name: m.Name, Field: m.Field,
			Settable: m.Settable(), Required: m.Required, Block: m.Block,
			Secret: m.Secret(), Hidden: m.Hidden(), Payload: m.Masking == tfschema.Payload, WriteOnly: m.WriteOnly,
		})
	}
	return described
}
