package inputs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const digestBytes = 12

// filled is a document whose references have been filled in, as far as they can be.
type filled struct {
	text string
	// versions identify the Secret values, by path.
	versions map[string]string
	secrets  []string
	// referenced is a digest of the other values.
	referenced []byte
	// partial says that top-level fields were left out, and unknown has those of
	// them that are Pending.
	partial bool
	unknown map[string]string
	// waiting and problem are the first of each that came up.
	waiting string
	problem string
	// notFound says that what it waits for is not there, and is not on its way.
	notFound bool
}

// wait notes what is waited for, unless something else is already.
func (f *filled) wait(message string, notFound bool) {
	if f.waiting == "" {
		f.waiting, f.notFound = message, notFound
	}
}

func (in *Gatherer) fillConfig(config *store.Record) (filled, error) {
	spec := config.GetResource().GetSpec()
	if config.GetRateLimit() != nil || config.GetSharing() != nil {
		object, err := jsondoc.ParseObject(spec)
		if err != nil {
			return filled{}, err
		}
		for _, name := range manifest.OwnConfigFields() {
			delete(object, name)
		}
		spec = jsondoc.Encode(object)
	}
	f, doc, err := in.fill(config, spec)
	if err == nil && doc != nil {
		err = f.check(in.tx.KindOf(config), doc, "", nil)
	}
	for _, message := range []*string{&f.waiting, &f.problem} {
		if *message != "" {
			*message = config.ShortName() + ": " + *message
		}
	}
	return f, err
}

func (in *Gatherer) fillForProvider(r *store.Record, kind *catalog.Kind, envelope catalog.Envelope) (filled, error) {
	f, doc, err := in.fill(r, envelope.ForProvider)
	if err != nil || r.Deleting() {
		// A delete goes by the bound name, and must not wait for inputs that have gone.
		f.waiting, f.problem = "", ""
		return f, err
	}
	// Dependencies order a create and an edit. Once those are live, a dependency's
	// trouble must not keep this resource from being observed and repaired.
	if r.GetLedger().GetConvergedGeneration() < r.Generation() {
		in.awaitDependencies(&f, r)
	}
	if doc != nil {
		forProvider, _ := doc.(map[string]any)
		err = f.check(kind, map[string]any{"forProvider": doc}, "forProvider", envelope.NotRequired(kind, forProvider))
	}
	return f, err
}

// awaitDependencies makes f wait for the first dependency that will not come, or else for
// the first that is not Ready at its own generation.
func (in *Gatherer) awaitDependencies(f *filled, r *store.Record) {
	var first string
	for _, ref := range r.GetReferences() {
		k := ref.GetKey()
		if ref.GetSpelling() == "" || in.pending(k, "") {
			continue
		}
		switch dependency := in.tx.Get(k); {
		case dependency == nil && !in.expected(k):
			f.waiting, f.notFound = absent(k), true
			return
		case dependency == nil:
			first = cmp.Or(first, absent(k))
		case dependency.GetUnreachable():
			// Only a pass through the config can show that it works again.
		case !dependency.Ready():
			first = cmp.Or(first, "waiting for "+key.Short(k)+" to be Ready")
		}
	}
	if first != "" {
		f.waiting, f.notFound = first, false
	}
}

// expected reports whether a key is that of a connection secret whose resource has yet to converge.
func (in *Gatherer) expected(k string) bool {
	if kind, _, _ := key.Split(k); kind != catalog.Secret {
		return false
	}
	coming, known := in.coming[k]
	if !known {
		topic := key.WrittenBy(k)
		writers := in.tx.Users([]string{topic}, store.Filter{Live: true})[topic]
		coming = slices.ContainsFunc(writers, func(r *store.Record) bool { return !r.Ready() })
		in.coming[k] = coming
	}
	return coming
}

func absent(k string) string { return "waiting for " + key.Short(k) + ", which does not exist" }

func (in *Gatherer) pending(k, path string) bool { return in.Pending != nil && in.Pending(k, path) }

// fill resolves the references in text, a part of r's spec. It also returns the
// result as a value, unless there were no references.
func (in *Gatherer) fill(r *store.Record, text string) (f filled, doc any, err error) {
	if f.text = text; !reference.MayOccurIn(text) {
		return f, nil, nil
	}
	if doc, err = jsondoc.Parse(text); err != nil {
		return f, nil, err
	}
	var unresolved []string
	size, digest := 0, sha256.New()
	doc = reference.Replace(doc, func(path string, ref reference.Reference) (any, bool) {
		steps, _ := fieldpath.Parse(path) // Replace has spelled it.
		var value any
		if size <= limits.ResourceBytes && err == nil {
			value, err = in.resolve(&f, r, steps[0].Key, path, ref)
		}
		encoded := jsondoc.Encode(value)
		if size += len(encoded); size > limits.ResourceBytes {
			f.problem = cmp.Or(f.problem, "its references bring in more than the limit of 1 MiB")
		}
		if value == nil {
			unresolved = append(unresolved, steps[0].Key)
		} else if ref.Key == "" {
			digest.Write([]byte(path + "=" + encoded + "\n"))
			f.referenced = digest.Sum(nil)[:digestBytes]
		}
		return value, value != nil
	})
	// A list that merely lacked an element would ask for that element to go.
	object, _ := doc.(map[string]any)
	for _, field := range unresolved {
		delete(object, field)
	}
	f.text, f.partial = jsondoc.Encode(doc), len(unresolved) > 0
	return f, doc, err
}

// resolve returns the value of a reference at a path within a top-level field, or
// else notes in f why there is none.
func (in *Gatherer) resolve(f *filled, r *store.Record, field, path string, ref reference.Reference) (value any, err error) {
	k := r.Referent(ref.From)
	pending, waiting := in.pending(k, ref.Path), f.waiting
	switch from := in.tx.Get(k); {
	case pending && !in.tx.KindOf(r).IsConfig():
		// A config's present value still leads to its target.
	case from == nil:
		f.wait(absent(k), !pending && !in.expected(k))
	case ref.Key != "":
		value, err = in.secretValue(f, path, from, ref.Key)
	default:
		value, err = in.fieldValue(f, from, ref.Path)
	}
	if value == nil && pending {
		if f.unknown == nil {
			f.unknown = map[string]string{}
		}
		f.waiting, f.unknown[field] = waiting, key.Short(k)
	}
	return value, err
}

func (in *Gatherer) secretValue(f *filled, path string, secret *store.Record, name string) (any, error) {
	values, err := secrets.Values(in.key, secret)
	value, found := values[name]
	switch short := secret.ShortName(); {
	case err != nil:
		return nil, err
	case !found:
		f.wait(fmt.Sprintf("waiting for %s to have the key %q", short, name), !in.expected(secret.Key()))
		return nil, nil
	case !utf8.Valid(value):
		f.problem = cmp.Or(f.problem, fmt.Sprintf("the key %q of %s is not UTF-8 text, which %s must be", name, short, path))
		return nil, nil
	}
	if f.versions == nil {
		f.versions = map[string]string{}
	}
	f.versions[path] = secret.UID() + "/" + name + "/" + strconv.FormatInt(secret.GetValueGenerations()[name], 10)
	f.secrets = append(f.secrets, string(value))
	return string(value), nil
}

func (in *Gatherer) fieldValue(f *filled, from *store.Record, path string) (any, error) {
	shown := redact.Resource(in.tx.Kinds(), from.GetResource())
	doc, err := manifest.Encode(shown)
	if err != nil {
		return nil, err
	}
	value, _ := jsondoc.Follow(doc, path)
	switch short := from.ShortName(); {
	case value == nil:
		f.wait(fmt.Sprintf("waiting for %s to have a value at %s", short, path), from.Ready())
	case shown != from.GetResource() && strings.Contains(jsondoc.Encode(value), mask.Placeholder):
		f.problem = cmp.Or(f.problem, fmt.Sprintf("%s of %s holds a credential; keep it in a Secret, and refer to that", path, short))
		return nil, nil
	case mask.InURL(jsondoc.Encode(value)):
		f.problem = cmp.Or(f.problem, fmt.Sprintf("%s of %s is shown without its credential; refer to a Secret that has it", path, short))
		return nil, nil
	case reference.MayOccurIn(jsondoc.Encode(value)):
		f.problem = cmp.Or(f.problem, fmt.Sprintf("%s of %s holds a reference itself; refer to its status instead", path, short))
		return nil, nil
	}
	return value, nil
}

// check judges the values that references brought in, which Apply could not. The
// paths in f are relative to root.
func (f *filled) check(kind *catalog.Kind, spec any, root string, excused []string) error {
	if f.partial || f.problem != "" {
		return nil
	}
	s, err := kind.Schema()
	if err != nil {
		return err
	}
	// A message about a Secret's value could quote it.
	var secretPaths []string
	for path := range f.versions {
		secretPaths = append(secretPaths, fieldpath.Join(root, path))
	}
	if problems := s.Check(spec, append(secretPaths, excused...)); len(problems) > 0 {
		f.problem = fieldpath.Join("spec", problems[0].Path) + ", with references filled in: " + problems[0].Problem
	}
	return nil
}

// ReferencedDigest returns a digest of the values that the references of a managed resource give now,
// apart from those of Secrets. A pass stores the same digest in the ledger when it converges.
func (in *Gatherer) ReferencedDigest(r *store.Record) ([]byte, error) {
	envelope, err := catalog.ParseEnvelope(r.Declared())
	if err != nil {
		return nil, err
	}
	f, _, err := in.fill(r, envelope.ForProvider)
	return f.referenced, err
}
