package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pluginv1 "github.com/setpoint/setpoint/services/providers/terraform/internal/gen/plugin/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// ErrExited says that the plugin's process ended before it answered.
var ErrExited = errors.New("the plugin exited")

// ErrCrashed is the ErrExited of a plugin that has panicked.
var ErrCrashed = fmt.Errorf("%w", ErrExited)

var errUnimplemented = errors.New("the plugin does not implement it")

// DiagnosticError holds the error diagnostics with which a plugin has answered a call.
type DiagnosticError struct {
	text string
	// Attributes are the top-level attributes that the diagnostics point to.
	Attributes []string
}

func (p *DiagnosticError) Error() string { return p.text }

// method is an RPC's name in protocol 6, and in 5 if that differs.
type method struct{ v6, v5 string }

func (p *Process) call(ctx context.Context, m method, request, response proto.Message) error {
	name := m.v6
	if p.protocol == 5 && m.v5 != "" {
		name = m.v5
	}
	return p.callError(ctx, name, p.conn.Invoke(ctx, p.fullName(name), request, response))
}

func (p *Process) fullName(name string) string {
	return fmt.Sprintf("/tfplugin%d.Provider/%s", p.protocol, name)
}

// callError explains the failure of an RPC. It returns nil if err is nil.
func (p *Process) callError(ctx context.Context, name string, err error) error {
	if err == nil {
		return nil
	}
	if status.Code(err) == codes.Unimplemented {
		return fmt.Errorf("call the plugin's %s: %w", name, errUnimplemented)
	}
	if code := status.Code(err); ctx.Err() == nil && (code == codes.Unavailable || code == codes.Canceled) {
		select {
		case <-p.exited:
			if p.crash.String() == "" {
				return ErrExited
			}
			return fmt.Errorf("%w%s", ErrCrashed, p.crash)
		case <-time.After(exitTimeout):
		}
	}
	return fmt.Errorf("call the plugin's %s: %s", name, status.Convert(err).Message())
}

// diagnosticError combines the error diagnostics into one error. It returns nil if there are none.
func diagnosticError(root *tfschema.Node, diagnostics []*pluginv1.Diagnostic) error {
	var problem DiagnosticError
	var texts []string
	for _, d := range diagnostics {
		if d.GetSeverity() != pluginv1.Severity_SEVERITY_ERROR {
			continue
		}
		var parts []string
		if steps := d.GetAttribute().GetSteps(); len(steps) > 0 && root != nil {
			parts = append(parts, root.ManifestPath(pathOf(d.GetAttribute())))
			problem.Attributes = append(problem.Attributes, steps[0].GetAttribute())
		}
		parts = append(parts, strings.TrimSpace(d.GetSummary()), strings.TrimSpace(d.GetDetail()))
		texts = append(texts,
			strings.Join(slices.Compact(slices.DeleteFunc(parts, func(part string) bool { return part == "" })), ": "))
	}
	if len(texts) == 0 {
		return nil
	}
	// Plugins report diagnostics in no fixed order, and the same ones must always give the same message.
	slices.Sort(texts)
	problem.text = strings.Join(slices.Compact(texts), "; ")
	return &problem
}

func pathOf(wire *pluginv1.Path) (path cty.Path) {
	for _, step := range wire.GetSteps() {
		switch selector := step.GetSelector().(type) {
		case *pluginv1.Step_Attribute:
			path = path.GetAttr(selector.Attribute)
		case *pluginv1.Step_Key:
			path = path.IndexString(selector.Key)
		case *pluginv1.Step_Index:
			path = path.IndexInt(int(selector.Index))
		}
	}
	return path
}

// codec turns values of one type into messages and back. It keeps its first error.
type codec struct {
	root *tfschema.Node
	err  error
}

func (c *codec) encode(v cty.Value) *pluginv1.Value {
	packed, err := msgpack.Marshal(v, c.root.Type)
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("encode a value for the plugin: %w", err)
	}
	return &pluginv1.Value{Msgpack: packed}
}

func (c *codec) decode(wire *pluginv1.Value) (v cty.Value) {
	var err error
	switch {
	case len(wire.GetMsgpack()) > 0:
		v, err = msgpack.Unmarshal(wire.GetMsgpack(), c.root.Type)
	case len(wire.GetJson()) > 0:
		v, err = ctyjson.Unmarshal(wire.GetJson(), c.root.Type)
	default:
		return cty.NullVal(c.root.Type)
	}
	if err == nil {
		return v
	}
	if c.err == nil {
		c.err = fmt.Errorf("the plugin's answer does not fit its schema: %w", err)
	}
	return cty.NullVal(c.root.Type)
}

type diagnosticsResponse interface {
	proto.Message
	GetDiagnostics() []*pluginv1.Diagnostic
}

// request calls the plugin, unless the request could not be encoded, and returns its error diagnostics.
func (p *Process) request(
	ctx context.Context, c *codec, m method, request proto.Message, response diagnosticsResponse,
) error {
	if c.err != nil {
		return c.err
	}
	if err := p.call(ctx, m, request, response); err != nil {
		return err
	}
	return diagnosticError(c.root, response.GetDiagnostics())
}
