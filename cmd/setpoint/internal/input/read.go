// Package input reads manifests from YAML and JSON files.
//
// A value is never changed silently: numbers keep their digits, and a value that two YAML parsers would read
// differently is refused. Every error names its file, line and field. No error quotes a value, because it may be a
// Secret's.
package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// These errors are returned for empty input.
var (
	ErrNoResources = errors.New("no resources")
	ErrNoValue     = errors.New("no document")
)

// Options configure Read.
type Options struct {
	// Recursive also reads the folders within a folder.
	Recursive bool
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Namespace is set on manifests that have none. A manifest with another namespace is an error.
	Namespace string
	// DefaultNamespace is used if neither the manifest nor Namespace gives one.
	DefaultNamespace string
	// Atomic stops reading at the limits of one apply.
	Atomic bool
	// Repeats lets a resource be given more than once.
	Repeats bool
	// CheckKind, which may be nil, is called with the kind of a manifest that has errors. If it returns a problem,
	// that problem and its field replace those errors.
	CheckKind func(apiVersion, kind string) (field, problem string)
}

// Read returns the resources in files, folders and "-", in order, and at least
// one. What is wrong inside the files is returned as Faults.
func Read(paths []string, options Options) ([]Document, error) {
	r := reader{options: options, seen: map[identity]Document{}}
	if err := r.read(paths); err != nil {
		return nil, err
	}
	return r.documents, nil
}

// ReadObjects is Read for another system's objects, which keep their status and may have any fields. It calls visit
// with each, which returns what is wrong with the object, or nil.
func ReadObjects(paths []string, stdin io.Reader, visit func(object map[string]any) *jsondoc.Error) error {
	r := reader{options: Options{Stdin: stdin}, visit: visit}
	return r.read(paths)
}

func (r *reader) read(paths []string) error {
	files, err := expand(paths, r.options.Recursive)
	if err != nil {
		return err
	}
	r.budget = limits.RequestBytes
	for _, file := range files {
		raw, err := load(file, r.options.Stdin)
		if err != nil {
			return err
		}
		r.file(displayName(file), raw)
		if r.stopped {
			break
		}
	}
	switch {
	case len(r.faults) > 0:
		return r.faults
	case len(r.documents)+r.visited == 0:
		names := make([]string, len(paths))
		for i, path := range paths {
			names[i] = displayName(path)
		}
		return fmt.Errorf("%w in %s", ErrNoResources, strings.Join(names, ", "))
	}
	return nil
}

// ReadValue returns the one YAML or JSON value in raw, such as a patch, as JSON
// text. name stands for the file in faults.
func ReadValue(name string, raw []byte) (string, error) {
	var values []string
	for root, fault := range parse(name, raw, atomicMillions) {
		if fault != nil {
			return "", Faults{*fault}
		}
		c := converter{file: name}
		v := c.value(root, nil, manifest.Depth)
		if len(c.faults) > 0 {
			return "", c.faults
		}
		values = append(values, jsondoc.Encode(v))
	}
	if len(values) == 0 {
		return "", fmt.Errorf("%s holds %w; give exactly one", name, ErrNoValue)
	} else if len(values) > 1 {
		return "", fmt.Errorf("%s holds %d documents; give exactly one", name, len(values))
	}
	return values[0], nil
}

// ReadValueFile is ReadValue for a file, or for stdin if path is "-".
func ReadValueFile(path string, stdin io.Reader) (string, error) {
	raw, err := load(path, stdin)
	if err != nil {
		return "", err
	}
	return ReadValue(displayName(path), raw)
}

// Resources returns the resource of each document.
func Resources(documents []Document) []*apiv1.Resource {
	resources := make([]*apiv1.Resource, len(documents))
	for i, d := range documents {
		resources[i] = d.Resource
	}
	return resources
}

type identity struct{ kind, namespace, name string }

type reader struct {
	options   Options
	documents []Document
	seen      map[identity]Document
	faults    Faults
	bytes     int
	// budget is the remaining budget for decoded values, in bytes. It grows with the text that is read, so only
	// aliases can exhaust it, however they are spread over resources.
	budget  int
	stopped bool
	// visit, if set, gets the objects in place of documents, and visited counts them.
	visit   func(map[string]any) *jsondoc.Error
	visited int
}

func (r *reader) file(name string, raw []byte) {
	r.budget += 4 * len(raw)
	millions := fileMillions
	if r.options.Atomic {
		millions = atomicMillions
	}
	for root, fault := range parse(name, raw, millions) {
		if fault != nil {
			r.fault(*fault)
			return
		}
		r.collection(name, root)
		if r.stopped {
			return
		}
	}
}

func (r *reader) fault(faults ...Fault) {
	const enough = 1000
	r.faults = append(r.faults, faults...)
	r.stopped = r.stopped || len(r.faults) >= enough
}

// collection reads a top-level value: a manifest, a List or an array.
func (r *reader) collection(file string, root *yaml.Node) {
	items := resolve(root)
	if kind := scalarAt(root, "kind"); kind == "List" || strings.HasSuffix(kind, "List") && has(root, "items") {
		if faults := checkList(file, root); len(faults) > 0 {
			r.fault(faults...)
			return
		}
		_, items = member(root, "items")
		if isNull(items) {
			return
		}
	}
	if items.Kind != yaml.SequenceNode {
		r.manifest(file, root)
		return
	}
	for _, item := range items.Content {
		r.manifest(file, item)
		if r.stopped {
			return
		}
	}
}

// checkList refuses a List from which resources would be lost silently.
func checkList(file string, list *yaml.Node) Faults {
	key, items := member(list, "items")
	switch {
	case key == nil:
		return Faults{{File: file, Line: list.Line, Path: "items", Problem: "is required in a List"}}
	case !isNull(items) && items.Kind != yaml.SequenceNode:
		return Faults{{File: file, Line: key.Line, Path: "items", Problem: "must be a list"}}
	}
	first := map[string]int{}
	pairs := resolve(list).Content
	for i := 0; i < len(pairs); i += 2 {
		name := pairs[i].Value
		if line, repeated := first[name]; repeated {
			return Faults{{File: file, Line: pairs[i].Line, Path: name, Problem: givenTwice(line, true)}}
		}
		first[name] = pairs[i].Line
	}
	return nil
}

func (r *reader) manifest(file string, node *yaml.Node) {
	d := Document{file: file, node: node}
	if resolve(node).Kind != yaml.MappingNode {
		r.fault(d.fault("", "is not a manifest; expected an object with apiVersion, kind and metadata"))
		return
	}
	if has(node, "savedPlan") {
		r.fault(d.fault("", "is a saved plan, not a manifest; apply it with --plan"))
		return
	}
	before := len(r.faults)
	r.decode(d)
	if len(r.faults) > before && !r.stopped {
		r.checkKind(d, before)
	}
}

// checkKind replaces the errors from an index on if d's kind is unknown, because errors in its fields are then
// meaningless.
func (r *reader) checkKind(d Document, from int) {
	apiVersion := scalarAt(d.node, "apiVersion")
	kind := scalarAt(d.node, "kind")
	if r.options.CheckKind == nil || apiVersion == "" || kind == "" {
		return
	}
	if field, problem := r.options.CheckKind(apiVersion, kind); problem != "" {
		r.faults = append(r.faults[:from], d.fault(field, problem))
	}
}

func (r *reader) decode(d Document) {
	c := converter{file: d.file, subject: d.subject(), isManifest: r.visit == nil}
	v := c.value(d.node, nil, limits.Depth+1)
	r.fault(c.faults...)
	r.budget -= c.size
	if r.budget < 0 {
		r.stop(d, fmt.Sprintf("aliases expand the input past the limit of %d MiB", limits.RequestBytes>>20))
	}
	if len(c.faults) > 0 || r.stopped {
		return
	}
	if object, _ := v.(map[string]any); r.visit != nil {
		r.visited++
		if p := r.visit(object); p != nil {
			r.fault(d.fault(p.Path, p.Problem))
		}
		return
	}
	resource, problems := manifest.Decode(v)
	d.Resource = resource
	problems = append(problems, r.complete(resource, problems)...)
	if len(problems) > 0 {
		for _, p := range problems {
			r.fault(d.fault(p.Path, p.Problem))
		}
		return
	}
	r.add(d)
}

// complete sets a resource's namespace, and returns the problems that prevent sending it.
func (r *reader) complete(resource *apiv1.Resource, known []*jsondoc.Error) []*jsondoc.Error {
	var problems []*jsondoc.Error
	require := func(path, value string) {
		// A field that is misspelled or of the wrong type has already been reported.
		if value == "" && len(known) == 0 {
			problems = append(problems, &jsondoc.Error{Path: path, Problem: "is required"})
		}
	}
	m := resource.GetMetadata()
	require("apiVersion", resource.GetApiVersion())
	require("kind", resource.GetKind())
	require("metadata.name", m.GetName())
	m.Namespace = cmp.Or(m.GetNamespace(), r.options.Namespace, r.options.DefaultNamespace)
	if r.options.Namespace != "" && m.GetNamespace() != r.options.Namespace {
		problems = append(problems, &jsondoc.Error{Path: "metadata.namespace", Problem: fmt.Sprintf(
			"is %q, but -n says %q; leave out one of them", m.GetNamespace(), r.options.Namespace)})
	}
	if len(resource.GetSpec()) > limits.ResourceBytes {
		problems = append(problems, &jsondoc.Error{Problem: tooLarge()})
	}
	return problems
}

func (r *reader) add(d Document) {
	ref := manifest.Ref(d.Resource)
	id := identity{ref.GetKind(), cmp.Or(ref.GetNamespace(), manifest.DefaultNamespace), ref.GetName()}
	if first, repeated := r.seen[id]; repeated && !r.options.Repeats {
		r.fault(d.fault("", fmt.Sprintf("is given twice (a duplicate of %s:%d); keep one", first.file, first.line(""))))
		return
	}
	r.seen[id] = d
	r.documents = append(r.documents, d)
	r.bytes += proto.Size(d.Resource)

	const advice = "; split the input, or pass --atomic=false"
	switch {
	case !r.options.Atomic:
	case len(r.documents) > limits.RequestResources:
		r.stop(d, fmt.Sprintf("is past the limit of %d,000 resources in one atomic apply",
			limits.RequestResources/1000)+advice)
	case r.bytes > limits.RequestBytes:
		r.stop(d, fmt.Sprintf("is past the limit of %d MiB in one atomic apply", limits.RequestBytes>>20)+advice)
	}
}

func (r *reader) stop(d Document, problem string) {
	r.fault(d.fault("", problem))
	r.stopped = true
}
