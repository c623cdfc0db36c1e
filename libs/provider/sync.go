package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"cmp"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// syncer is a SyncFunc without its type parameters. It adds the selections that the parent asked for to result,
// even if it fails.
type syncer func(
	ctx context.Context, parent *providerv1.Parent, result *providerv1.SyncResult,
) (*providerv1.Desired, error)

func (s *service) Sync(request *providerv1.SyncRequest, stream providerv1.ProviderService_SyncServer) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()

	kind := request.GetDefinition().GetKind()
	parents := request.GetParents()
	c := &call{
		service: s, verb: verbSync, scope: &providerv1.Scope{ApiVersion: kind.GetApiVersion(), Kind: kind.GetKind()},
		configSecrets: func() []string { return nil },
	}
	run, definitionErr := s.provider.syncerFor(request.GetDefinition())
	results := make(chan *providerv1.SyncResult, len(parents))
	running.Go(func() {
		// Sync is CPU-bound, so more concurrency would only use more memory.
		var group errgroup.Group
		group.SetLimit(2 * runtime.GOMAXPROCS(0))
		for i, parent := range parents {
			group.Go(func() error {
				result := c.sync(ctx, run, definitionErr, parent)
				result.Index = int32(i)
				results <- result
				return nil
			})
		}
		_ = group.Wait() // Each failure is in its result.
	})
	for left := len(parents); left > 0; {
		ready := batchReady(<-results, results)
		left -= len(ready)
		if err := stream.Send(&providerv1.SyncResponse{Results: ready}); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) sync(ctx context.Context, run syncer, err error, parent *providerv1.Parent) *providerv1.SyncResult {
	ctx, it := c.begin(ctx, &providerv1.Resource{Traceparent: parent.GetTraceparent()})
	defer it.span.End()
	result := &providerv1.SyncResult{}
	desired := &providerv1.Desired{}
	if err == nil && parent.GetManifest() != "" {
		err = recovering(func() (err error) {
			desired, err = run(ctx, parent, result)
			return err
		})
	}
	if err != nil {
		result.Result = &providerv1.SyncResult_Error{Error: it.fail(ctx, err)}
	} else {
		result.Result = &providerv1.SyncResult_Desired{Desired: desired}
	}
	return result
}

func (p *Provider) syncerFor(d *providerv1.Definition) (syncer, error) {
	name := kindName{d.GetKind().GetApiVersion(), d.GetKind().GetKind()}
	switch own := p.controllers[name]; {
	case d.GetConfig() != "" && p.interpreted != nil:
		return p.interpreted.syncerFor(name, d)
	case d.GetConfig() != "":
		return nil, Terminal(errors.New("spec.controller.provider: that provider runs no KindDefinitions; compose does"))
	case own == nil:
		return nil, notServed(name)
	default:
		return own, nil
	}
}

// interpreted caches the Interpreter's result for the latest definition of each kind.
type interpreted struct {
	interpret Interpreter

	mu     sync.Mutex
	latest map[kindName]*interpretation
}

type interpretation struct {
	definition *providerv1.Definition
	result     func() (syncer, error)
}

// maxInterpretations limits the cache, which also holds definitions that were deleted or only planned.
const maxInterpretations = 1000

func (in *interpreted) syncerFor(name kindName, d *providerv1.Definition) (syncer, error) {
	in.mu.Lock()
	known := in.latest[name]
	if known == nil || !proto.Equal(known.definition, d) {
		if len(in.latest) >= maxInterpretations {
			clear(in.latest)
		}
		known = &interpretation{d, sync.OnceValues(func() (syncer, error) { return in.compile(d) })}
		in.latest[name] = known
	}
	in.mu.Unlock()
	return known.result()
}

func (in *interpreted) compile(d *providerv1.Definition) (syncer, error) {
	var run SyncFunc[map[string]any, map[string]any]
	kind := d.GetKind()
	err := recovering(func() (err error) {
		run, err = in.interpret(KindDefinition{
			KindName: KindName{kind.GetApiVersion(), kind.GetKind()}, Schema: json.RawMessage(kind.GetSpecSchema()),
			Config:   json.RawMessage(d.GetConfig()),
			Children: kindNames(kind.GetChildren()), Related: kindNames(kind.GetRelated()),
		})
		return err
	})
	return syncerOf(run, func(document map[string]any, into *map[string]any) error {
		*into = document
		return nil
	}), Terminal(err)
}

func syncerOf[Spec, Status any](run SyncFunc[Spec, Status], decodeSpec func(map[string]any, *Spec) error) syncer {
	return func(ctx context.Context, wire *providerv1.Parent, result *providerv1.SyncResult) (*providerv1.Desired, error) {
		parent, err := readParent[Spec, Status](wire, decodeSpec)
		if err != nil {
			return nil, Terminal(err)
		}
		describeSpan(trace.SpanFromContext(ctx), parent.Kind, parent.Namespace, parent.Name, parent.UID)
		// This is deferred because Sync may panic on a related resource that it has asked for and not yet received.
		defer func() {
			for _, s := range parent.asked {
				result.Related = append(result.Related, s.wire())
			}
		}()
		desired, err := run(ctx, parent)
		if err != nil {
			return nil, err
		}
		return desired.wire()
	}
}

func readParent[Spec, Status any](
	wire *providerv1.Parent, decodeSpec func(map[string]any, *Spec) error,
) (p *Parent[Spec, Status], err error) {
	p = &Parent[Spec, Status]{Now: wire.GetNow().AsTime(), given: map[Selection][]Object{}}
	if p.Object, err = readObject(wire.GetManifest()); err != nil {
		return nil, err
	}
	if p.Children, err = readObjects(wire.GetChildren()); err != nil {
		return nil, err
	}
	for _, related := range wire.GetRelated() {
		p.given[selectionOf(related.GetSelection())], err = readObjects(related.GetManifests())
		if err != nil {
			return nil, err
		}
	}
	var spec, status json.RawMessage
	if err := p.Decode(&spec, &status); err != nil {
		return nil, err
	}
	document, err := jsondoc.ParseObject(string(spec))
	if err == nil {
		err = decodeSpec(document, &p.Spec)
	}
	if err != nil {
		return nil, fmt.Errorf("read spec: %w", err)
	}
	if status == nil {
		return p, nil
	}
	decoder := json.NewDecoder(strings.NewReader(string(status)))
	decoder.UseNumber()
	if err := decoder.Decode(&p.Status); err != nil {
		return nil, fmt.Errorf("read status: %w", err)
	}
	return p, nil
}

func (d Desired[Status]) wire() (*providerv1.Desired, error) {
	status, err := json.Marshal(d.Status)
	if err != nil {
		return nil, Terminal(fmt.Errorf("write status: %w", err))
	}
	wire := &providerv1.Desired{
		Ready: d.Ready, Message: validText(d.Message), NotFound: d.NotFound, RequeueAfter: optionalDuration(d.RequeueAfter),
	}
	if string(status) != "null" {
		wire.Status = string(status)
	}
	for _, c := range d.Children {
		child, err := c.wire()
		if err != nil {
			return nil, Terminal(fmt.Errorf("write the %s %s: %w", c.Kind, c.Name, err))
		}
		wire.Children = append(wire.Children, child)
	}
	return wire, nil
}

func (c Child) wire() (*providerv1.Child, error) {
	type metadata struct {
		Name        string            `json:"name"`
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
		Finalizers  []string          `json:"finalizers,omitempty"`
	}
	document := map[string]any{
		"apiVersion": c.APIVersion, "kind": c.Kind, "metadata": metadata{c.Name, c.Labels, c.Annotations, c.Finalizers},
	}
	if len(c.StringData) > 0 {
		document["stringData"] = c.StringData
	}
	if manifest.TopLevelFields(c.APIVersion, c.Kind) != nil {
		var fields map[string]any
		text, err := json.Marshal(c.Spec)
		if err = cmp.Or(err, json.Unmarshal(text, &fields)); err != nil {
			return nil, err
		}
		maps.Copy(document, fields)
	} else if c.Spec != nil {
		document["spec"] = c.Spec
	}
	text, err := json.Marshal(document)
	wire := &providerv1.Child{Manifest: string(text), Keep: c.Keep, WaitingFor: validText(c.WaitingFor)}
	for _, position := range c.Needs {
		wire.Needs = append(wire.Needs, int32(position))
	}
	return wire, err
}
