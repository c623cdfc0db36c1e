package plugin

import (
	"fmt"
	"testing"

	// Importing the servers registers the protocols' own descriptors.
	_ "github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	_ "github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
)

func TestMessagesMatchTheFieldNumbersOfBothProtocols(t *testing.T) {
	for _, c := range []struct {
		six, five         protoreflect.Name
		request, response proto.Message
	}{
		{"GetProviderSchema", "GetSchema", &pluginv1.Empty{}, &pluginv1.SchemaResponse{}},
		{"GetResourceIdentitySchemas", "GetResourceIdentitySchemas", &pluginv1.Empty{}, &pluginv1.IdentitiesResponse{}},
		{"ValidateProviderConfig", "PrepareProviderConfig", &pluginv1.ValidateConfigRequest{},
			&pluginv1.ValidateConfigResponse{}},
		{"ConfigureProvider", "Configure", &pluginv1.ConfigureRequest{}, &pluginv1.Diagnostics{}},
		{"ValidateResourceConfig", "ValidateResourceTypeConfig", &pluginv1.ValidateRequest{}, &pluginv1.Diagnostics{}},
		{"UpgradeResourceState", "UpgradeResourceState", &pluginv1.UpgradeRequest{}, &pluginv1.StateResponse{}},
		{"UpgradeResourceIdentity", "UpgradeResourceIdentity", &pluginv1.UpgradeRequest{},
			&pluginv1.UpgradeIdentityResponse{}},
		{"ReadResource", "ReadResource", &pluginv1.ReadRequest{}, &pluginv1.ReadResponse{}},
		{"PlanResourceChange", "PlanResourceChange", &pluginv1.PlanRequest{}, &pluginv1.PlanResponse{}},
		{"ApplyResourceChange", "ApplyResourceChange", &pluginv1.ApplyRequest{}, &pluginv1.ApplyResponse{}},
		{"ImportResourceState", "ImportResourceState", &pluginv1.ImportRequest{}, &pluginv1.ImportResponse{}},
		{"ValidateDataResourceConfig", "ValidateDataSourceConfig", &pluginv1.ValidateQueryRequest{}, &pluginv1.Diagnostics{}},
		{"ValidateListResourceConfig", "ValidateListResourceConfig", &pluginv1.ValidateQueryRequest{},
			&pluginv1.Diagnostics{}},
		{"ListResource", "ListResource", &pluginv1.ListRequest{}, &pluginv1.ListEvent{}},
		{"ReadDataSource", "ReadDataSource", &pluginv1.ReadDataRequest{}, &pluginv1.StateResponse{}},
	} {
		for protocol, name := range map[int]protoreflect.Name{5: c.five, 6: c.six} {
			found, err := protoregistry.GlobalFiles.FindDescriptorByName(
				protoreflect.FullName(fmt.Sprintf("tfplugin%d.Provider", protocol)).Append(name))
			if err != nil {
				t.Fatalf("%s of protocol %d: %v", name, protocol, err)
			}
			theirs := found.(protoreflect.MethodDescriptor)
			seen := map[protoreflect.FullName]bool{}
			agree(t, c.request.ProtoReflect().Descriptor(), theirs.Input(), seen)
			agree(t, c.response.ProtoReflect().Descriptor(), theirs.Output(), seen)
		}
	}
}

func agree(t *testing.T, ours, theirs protoreflect.MessageDescriptor, seen map[protoreflect.FullName]bool) {
	t.Helper()
	if seen[theirs.FullName()] {
		return
	}
	seen[theirs.FullName()] = true
	for i := range ours.Fields().Len() {
		field := ours.Fields().Get(i)
		if theirs.FullName() == "tfplugin5.Schema.Attribute" && field.Number() >= 10 {
			agree5 := (&pluginv1.Attribute5{}).ProtoReflect().Descriptor().Fields().Get(0)
			if other := theirs.Fields().ByNumber(agree5.Number()); other.Name() != agree5.Name() ||
				other.Kind() != agree5.Kind() {
				t.Errorf("%s is not %s", agree5.FullName(), other.FullName())
			}
			continue
		}
		switch other := theirs.Fields().ByNumber(field.Number()); {
		case other == nil || other.Kind() != field.Kind() || other.Cardinality() != field.Cardinality():
			t.Errorf("%s has no counterpart in %s", field.FullName(), theirs.FullName())
		case field.Kind() == protoreflect.BoolKind && ours.Name() == "Attribute" && other.Name() != field.Name():
			t.Errorf("%s has the number of %s", field.FullName(), other.FullName())
		case field.Message() != nil:
			agree(t, field.Message(), other.Message(), seen)
		}
	}
}
