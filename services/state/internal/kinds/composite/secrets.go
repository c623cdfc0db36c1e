package composite

import (
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// A template can build the name of a Secret from anything in its parent's manifest. So once a principal who may not
// read Secrets has edited that manifest, the parent is restricted: its descendants may use only the Secrets that were
// in use before, that a definition names literally, or that belong to the same composite.

func mayReadSecrets(w *write.Writer, r *store.Record) bool {
	return w.Principal.May(identity.Read, references.SecretKey(r, ""))
}

// allowedSecrets returns the Secrets that were in use when r became restricted. It reports false if r is not.
func allowedSecrets(r *store.Record) (names []string, restricted bool) {
	list, restricted := r.Meta().GetAnnotations()[admission.AllowedSecrets]
	return strings.Split(list, ","), restricted
}

// updateRestriction restricts next if the edit's author may not read Secrets, and reports whether it has lifted a
// restriction instead. That takes an apply of the whole manifest, since a patch does not vouch for the other fields.
func updateRestriction(w *write.Writer, edit write.Edit, next *store.Record) (lifted bool) {
	_, restricted := allowedSecrets(next)
	switch {
	case edit.Rendered:
	case mayReadSecrets(w, next):
		if restricted && appliesWholeManifest(edit, next) {
			delete(next.Meta().GetAnnotations(), admission.AllowedSecrets)
			return true
		}
	case !restricted && (edit.SpecChanged() || metadataChanged(edit.Live, next)):
		restrict(next, secretsInUse(w, edit.Live))
	}
	return false
}

// restrictMoved restricts a resource whose new name or namespace was chosen by a principal who may not read Secrets.
func restrictMoved(w *write.Writer, old, next *store.Record) {
	if !write.Moved(old, next) || ownership.Composed(w, next) || mayReadSecrets(w, next) {
		return
	}
	if _, restricted := allowedSecrets(next); old.Namespace() != next.Namespace() {
		restrict(next, nil)
	} else if !restricted {
		restrict(next, secretsInUse(w, old))
	}
}

func restrict(next *store.Record, allowed []string) {
	meta := next.Meta()
	if meta.GetAnnotations() == nil {
		meta.Annotations = map[string]string{}
	}
	meta.Annotations[admission.AllowedSecrets] = strings.Join(allowed, ",")
}

// appliesWholeManifest reports whether an edit is an apply whose result keeps nothing that a patch has added.
func appliesWholeManifest(edit write.Edit, next *store.Record) bool {
	applied := edit.Applied
	s, err := edit.Wanted.Kind.Schema()
	given, parseErr := jsondoc.ParseObject(applied.GetSpec())
	if edit.Cause.GetAction() != "apply" || err != nil || parseErr != nil {
		return false
	}
	s.Shape.FillDefaults(given)
	labels := slices.Concat(applied.GetLabels(), []string{manifest.SetLabel})
	annotations := slices.Concat(applied.GetAnnotations(), []string{manifest.Paused, admission.AllowedSecrets})
	return jsondoc.Encode(given) == edit.Wanted.Spec && len(merge.Map(next.Meta().GetLabels(), labels, nil)) == 0 &&
		len(merge.Map(next.Meta().GetAnnotations(), annotations, nil)) == 0
}

// metadataChanged reports whether the labels or annotations differ, apart from a pause.
func metadataChanged(live, next *store.Record) bool {
	annotations := func(r *store.Record) map[string]string {
		return merge.Map(r.Meta().GetAnnotations(), []string{manifest.Paused}, nil)
	}
	return !maps.Equal(live.Meta().GetLabels(), next.Meta().GetLabels()) ||
		!maps.Equal(annotations(live), annotations(next))
}

// secretsInUse returns the names of the Secrets that r, which may be nil, and its descendants name.
func secretsInUse(w *write.Writer, r *store.Record) (names []string) {
	if r == nil {
		return nil
	}
	for _, member := range append(ownership.Descendants(w, r), r) {
		names = append(names, access.NamedSecrets(w, member)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// literalSecrets returns the Secrets that the definition of r's kind names. A name with an expression in it matches no
// Secret.
func literalSecrets(w *write.Writer, r *store.Record) []string {
	kind := w.KindOf(r)
	config, _ := jsondoc.Parse(kind.Record.GetConfig()) // A kind without a config names none.
	names := append(access.ContainerSecrets(config), spelling.SecretRefNames(config)...)
	reference.Replace(config, func(_ string, ref reference.Reference) (any, bool) {
		spelling, name, _ := strings.Cut(ref.From, "/")
		if named, err := w.Kinds().Resolve(spelling, kind.Group(), ""); err == nil && named.Name == catalog.Secret {
			names = append(names, name)
		}
		return nil, false
	})
	return names
}

// checkSecrets refuses the children of a restricted parent that use a Secret which is not allowed. It returns the
// children, of which it postpones those that use a Secret that a sibling has yet to write. Until that Secret exists,
// someone else could create one of the same name.
func checkSecrets(w *write.Writer, parent *store.Record, children []child, outcome *Outcome) ([]child, error) {
	lineage := ownership.Lineage(w, parent)
	restricted := slices.DeleteFunc(slices.Clone(lineage), func(r *store.Record) bool {
		_, restricted := allowedSecrets(r)
		return !restricted
	})
	if len(restricted) == 0 {
		return children, nil
	}
	var literal []string
	for _, r := range lineage {
		literal = append(literal, literalSecrets(w, r)...)
	}
	top := lineage[len(lineage)-1]
	checked := slices.Clone(children)
	for i, c := range children {
		if c.manifest == nil {
			continue
		}
		for _, ref := range c.manifest.References {
			k := ref.GetKey()
			kind, _, name := key.Split(k)
			if kind != catalog.Secret || slices.Contains(literal, name) {
				continue
			}
			forbidding := slices.IndexFunc(restricted, func(r *store.Record) bool {
				allowed, _ := allowedSecrets(r)
				return !slices.Contains(allowed, name)
			})
			switch secret := w.Get(k); {
			case forbidding < 0:
			case secret != nil && slices.Contains(ownership.OwnerUIDs(w, secret), top.UID()):
			case secret != nil && slices.Contains(ownership.OwnerUIDs(w, w.ByUID(secret.GetGeneratedFor())), top.UID()):
			case secret == nil && slices.ContainsFunc(children, func(c child) bool { return c.creates(k) }):
			case secret == nil && c.generates(name):
				checked[i].toGenerate = append(checked[i].toGenerate, k)
			case secret == nil && slices.ContainsFunc(children, func(c child) bool { return c.mayWriteSecret(name) }):
				checked[i] = child{key: c.key, waitingFor: key.Short(k)}
				outcome.Blocker = "waiting for another child to write " + key.Short(k) + ", which " + key.Short(c.key) + " uses"
				outcome.Retry = true
			default:
				return nil, fault.New(fault.PermissionDenied,
					"%s may not use %s, because %s was edited with a token that may not read Secrets; "+
						"undo that edit, or apply the whole manifest with a token that may",
					key.Short(c.key), key.Short(k), restricted[forbidding].ShortName())
			}
		}
	}
	return checked, nil
}

// checkGenerated refuses a child that was allowed a Secret which it asks to have generated, if that has not happened.
// Someone else could later create a Secret of that name.
func checkGenerated(w *write.Writer, children []child) error {
	for _, c := range children {
		for _, k := range c.toGenerate {
			if w.Get(k) == nil && slices.Contains(w.Get(c.key).ReferenceKeys(), k) {
				return fault.New(fault.PermissionDenied, "%s may not use %s, because nothing is generated for an existing "+
					"external resource; apply the whole manifest with a token that may read Secrets", key.Short(c.key), key.Short(k))
			}
		}
	}
	return nil
}

// generates reports whether c asks to have a value generated in the Secret with a name.
func (c child) generates(name string) bool {
	return c.manifest != nil && slices.ContainsFunc(c.manifest.Translation.Generated, func(r reference.Reference) bool {
		return strings.HasSuffix(r.From, "/"+name)
	})
}

// creates reports whether c is the manifest of the resource with the key k.
func (c child) creates(k string) bool { return c.key == k && c.manifest != nil }

// mayWriteSecret reports whether c or one of its descendants could later write the Secret with a name.
func (c child) mayWriteSecret(name string) bool {
	return c.manifest == nil || c.manifest.Kind.Composite() || c.manifest.ConnectionSecret == name || c.generates(name)
}

// withoutGuesses returns the manifest of a child for a plan. If the child is a Secret that the caller may not reveal,
// only the values that its parent has rendered before are compared, since those come from what the caller can read.
func withoutGuesses(w *write.Writer, parent, live *store.Record, m *admission.Manifest) (*admission.Manifest, error) {
	if access.MayReveal(w.Principal, m.Key) {
		return m, nil
	}
	var rendered []string
	if live.GetParent() == parent.UID() {
		rendered = live.GetApplied().GetSecretKeys()
	}
	return access.WithStoredValues(w.Keys, live, m, rendered...)
}
