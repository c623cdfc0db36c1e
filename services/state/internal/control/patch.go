package control

import (
	"context"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const maxPatchSteps = 1000

// Patch edits one resource's manifest. Unlike Apply it works on a resource that is being deleted, so that whatever
// blocks the delete can be fixed.
func (s *Service) Patch(ctx context.Context, c Caller, request *apiv1.PatchRequest) (*apiv1.PatchResponse, error) {
	requested, err := s.findAuthorized(ctx, c, identity.Write(request.GetValidateOnly()), request.GetRef())
	if err != nil {
		return refuse[*apiv1.PatchResponse](ctx, s, c, request, err)
	}
	p, err := parsePatch(request)
	if err != nil {
		return nil, err
	}
	op := store.Op{Needs: store.Needs{Keys: []string{requested.key}}, DryRun: request.GetValidateOnly()}
	change := func(tx *store.Tx) ([]*apiv1.Result, error) {
		live := tx.Get(requested.key)
		if !requested.isVisible(live) {
			return nil, requested.notFound()
		}
		e := s.newEditor(c, tx, 1, c.editCause(tx, consent.Edit, "patch", request.GetDeleteData()))
		if err := patchResource(e, live, p); err != nil {
			return nil, err
		}
		return e.Finish()
	}
	response, err := mutate(ctx, s, c, request, op, func(tx *store.Tx) (*apiv1.PatchResponse, error) {
		results, err := change(tx)
		if err != nil {
			return nil, err
		}
		if p.hidesValues(c, requested.key) {
			noteUncomparedResults(results, requested.key)
		}
		return &apiv1.PatchResponse{Result: results[0]}, nil
	})
	if err == nil && op.DryRun {
		s.warnOfLosses(ctx, c, op.Needs, change, []*apiv1.Result{response.GetResult()})
	}
	return response, err
}

// patch is either a JSON merge patch or the steps of a JSON patch.
type patch struct {
	merge map[string]any
	steps jsonpatch.Patch
	// text is the patch as it was sent.
	text string
}

func parsePatch(request *apiv1.PatchRequest) (patch, error) {
	if len(request.GetPatch()) > limits.ResourceBytes {
		return patch{}, fault.New(fault.LimitExceeded, "the patch has %d bytes, past the limit of 1 MiB for a resource",
			len(request.GetPatch()))
	}
	doc, err := jsondoc.ParseDepth(request.GetPatch(), manifest.Depth)
	if err != nil {
		return patch{}, fault.New(fault.Invalid, "the patch: %v", err)
	}
	switch request.GetType() {
	case apiv1.PatchType_PATCH_TYPE_UNSPECIFIED, apiv1.PatchType_PATCH_TYPE_MERGE:
		object, ok := doc.(map[string]any)
		if !ok {
			return patch{}, fault.New(fault.Invalid, "a merge patch must be an object, not %s", jsondoc.TypeName(doc))
		}
		normalizeAnnotations(object)
		return patch{merge: object, text: request.GetPatch()}, nil
	case apiv1.PatchType_PATCH_TYPE_JSON:
		steps, err := jsonpatch.DecodePatch([]byte(request.GetPatch()))
		if err != nil {
			return patch{}, fault.New(fault.Invalid,
				`a JSON patch must be a list of steps like {"op": "replace", "path": "/a/b", "value": 1}`)
		}
		if len(steps) > maxPatchSteps {
			return patch{}, fault.New(fault.LimitExceeded,
				"the patch has %d steps, past the limit of %d", len(steps), maxPatchSteps)
		}
		return patch{steps: steps, text: request.GetPatch()}, nil
	default:
		return patch{}, fault.New(fault.Invalid, "unknown patch type %v", request.GetType())
	}
}

// normalizeAnnotations rewrites the annotation keys of a merge patch to the spelling under which they are stored.
func normalizeAnnotations(patch map[string]any) {
	meta, _ := patch["metadata"].(map[string]any)
	annotations, _ := meta["annotations"].(map[string]any)
	for _, spelling := range slices.Collect(maps.Keys(annotations)) {
		name := manifest.AnnotationKey(spelling)
		if _, both := annotations[name]; !both {
			annotations[name] = annotations[spelling]
			delete(annotations, spelling)
		}
	}
}

func (p patch) applyTo(doc map[string]any) (any, error) {
	var patched []byte
	var err error
	if p.merge != nil {
		patched, err = jsonpatch.MergePatch([]byte(jsondoc.Encode(doc)), []byte(jsondoc.Encode(p.merge)))
	} else {
		options := jsonpatch.NewApplyOptions()
		options.AccumulatedCopySizeLimit = limits.ResourceBytes
		patched, err = p.steps.ApplyWithOptions([]byte(jsondoc.Encode(doc)), options)
	}
	if err != nil {
		return nil, err
	}
	return jsondoc.ParseDepth(string(patched), manifest.Depth)
}

// unwrapBlocks rewrites each list of one block in doc as that block, where a merge patch has an object for it.
// The patch would otherwise replace the list, and so drop the block's other members.
func unwrapBlocks(shape *schema.Shape, doc, patch any) {
	object, _ := doc.(map[string]any)
	members, _ := patch.(map[string]any)
	for name, member := range members {
		inner, isObject := member.(map[string]any)
		if !isObject || reference.Is(inner) {
			continue
		}
		if list, _ := object[name].([]any); len(list) == 1 && shape.Member(name).Block() {
			object[name] = list[0]
		}
		unwrapBlocks(shape.Member(name), object[name], inner)
	}
}

// patchResult is a patched manifest, or the reasons for refusing the patch.
type patchResult struct {
	resource   *apiv1.Resource
	violations []fault.Violation
	// renamed says that the patch sets or changes the external name.
	renamed bool
}

func (p patch) applyToRecord(kinds *catalog.Catalog, live *store.Record) (result patchResult, err error) {
	before, err := manifest.Encode(redact.Shown(kinds, live.GetResource()))
	if err != nil {
		return result, err
	}
	if s, err := kinds.Get(live.KindName()).Schema(); err == nil {
		unwrapBlocks(s.Shape, before["spec"], p.merge["spec"])
	}
	after, err := p.applyTo(before)
	if err != nil {
		return result, fault.New(fault.Invalid, "%s: the patch does not apply: %v", live.ShortName(), err)
	}
	r, faults := manifest.Decode(after)
	result.resource = r
	was, _ := jsondoc.Lookup(before, admission.AnnotationPath(manifest.ExternalName))
	result.renamed = was != r.GetMetadata().GetAnnotations()[manifest.ExternalName]
	for _, f := range faults {
		result.violations = append(result.violations, fault.Field(f.Path, f.Problem))
	}
	if len(result.violations) == 0 {
		result.violations = write.CheckVersion(live, r.GetMetadata().GetResourceVersion())
	}
	if len(result.violations) == 0 {
		result.violations = serverFields(live, before, after, r)
	}
	return result, nil
}

func patchResource(e *write.Editor, live *store.Record, p patch) error {
	k := live.Key()
	isSecret := live.KindName() == catalog.Secret
	// A step could copy or test a value, and so reveal it.
	if isSecret && p.merge == nil {
		return fault.New(fault.Invalid, "%s: a Secret takes merge patches only", key.Short(k))
	}
	kind := e.KindOf(live)
	result, err := write.Precomputed(e.Writer, "patch", kind, live, p.text, func() (patchResult, error) {
		return p.applyToRecord(e.Kinds(), live)
	})
	if err != nil || e.Refuse(0, k, result.violations...) {
		return err
	}
	r := proto.CloneOf(result.resource)
	if isSecret {
		if err := keepOtherValues(e.Keys, live, p, r); err != nil {
			return err
		}
	}
	m, violations, err := e.CheckPatched(kind, r)
	if err != nil || e.Refuse(0, k, violations...) {
		return err
	}
	if !access.MayReveal(e.Principal, k) {
		if m, err = access.WithStoredValues(e.Keys, live, m); err != nil {
			return err
		}
	}
	mentioned, _ := jsondoc.Lookup(p.merge, "spec.forProvider")
	patched, _ := mentioned.(map[string]any)
	if m, err = e.WithoutLateValues(live, m, patched); err != nil {
		return err
	}
	_, pauses := jsondoc.Lookup(p.merge, admission.AnnotationPath(manifest.Paused))
	pauses = pauses || live.GetPausedByCommand() || live.Meta().GetAnnotations()[manifest.Paused] != "true"
	ed := write.Edit{Live: live, Wanted: m, Applied: write.LastApplied(live), PausedByCommand: pauses}
	ed.Adopt = m.Translation.NamesExisting && result.renamed
	if !e.SetOwner(0, &ed, m, r.GetMetadata().GetOwnerReferences()) {
		return nil
	}
	return e.Save(0, ed)
}

// keepOtherValues adds to a patched Secret the stored values that the patch does not mention.
func keepOtherValues(k *seal.Ring, live *store.Record, p patch, r *apiv1.Resource) error {
	values, err := secrets.Values(k, live)
	if err != nil {
		return err
	}
	// As in Kubernetes, setting data to null removes every value, and stringData only sets some.
	if v, given := p.merge["data"]; given && v == nil {
		clear(values)
	}
	for _, field := range []string{"data", "stringData"} {
		mentioned, _ := p.merge[field].(map[string]any)
		for name := range mentioned {
			delete(values, name)
		}
	}
	if r.Data == nil {
		r.Data = map[string][]byte{}
	}
	maps.Copy(r.Data, values)
	return nil
}

// serverFields returns a violation for each field that the patch changes and that only the server may set.
func serverFields(live *store.Record, before, after any, r *apiv1.Resource) []fault.Violation {
	var violations []fault.Violation
	unchanged := func(path, problem string) {
		was, _ := jsondoc.Lookup(before, path)
		is, _ := jsondoc.Lookup(after, path)
		if jsondoc.Encode(was) != jsondoc.Encode(is) {
			violations = append(violations, fault.Field(path, problem))
		}
	}
	for _, path := range []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"} {
		unchanged(path, "cannot change")
	}
	for _, path := range []string{
		"metadata.uid", "metadata.generation", "metadata.creationTimestamp", "metadata.deletionTimestamp", "status",
	} {
		unchanged(path, "is set by Setpoint alone")
	}
	for _, view := range []string{manifest.CreatePending, manifest.CreateSucceeded, manifest.CreateFailed} {
		unchanged(admission.AnnotationPath(view), "is read-only; setpoint resolve frees a parked resource")
	}
	// Emptying the list is the usual way to remove one's own finalizers, and keeps Setpoint's. If that is the only one,
	// the patch would silently do nothing, so it is refused.
	had, has := live.Meta().GetFinalizers(), r.GetMetadata().GetFinalizers()
	if slices.Equal(had, []string{storev1.Finalizer}) && len(has) == 0 {
		problem := storev1.Finalizer + " cannot be removed; " +
			"to remove the resource and keep its external resource, delete it with --abandon"
		violations = append(violations, fault.Field("metadata.finalizers", problem))
	}
	return violations
}
