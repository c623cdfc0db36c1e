package admission

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
)

// maxReferences limits how many resources one pass has to read.
const maxReferences = 1000

func (c *Checker) spec(r *apiv1.Resource, form Form) {
	doc, err := jsondoc.ParseObject(r.GetSpec())
	if err != nil {
		c.RefuseInSpec(jsondoc.AsError(err))
		return
	}
	// The walker sees only the values inside a spec, and a template can pass the whole spec to a child.
	if reference.Is(doc) {
		c.Refuse("spec", cannotBeReference)
		return
	}
	s, err := c.Kind.Schema()
	if err != nil {
		c.Refuse("kind", "its schema is broken: "+err.Error())
		return
	}
	if c.Kind.Managed() && doc["forProvider"] == nil {
		doc["forProvider"] = map[string]any{}
	}
	if c.Kind.ReadOnly() {
		c.refuseWriteFields(doc)
	}
	if !c.translate(r, form, doc, s.Shape) {
		return
	}
	w := walker{Checker: c}
	w.members("", doc, s.Shape)
	if c.Kind.Defaulted() {
		c.Given = jsondoc.Encode(doc)
		s.Shape.FillDefaults(doc)
	}
	for _, problem := range s.Check(doc, append(w.unchecked, c.optionalFields(doc)...)) {
		c.RefuseInSpec(problem)
	}
	if len(c.violations) == 0 {
		for _, problem := range s.CheckRules(doc) {
			c.RefuseInSpec(problem)
		}
	}
	if c.Kind.Managed() && len(c.violations) == 0 {
		c.envelope(doc)
	}
	if c.Kind.IsConfig() && len(c.violations) == 0 {
		c.rateLimit(doc[manifest.RateLimitField])
		c.sharing(doc[manifest.SharedWithField])
	}
	if len(c.References) > maxReferences {
		c.violations = append(c.violations, fault.Violation{
			Reason: fault.LimitExceeded, Field: "spec",
			Problem: fmt.Sprintf("refers to more resources than the limit of %d", maxReferences),
		})
	}
	c.Translation.AddNotes(doc)
	c.Spec = jsondoc.Encode(doc)
	c.Given = cmp.Or(c.Given, c.Spec)
}

// translate turns a spec into its stored form, and reports whether it could.
func (c *Checker) translate(r *apiv1.Resource, form Form, spec map[string]any, shape *schema.Shape) bool {
	if form == Stored {
		c.Translation = spelling.Reread(c.Kind, shape, spec)
	} else {
		c.Translation = spelling.Read(c.Kind, shape, spec, spelling.Written{
			APIVersion: r.GetApiVersion(), Kind: r.GetKind(), Name: c.Name, Annotations: c.Annotations,
			Exported: r.GetMetadata().GetUid() != "",
		})
	}
	for _, p := range c.Translation.Problems {
		c.Refuse(p.Path, p.Problem)
	}
	if naming := c.Translation.Naming(); naming.IdentifierField != "" {
		c.Refuse("spec.forProvider."+naming.IdentifierField, ExternalNameProblem(c.Kind, naming.Identifier))
	}
	return len(c.Translation.Problems) == 0
}

// RefuseInSpec records a problem whose path starts inside the spec.
func (c *Checker) RefuseInSpec(e *jsondoc.Error) {
	c.Refuse(fieldpath.Join(c.Kind.SpecPath(), e.Path), e.Problem)
}

// envelope checks the fields that all managed kinds share, beyond what their schema can express.
func (c *Checker) envelope(doc map[string]any) {
	secret, config := c.nameRef(doc, "writeConnectionSecretToRef"), c.nameRef(doc, "providerConfigRef")
	c.ConnectionSecret = secret.From(c.Namespace)
	configRef := &storev1.Reference{
		Key: key.New(c.Kind.Config(), cmp.Or(config.Namespace, c.Namespace), cmp.Or(config.Name, catalog.DefaultConfig)),
	}
	if c.Translation.PrefersClusterConfig {
		configRef.PreferredKey = key.New(c.Kind.Config(), catalog.ClusterNamespace, catalog.DefaultConfig)
	}
	c.References = append(c.References, configRef)

	c.policies(doc)
	c.sharing(doc[manifest.SharedWithField])
	c.ignoreFields(doc)
	dependencies, _ := doc["dependsOn"].([]any)
	for i, dependency := range dependencies {
		from, _ := dependency.(string)
		if _, err := c.DependOn(from); err != nil {
			c.Refuse(fieldpath.Index("spec.dependsOn", i), err.Error())
		}
	}
}

// nameRef reads a field of the envelope that names a resource, and has passed its schema.
func (c *Checker) nameRef(doc map[string]any, field string) (ref catalog.NameRef) {
	object, given := doc[field].(map[string]any)
	ref.Name, _ = object["name"].(string)
	if given && names.Problem(ref.Name) != "" {
		c.Refuse("spec."+field+".name", fmt.Sprintf("%q is not the name of a resource", ref.Name))
	}
	if ref.Namespace, given = object["namespace"].(string); given {
		c.Refuse("spec."+field+".namespace", names.NamespaceProblem(ref.Namespace))
	}
	return ref
}

// DependOn records a dependency on a resource that is spelled like "role/app", and returns its kind.
func (c *Checker) DependOn(from string) (*catalog.Kind, error) {
	return c.referTo(reference.Reference{From: from}, c.Kind.Group())
}

// referTo records a reference. A kind that is given without a group is looked for in the preferred group first.
func (c *Checker) referTo(r reference.Reference, preferred string) (*catalog.Kind, error) {
	kindSpelling, name, _ := strings.Cut(r.From, "/")
	selector := c.Translation.Selectors[r.From]
	if selector != nil {
		name = ""
	} else if kindSpelling == "" || names.Problem(name) != "" {
		return nil, fmt.Errorf("%q must name a resource of this namespace as KIND/NAME", r.From)
	}
	namespace, written := cmp.Or(r.Namespace, c.Namespace), r.Spelling()
	if problem := names.NamespaceProblem(namespace); r.Namespace != "" && problem != "" {
		return nil, errors.New("a reference's namespace " + problem)
	}
	kind, err := c.Kinds.Resolve(kindSpelling, preferred, "")
	if err != nil {
		return nil, err
	}
	if !kind.Namespaced() || kind.Name == catalog.ConfigMap && r.Path != "" {
		kind = cmp.Or(c.registeredNamesake(kindSpelling, kind), kind)
	}
	if !kind.Namespaced() {
		return nil, fmt.Errorf("%q is not in a namespace, so it cannot be referred to", r.From)
	}
	namespace = c.Kinds.NamespaceFor(kindSpelling, namespace)
	// The access rules decide who may use a SecretRef that names another namespace.
	if namespace != c.Namespace && !kind.Managed() && !slices.Contains(c.Translation.Secrets, r) {
		return nil, fmt.Errorf("a %s cannot be read from another namespace; only a managed resource can be shared",
			kind.Title())
	}
	k := key.New(kind.Name, namespace, name)
	switch i := slices.IndexFunc(c.References, func(r *storev1.Reference) bool { return r.GetSpelling() == written }); {
	case i >= 0 && c.References[i].GetKey() != k:
		return nil, fmt.Errorf("%q stands for two kinds in this spec; write the core kind as %s.core/%s",
			r.From, strings.ToLower(kind.Title()), name)
	case i < 0 && len(c.References) <= maxReferences:
		c.References = append(c.References, &storev1.Reference{Key: k, Spelling: written, Selector: selector})
	}
	return kind, nil
}

// registeredNamesake returns the one registered kind that has the same name as a built-in kind which a reference cannot
// mean, such as a plugin's Namespace. It returns nil unless there is exactly one.
func (c *Checker) registeredNamesake(typed string, builtin *catalog.Kind) *catalog.Kind {
	others := slices.DeleteFunc(c.Kinds.Candidates(typed), func(k *catalog.Kind) bool {
		return k.Builtin.Kind != nil || k.Title() != builtin.Title() || k.ReadOnly()
	})
	if len(others) != 1 {
		return nil
	}
	return others[0]
}

// walker traverses a spec together with its schema. It drops null fields, records references, and makes sure that
// Secrets are used in sensitive fields and nowhere else.
type walker struct {
	*Checker
	// unchecked has the paths whose values are not validated against the schema.
	unchecked []string
}

func (w *walker) members(path string, object map[string]any, shape *schema.Shape) {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		// A YAML key without a value, such as "connectionLimit:", declares nothing. In free-form data, null is an
		// ordinary value.
		if object[name] == nil && shape.Declares(name) {
			delete(object, name)
			continue
		}
		w.value(fieldpath.Key(path, name), object[name], shape.Member(name))
	}
}

func (w *walker) value(path string, v any, shape *schema.Shape) {
	object, isObject := v.(map[string]any)
	switch list, _ := v.([]any); {
	case slices.Contains(w.Kind.Builtin.OpaquePaths, path):
	case shape == nil && !hasReference(v):
		// Free-form data without references needs no checks, and may make up most of a large spec.
	case isObject && reference.Is(object):
		w.unchecked = append(w.unchecked, path)
		w.Refuse(fieldpath.Join(w.Kind.SpecPath(), path), w.referenceProblem(path, object, shape))
	case shape.Sensitive():
		w.unchecked = append(w.unchecked, path)
		w.Refuse(fieldpath.Join(w.Kind.SpecPath(), path), mustComeFromSecret)
	case isObject:
		w.members(path, object, shape)
	default:
		for i, element := range list {
			w.value(fieldpath.Index(path, i), element, shape.Element())
		}
	}
}

func hasReference(v any) bool {
	object, _ := v.(map[string]any)
	for _, member := range object {
		if hasReference(member) {
			return true
		}
	}
	list, _ := v.([]any)
	return object != nil && reference.Is(object) || slices.ContainsFunc(list, hasReference)
}

const (
	mustComeFromSecret = "is sensitive, so it must come from a Secret: {$from: secret/NAME, key: KEY}"
	cannotBeReference  = "cannot be a reference; only the values in forProvider and in a ProviderConfig can"
)

func (w *walker) referenceProblem(path string, object map[string]any, shape *schema.Shape) string {
	// A composite resource passes a sensitive reference on to a child, and never sees its value.
	passedToChild := w.Kind.Composite() && shape.Sensitive()
	takesSecret := w.Kind.Builtin.TakesSecrets && shape.Sensitive()
	inForProvider := w.Kind.Managed() && path != "forProvider" && fieldpath.Within(path, "forProvider")
	if !w.Kind.IsConfig() && !passedToChild && !takesSecret && !inForProvider {
		return cannotBeReference
	}
	if fieldpath.WithinAny(path, manifest.OwnConfigFields()) {
		return "cannot be a reference"
	}
	within, err := reference.Within(object)
	if err != nil {
		return err.Error()
	}
	fromSecret := false
	for _, r := range within {
		// Only core kinds have keys, although a provider may have a Secret or a ConfigMap of its own.
		preferred := ""
		if r.Path != "" {
			preferred = w.Kind.Group()
		}
		kind, err := w.referTo(r, preferred)
		if err != nil {
			return err.Error()
		}
		if problem := w.sourceProblem(kind, r, shape, r.Whole() && !reference.IsBuilt(object)); problem != "" {
			return problem
		}
		fromSecret = fromSecret || kind.Name == catalog.Secret
	}
	switch values, _ := shape.Values(); {
	case (shape.Sensitive() || values.Sensitive()) && !fromSecret:
		return mustComeFromSecret
	case reference.IsBuilt(object) && !shape.AllowsString():
		return "is not a string, and $join and $json give strings"
	default:
		return ""
	}
}

// sourceProblem says why a reference to a kind cannot give the value with a shape, or returns "". AsMap says that the
// value is all the keys of that resource.
func (w *walker) sourceProblem(kind *catalog.Kind, r reference.Reference, shape *schema.Shape, asMap bool) string {
	secret := kind.Name == catalog.Secret
	values, isMap := shape.Values()
	switch hasKeys := secret || kind.Name == catalog.ConfigMap; {
	case hasKeys && r.Path != "":
		return "a reference to a " + kind.Title() + " takes a key, not a path"
	case !hasKeys && r.Key != "":
		return "only a reference to a Secret or a ConfigMap takes a key; give a path such as status.atProvider.name"
	case !hasKeys && r.Path == "":
		return "a reference to a " + kind.Title() + " needs a path, such as status.atProvider.name"
	case asMap && (!isMap && (secret || !shape.AllowsObject()) || !values.AllowsString()):
		return "is not a map of strings, so it cannot take all keys of " + r.From + "; give a key"
	case secret && !w.acceptsSecret(shape) && (!asMap || !w.acceptsSecret(values) || shape.Identity()):
		return "is not a sensitive field, so it cannot take a Secret's value, which would show in status and events"
	default:
		return ""
	}
}

// acceptsSecret reports whether the value with a shape may come from a Secret. An identity field never may, because the
// ledger and messages show it.
func (w *walker) acceptsSecret(shape *schema.Shape) bool {
	return shape.AcceptsSecret() || w.Kind.Traits().GetHidesSecretPaths() && shape.AllowsString() && !shape.Identity()
}
