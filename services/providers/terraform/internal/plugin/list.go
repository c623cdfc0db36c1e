package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zclconf/go-cty/cty"
	"google.golang.org/grpc"

	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

const listMethod = "ListResource"

// Listed is an external resource that a plugin has listed.
type Listed struct {
	// Name is for people.
	Name     string
	Identity cty.Value
}

// List returns the external resources of a type, without giving its list any of the arguments that it takes. It
// returns all of them or an error, as it does if there are more than limit.
func (p *Process) List(ctx context.Context, t *Type, arguments *tfschema.Node, limit int) ([]Listed, error) {
	c := &codec{root: arguments}
	config := c.encode(arguments.EmptyObject())
	err := p.request(ctx, c, method{v6: "ValidateListResourceConfig"},
		&pluginv1.ValidateQueryRequest{Type: t.Name, Config: config}, &pluginv1.Diagnostics{})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := p.openList(ctx, &pluginv1.ListRequest{Type: t.Name, Config: config, Limit: int64(limit) + 1})
	if err != nil {
		return nil, p.callError(ctx, listMethod, err)
	}
	var all []Listed
	for len(all) <= limit {
		event := &pluginv1.ListEvent{}
		if err := stream.RecvMsg(event); errors.Is(err, io.EOF) {
			p.countSuccess(nil)
			return all, nil
		} else if err != nil {
			return nil, p.callError(ctx, listMethod, err)
		}
		identity := c.decodeIdentity(t, event.GetIdentity(), cty.NilVal)
		if err := cmp.Or(diagnosticError(arguments, event.GetDiagnostics()), c.err); err != nil {
			return nil, err
		}
		if !identity.IsNull() {
			all = append(all, Listed{Name: event.GetDisplayName(), Identity: identity})
		}
	}
	return nil, fmt.Errorf("there are more than the limit of %d", limit)
}

func (p *Process) openList(ctx context.Context, request *pluginv1.ListRequest) (grpc.ClientStream, error) {
	stream, err := p.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, p.fullName(listMethod))
	if err != nil {
		return nil, err
	}
	if err := stream.SendMsg(request); err != nil {
		return nil, err
	}
	return stream, stream.CloseSend()
}
