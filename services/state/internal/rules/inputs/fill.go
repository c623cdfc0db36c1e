package inputs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const digestBytes = 12

// filled is a document whose references have been resolved as far as possible.
type filled struct {
	text string
	// versions identify the Secret values, by path.
	versions map[string]string
	secrets  []string
	// builtSecrets has the strings that were built from any of those values, and builtBytes is the size of all that
	// were built.
	builtSecrets []string
	builtBytes   int
	// referenced is a digest of the values that do not come from Secrets.
	referenced []byte
	// partial says that some top-level fields were left out. unknown has those that a plan cannot know yet, each with
	// the resource that it comes from.
	partial bool
	unknown map[string]string
	// waiting and problem are the first reason to wait and the first error that were found.
	waiting string
	problem string
	// notFound says that the awaited resource or value does not exist, and is not about to be created.
	notFound bool
}

// wait records a reason to wait, unless there already is one.
func (f *filled) wait(message string, notFound bool) {
	if f.waiting == "" {
		f.waiting, f.notFound = message, notFound
	}
}

func (in *Gatherer) fillConfig(config *store.Record) (filled, error) {
	spec := config.GetResource().GetSpec()
	if config.GetRateLimit() != nil || config.GetSharing() != nil || spelling.OccursIn(spec) {
		object, err := jsondoc.ParseObject(spec)
		if err != nil {
			return filled{}, err
		}
		for _, name := range manifest.OwnConfigFields() {
			delete(object, name)
		}
		spelling.WithoutNotes(object)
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
		// A delete uses the bound external name, and must not wait for inputs that no longer exist.
		f.waiting, f.problem = "", ""
		return f, err
	}
	// Dependencies only order creates and edits. Once those have taken effect, a failing dependency must not keep this
	// resource from being observed and repaired.
	if r.GetLedger().GetConvergedGeneration() < r.Generation() {
		in.awaitDependencies(&f, r)
	}
	if doc != nil {
		forProvider, _ := doc.(map[string]any)
		err = f.check(kind, map[string]any{"forProvider": doc}, "forProvider", envelope.NotRequired(kind, forProvider))
	}
	return f, err
}

// awaitDependencies makes f wait for the first dependency that is missing and not expected, or else for the first
// that is not Ready at its current generation.
func (in *Gatherer) awaitDependencies(f *filled, r *store.Record) {
	var first string
	for _, ref := range r.GetReferences() {
		k := ref.GetKey()
		if ref.GetSpelling() == "" || ref.Unchosen() || in.pending(k, "") || references.Unshared(in.tx, r, k) != "" {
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

// expected reports whether k is the key of a connection secret that a converging resource is about to write.
func (in *Gatherer) expected(k string) bool {
	if !isSecret(k) {
		return false
	}
	expected, known := in.expectedSecrets[k]
	if !known {
		topic := key.WrittenBy(k)
		writers := in.tx.Users([]string{topic}, store.Filter{Live: true})[topic]
		expected = slices.ContainsFunc(writers, func(r *store.Record) bool { return !r.Ready() })
		in.expectedSecrets[k] = expected
	}
	return expected
}

func absent(k string) string { return "waiting for " + key.Short(k) + ", which does not exist" }

func (in *Gatherer) pending(k, path string) bool { return in.Pending != nil && in.Pending(k, path) }

// fill resolves the references in text, which is a part of r's spec. It also returns the result as a parsed
// document, unless there were no references.
func (in *Gatherer) fill(r *store.Record, text string) (f filled, doc any, err error) {
	f.text = text
	if !reference.MayOccurIn(text) {
		return f, nil, nil
	}
	if doc, err = jsondoc.Parse(text); err != nil {
		return f, nil, err
	}
	var unresolved []string
	size := 0
	digest := sha256.New()
	doc = reference.Replace(doc, func(path string, ref reference.Reference) (any, bool) {
		steps, _ := fieldpath.Parse(path) // Replace builds only valid paths.
		var value any
		if size <= limits.ResourceBytes && err == nil {
			value, err = in.resolve(&f, r, steps[0].Key, path, ref)
		}
		encoded := jsondoc.Encode(value)
		size += len(encoded)
		if size > limits.ResourceBytes {
			f.problem = cmp.Or(f.problem, "its references bring in more than the limit of 1 MiB")
		}
		if value == nil {
			unresolved = append(unresolved, steps[0].Key)
		} else if !isSecret(r.Referent(ref.Spelling())) {
			digest.Write([]byte(path + "=" + encoded + "\n"))
			f.referenced = digest.Sum(nil)[:digestBytes]
		}
		return value, value != nil
	})
	// Leave out the whole field. A list that only lacked the unresolved element would ask the provider to remove that
	// element.
	object, _ := doc.(map[string]any)
	for _, field := range unresolved {
		delete(object, field)
	}
	for _, field := range slices.Sorted(maps.Keys(object)) {
		if built, problem := f.build(field, object[field]); problem == nil {
			object[field] = built
		} else {
			f.problem = cmp.Or(f.problem, problem.Error())
			unresolved = append(unresolved, field)
			delete(object, field)
		}
	}
	f.text = jsondoc.Encode(doc)
	f.partial = len(unresolved) > 0
	f.secrets = append(f.secrets, f.builtSecrets...)
	return f, doc, err
}

// build returns the value of a top-level field with its $join and $json turned into strings. A string with a Secret's
// value in it is a secret as a whole.
func (f *filled) build(field string, value any) (any, error) {
	return reference.Build(fieldpath.Key("", field), value, &f.builtBytes, func(path, text string) {
		if f.versions[path] == "" {
			return
		}
		// The rest of the string is part of its version, since a change to it may not be observable either.
		rest := sha256.Sum256([]byte(mask.Text(text, f.secrets)))
		f.versions[path] += "/" + hex.EncodeToString(rest[:digestBytes])
		f.builtSecrets = append(f.builtSecrets, text)
	})
}

// resolve returns the value of a reference at a path within a top-level field, or records in f why there is none.
func (in *Gatherer) resolve(f *filled, r *store.Record, field, path string, ref reference.Reference) (any, error) {
	stored := r.Reference(ref.Spelling())
	if stored.Unchosen() {
		in.awaitChoice(f, r, stored)
		return nil, nil
	}
	if !stored.GetSelector().GetAll() {
		return in.resolveKey(f, r, stored.GetKey(), field, path, ref)
	}
	var values []any
	for _, k := range r.Referents(ref.Spelling()) {
		value, err := in.resolveKey(f, r, k, field, path, ref)
		if value == nil || err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// awaitChoice records in f why a selector has not chosen.
func (in *Gatherer) awaitChoice(f *filled, r *store.Record, selector *storev1.Reference) {
	switch keys, problem, none := in.matcher.Choice(r, selector); {
	case none:
		f.wait(problem, true)
	case problem != "":
		f.problem = cmp.Or(f.problem, problem)
	case references.WouldFormCycle(in.tx, r.Key(), keys):
		f.problem = cmp.Or(f.problem, "a selector matches "+key.Short(keys[0])+", but choosing would form a cycle")
	default:
		f.wait("waiting for a selector to choose "+key.Short(keys[0]), false)
	}
}

// resolveKey is resolve for one resource that a reference stands for.
func (in *Gatherer) resolveKey(
	f *filled, r *store.Record, k, field, path string, ref reference.Reference,
) (value any, err error) {
	if problem := references.Unshared(in.tx, r, k); problem != "" {
		f.wait(problem, true)
		return nil, nil
	}
	from := in.tx.Get(k)
	// A ConfigMap's values are known as soon as it is declared.
	isConfigMap := from != nil && from.KindName() == catalog.ConfigMap
	pending := !isConfigMap && in.pending(k, catalog.ValuePath(k, ref))
	waitingBefore := f.waiting
	switch {
	case pending && !in.tx.KindOf(r).IsConfig():
		// The value is unknown. Only a ProviderConfig uses the current one, which still reaches its target.
	case from == nil:
		f.wait(absent(k), !pending && !in.expected(k))
	case in.wouldImpose(r, path, from, ref.Key):
		f.wait(fmt.Sprintf("the key %q of %s was generated for a new external resource, and would replace the value that "+
			"an existing one has; put that value in the Secret, or name another Secret", ref.Key, from.ShortName()), true)
	case isSecret(k):
		value, err = in.secretValue(f, path, from, ref)
	case isConfigMap:
		value, err = in.configMapValue(f, path, from, ref)
	default:
		value, err = in.fieldValue(f, from, ref.Path)
	}
	if value == nil && pending {
		if f.unknown == nil {
			f.unknown = map[string]string{}
		}
		f.waiting = waitingBefore
		f.unknown[field] = key.Short(k)
	}
	return value, err
}

func (in *Gatherer) fieldValue(f *filled, from *store.Record, path string) (any, error) {
	shown := redact.Resource(in.tx.Kinds(), from.GetResource())
	value, err := spelling.ValueAt(shown, path)
	if err != nil {
		return nil, err
	}
	encoded := jsondoc.Encode(value)
	var problem string
	switch {
	case value == nil:
		f.wait(fmt.Sprintf("waiting for %s to have a value at %s", from.ShortName(), path), from.Ready())
		return nil, nil
	case shown != from.GetResource() && strings.Contains(encoded, mask.Placeholder):
		problem = "holds a credential; keep it in a Secret, and refer to that"
	case mask.InURL(encoded):
		problem = "is shown without its credential; refer to a Secret that has it"
	case reference.MayOccurIn(encoded):
		problem = "holds a reference itself; refer to its status instead"
	default:
		return value, nil
	}
	f.problem = cmp.Or(f.problem, fmt.Sprintf("%s of %s %s", path, from.ShortName(), problem))
	return nil, nil
}

// check validates the resolved values against the schema, which an apply could not do. The paths in f are relative
// to root.
func (f *filled) check(kind *catalog.Kind, spec any, root string, optional []string) error {
	if f.partial || f.problem != "" {
		return nil
	}
	s, err := kind.Schema()
	if err != nil {
		return err
	}
	// Values from Secrets are not validated, because an error message could quote them.
	var secretPaths []string
	for path := range f.versions {
		secretPaths = append(secretPaths, fieldpath.Join(root, path))
	}
	if problems := s.Check(spec, append(secretPaths, optional...)); len(problems) > 0 {
		f.problem = fieldpath.Join("spec", problems[0].Path) + ", with references filled in: " + problems[0].Problem
	}
	return nil
}

// ReferencedDigest returns a digest of the values that a managed resource's references resolve to now, apart from
// Secrets. A pass stores the same digest in the ledger when it converges.
func (in *Gatherer) ReferencedDigest(r *store.Record) ([]byte, error) {
	envelope, err := catalog.ParseEnvelope(r.Declared())
	if err != nil {
		return nil, err
	}
	f, _, err := in.fill(r, envelope.ForProvider)
	return f.referenced, err
}
