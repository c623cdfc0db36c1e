package composite

import (
	"errors"
	"fmt"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/model/selector"
	"github.com/setpoint/setpoint/services/state/internal/rules/conditions"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	maxSelections = 100
	// maxSelectorBytes keeps a selection's topics within the size of an index entry.
	maxSelectorBytes = 2000
)

// Answer is the result of a provider's Sync, after the checks that do not need the store's lock.
type Answer struct {
	// Planning says that the answer is recorded only for a plan, and is never committed.
	Planning bool

	synced   *workerv1.Synced
	kinds    *catalog.Catalog
	pipeline *write.Pipeline

	// topics has the topics of each selection of related resources. badSelection is set if a selection is invalid.
	topics       []string
	badSelection error

	status   status.Status
	children []child
	// problem is set if the status or a child is invalid.
	problem error
}

// child is a child that the answer asks for.
type child struct {
	key string
	// manifest is nil if the child is to stay as it is.
	manifest   *admission.Manifest
	needs      []string
	waitingFor string
	// toGenerate has the keys of the Secrets that the child may use only if they are generated for it.
	toGenerate []string
}

// Read validates a provider's answer. Its problems are reported when the answer is recorded.
func Read(pipeline *write.Pipeline, kinds *catalog.Catalog, synced *workerv1.Synced) *Answer {
	a := &Answer{synced: synced, kinds: kinds, pipeline: pipeline}
	if kind := kinds.Get(synced.GetRef().GetKind()); kind != nil && kind.Composite() {
		a.badSelection = a.readSelections(kind)
		a.problem = a.readDesired(kind)
	}
	return a
}

// Keys returns the keys of the children, so that they can be read ahead.
func (a *Answer) Keys() []string {
	keys := make([]string, len(a.children))
	for i, c := range a.children {
		keys[i] = c.key
	}
	return keys
}

func (a *Answer) readSelections(parent *catalog.Kind) error {
	selections := a.synced.GetResult().GetRelated()
	if len(selections) > maxSelections {
		return fmt.Errorf("it asks for %d selections of related resources, past the limit of %d",
			len(selections), maxSelections)
	}
	for _, s := range selections {
		kind, _, problem := a.kinds.Exact(s.GetKind().GetApiVersion(), s.GetKind().GetKind())
		labels, err := selector.Parse(s.GetLabels())
		switch {
		case kind == nil:
			return errors.New("it asks for related resources: " + problem)
		case !listsKind(a.kinds, parent.Record.GetRelated(), kind):
			return fmt.Errorf("it asks for a %s, which is not among the related kinds of its definition",
				s.GetKind().GetKind())
		case err != nil:
			return fmt.Errorf("it asks for related resources: the label selector: %w", err)
		case len(s.GetLabels()) > maxSelectorBytes:
			return fmt.Errorf("it asks for related resources with a label selector of over %d bytes", maxSelectorBytes)
		case s.GetName() != "" && names.Problem(s.GetName()) != "":
			return fmt.Errorf("it asks for the %s %q, which is not the name of a resource", s.GetKind().GetKind(), s.GetName())
		}
		namespace := kind.Namespace(a.synced.GetRef().GetNamespace())
		a.topics = append(a.topics, topicsOf(kind.Name, namespace, s.GetName(), labels)...)
	}
	return nil
}

// topicsOf returns topics that together cover every resource that a selection may match.
func topicsOf(kind, namespace, name string, labels selector.Selector) (topics []string) {
	required, found := labels.Narrowest()
	if name != "" || !found {
		return []string{key.Topic(kind, namespace, name)}
	}
	if required.Values == nil {
		return []string{key.LabelTopic(kind, namespace, required.Key)}
	}
	for _, value := range required.Values {
		topics = append(topics, key.LabelTopic(kind, namespace, required.Key+"="+value))
	}
	return topics
}

func (a *Answer) readDesired(parent *catalog.Kind) (err error) {
	desired := a.synced.GetResult().GetDesired()
	if a.status, err = conditions.ReadReported(desired.GetStatus()); err != nil {
		return fmt.Errorf("its status: %w", err)
	}
	given := desired.GetChildren()
	if len(given) > limits.Children {
		return fmt.Errorf("it would have %d children, past the limit of 1,000", len(given))
	}
	seen := map[string]bool{}
	for i, c := range given {
		parsed, err := a.readChild(parent, i, c)
		if err != nil {
			return err
		}
		if seen[parsed.key] {
			return fmt.Errorf("it names the child %s twice", key.Short(parsed.key))
		}
		seen[parsed.key] = true
		a.children = append(a.children, parsed)
	}
	for i, c := range given {
		for _, position := range c.GetNeeds() {
			if position < 0 || int(position) >= len(given) {
				return fmt.Errorf("%s needs the child at position %d, and there is none", key.Short(a.children[i].key), position)
			}
			a.children[i].needs = append(a.children[i].needs, a.children[position].key)
		}
	}
	return nil
}

func (a *Answer) readChild(parent *catalog.Kind, position int, c *providerv1.Child) (child, error) {
	doc, err := jsondoc.ParseDepth(c.GetManifest(), manifest.Depth)
	if err != nil {
		return child{}, fmt.Errorf("child %d: %w", position+1, err)
	}
	r, faults := manifest.Decode(doc)
	name := manifest.ShortName(r)
	namespace := a.synced.GetRef().GetNamespace()
	kind, field, problem := a.kinds.Exact(r.GetApiVersion(), r.GetKind())
	unknown := kind == nil && r.GetApiVersion() != "" && r.GetKind() != ""
	if len(faults) > 0 && !unknown {
		return child{}, fmt.Errorf("%s: %w", name, faults[0])
	}
	switch meta := r.GetMetadata(); {
	case kind == nil:
		return child{}, fmt.Errorf("%s: %s: %s", name, field, problem)
	case !listsKind(a.kinds, parent.Record.GetChildren(), kind) || !kind.Namespaced():
		return child{}, fmt.Errorf("%s: its kind is not among the children that the definition of %s lists",
			name, parent.Title())
	case meta.GetNamespace() != "" && meta.GetNamespace() != namespace:
		return child{}, fmt.Errorf("%s: metadata.namespace: a child lives in its parent's namespace", name)
	case meta.GetLabels()[manifest.SetLabel] != "":
		return child{},
			fmt.Errorf("%s: metadata.labels: a child cannot be in an apply set, whose next apply would prune it", name)
	case c.GetKeep():
		if problem := names.Problem(meta.GetName()); problem != "" {
			return child{}, fmt.Errorf("%s: metadata.name: %s", name, problem)
		}
		return child{key: key.New(kind.Name, namespace, meta.GetName()), waitingFor: c.GetWaitingFor()}, nil
	}
	r.Metadata.Namespace = namespace
	m, problems := a.pipeline.Check(a.kinds, r)
	if m == nil {
		var violations fault.List
		violations.Add(position, name, problems...)
		return child{}, violations.Err()
	}
	if len(m.ForeignSecrets()) > 0 || m.Namespace != namespace {
		return child{}, fmt.Errorf("%s: a child and the Secrets that it uses must be in its parent's namespace", name)
	}
	return child{key: m.Key, manifest: m}, nil
}

func (a *Answer) desired() *providerv1.Desired { return a.synced.GetResult().GetDesired() }
