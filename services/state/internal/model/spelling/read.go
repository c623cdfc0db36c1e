package spelling

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

const (
	forProvider  = "forProvider"
	initProvider = "initProvider"
	ignoreFields = "ignoreFields"
)

// Translation is what was learned from a spec while it was turned into its stored form.
type Translation struct {
	// Selectors has the selector of each reference that has one, by its From.
	Selectors map[string]*storev1.Selector
	// Secrets has the references that were made of fields such as passwordSecretRef.
	Secrets []reference.Reference
	// Generated has those of them whose values are to be generated if they do not exist.
	Generated []reference.Reference
	// NamesExisting says that the manifest has an external name that is not stored as such. Like any external name, it
	// asks to adopt the external resource, if that exists.
	NamesExisting bool
	// PrefersClusterConfig says that the manifest names no ProviderConfig, and takes the cluster-scoped one if it can.
	PrefersClusterConfig bool
	// Problems have paths that start at the manifest.
	Problems []*jsondoc.Error

	notes notes
	kind  *catalog.Kind
}

// Written is the part of a manifest, besides its spec, that a translation reads.
type Written struct {
	APIVersion, Kind, Name string
	// Annotations has the stored form of each key. Read changes the external name in it.
	Annotations map[string]string
	// Exported says that the manifest was read from a server, as it is for a patch.
	Exported bool
}

// Read turns the spec of a manifest into its stored form, apart from the notes. It leaves alone what it does not know,
// for the kind's schema to refuse.
func Read(kind *catalog.Kind, shape *schema.Shape, spec map[string]any, w Written) Translation {
	t := Translation{kind: kind}
	if spec[Member] != nil {
		t.refuse(fieldpath.Key("", Member), "is set by Setpoint alone")
	}
	if kind.Record.GetSpellings() == nil {
		return t
	}
	own := w.APIVersion == kind.APIVersion() && w.Kind == kind.Title()
	if !own {
		t.notes.APIVersion, t.notes.Kind = w.APIVersion, w.Kind
	}
	if t.name() != nil && kind.Managed() {
		t.readExternalName(spec, w, own)
	}
	t.readFields(shape, spec)
	return t
}

// Reread is Read for a spec that was made of stored ones.
func Reread(kind *catalog.Kind, shape *schema.Shape, spec map[string]any) Translation {
	n := takeNotes(spec)
	n.restoreFields(spec)
	t := Translation{kind: kind, notes: notes{Naming: n.Naming}}
	if kind.Record.GetSpellings() != nil {
		t.readFields(shape, spec)
	}
	return t
}

// Naming returns how the manifest names its kind and its external resource.
func (t *Translation) Naming() Naming { return t.notes.Naming }

// AddNotes completes the stored form of the spec. Its schema does not allow the notes, so it must be validated first.
func (t *Translation) AddNotes(spec map[string]any) { t.notes.addTo(spec) }

// name returns the entry for the name under which the manifest was written, or nil.
func (t *Translation) name() *providerv1.OtherName {
	if t.notes.Kind == "" {
		return t.kind.OtherName(t.kind.APIVersion(), t.kind.Title())
	}
	return t.kind.OtherName(t.notes.APIVersion, t.notes.Kind)
}

// refuse records a problem at a path within the spec.
func (t *Translation) refuse(path, problem string) {
	t.Problems = append(t.Problems, &jsondoc.Error{Path: fieldpath.Join("spec", path), Problem: problem})
}

func (t *Translation) readFields(shape *schema.Shape, spec map[string]any) {
	t.notes.Taken, t.notes.Made, t.notes.Moved = map[string]any{}, map[string]string{}, map[string]string{}
	t.notes.Overridden = map[string]string{}
	t.Selectors = map[string]*storev1.Selector{}
	if t.kind.IsConfig() {
		t.walk(place{shape: shape}, spec)
		if t.name().GetClusterScoped() && spec[manifest.SharedWithField] == nil {
			spec[manifest.SharedWithField] = map[string]any{"namespaces": []any{"*"}}
			t.notes.Made[manifest.SharedWithField] = ""
		}
		return
	}
	for _, root := range []string{forProvider, initProvider} {
		if fields, _ := spec[root].(map[string]any); fields != nil {
			at := place{path: root, shape: shape.Member(forProvider)}
			t.walk(at, fields)
			t.readGenerators(at, fields)
			t.readRenamed(at, fields)
		}
	}
	t.readInitProvider(spec, shape.Member(forProvider))
	t.readConfigRef(spec)
}

func (t *Translation) readRenamed(at place, fields map[string]any) {
	renamed := t.kind.Record.GetSpellings().GetRenamed()
	for _, former := range slices.Sorted(maps.Keys(renamed)) {
		v, current := fields[former], renamed[former]
		switch {
		case v == nil || at.shape.Declares(former):
			continue
		case fields[current] != nil:
			t.refuse(at.of(former), "is a former name of "+current+", which is given too; keep one")
		case at.path == initProvider:
			t.refuse(at.of(former), "is called "+current+" here")
		default:
			fields[current] = v
			t.notes.Moved[at.of(current)] = at.of(former)
		}
		delete(fields, former)
	}
}

// readConfigRef reads providerConfigRef.kind.
func (t *Translation) readConfigRef(spec map[string]any) {
	const kindPath, namespacePath = "providerConfigRef.kind", "providerConfigRef.namespace"
	t.PrefersClusterConfig = spec["providerConfigRef"] == nil && t.name().GetPrefersClusterConfig()
	ref, _ := spec["providerConfigRef"].(map[string]any)
	switch kind := take(spec, kindPath); {
	case kind == nil:
	case kind == "ProviderConfig":
		t.notes.Taken[kindPath] = kind
	case kind != "ClusterProviderConfig":
		t.refuse(kindPath, "must be ProviderConfig or ClusterProviderConfig")
	case ref["namespace"] != nil:
		t.refuse(namespacePath, "does not apply to a ClusterProviderConfig")
	default:
		ref["namespace"] = catalog.ClusterNamespace
		t.notes.Taken[kindPath] = kind
		t.notes.Made[namespacePath] = kindPath
	}
}
