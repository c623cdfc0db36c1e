package control

import (
	"cmp"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const (
	defaultMaxDeletes = 10
	maxSetBytes       = 63
)

// setLabel returns the value of the label on the members of an apply set, or "" for no set. It includes the namespace,
// so that applying a file to one namespace cannot prune another.
func setLabel(set *apiv1.ApplySet) (string, error) {
	if set.GetMaxDeletes() < 0 {
		return "", fault.New(fault.Invalid, "max_deletes must not be negative")
	}
	if set.GetName() == "" && !set.GetPrune() {
		return "", nil
	}
	if set.GetName() == "" {
		return "", fault.New(fault.Invalid, "pruning needs the name of a set, which says what earlier applies have declared")
	}
	if problem := names.NamespaceProblem(set.GetName()); problem != "" {
		return "", fault.New(fault.Invalid, "the set's name %q %s", set.GetName(), problem)
	}
	label := set.GetName()
	if namespace := cmp.Or(set.GetNamespace(), manifest.DefaultNamespace); namespace != manifest.DefaultNamespace {
		if err := checkNamespace(namespace); err != nil {
			return "", err
		}
		label = namespace + "." + label
	}
	if len(label) > maxSetBytes {
		return "", fault.New(fault.Invalid, "the set's name and namespace have %d bytes together, past the limit of %d",
			len(label)-1, maxSetBytes-1)
	}
	return label, nil
}

// prune deletes the members of an apply's set that are not among its results. It skips those that the caller cannot
// see.
func (s *Service) prune(
	w *write.Writer, c Caller, a *admittedApply, applied []*apiv1.Result, request *consent.Cause,
) ([]*apiv1.Result, error) {
	tx := w.Tx
	kept := map[string]bool{}
	permitted := c.rules(tx)
	for _, result := range applied {
		kept[result.GetResource().GetMetadata().GetUid()] = true
	}
	left := slices.DeleteFunc(tx.InSet(a.set, store.Filter{Live: true}), func(r *store.Record) bool {
		return kept[r.UID()] || ownership.Composed(tx, r) || !permitted.Sees(r.GetResource())
	})
	for _, r := range left {
		if err := admission.Error(r.Key(), permitted.Modify(r)); err != nil {
			return nil, err
		}
	}
	if len(left) == 0 {
		return nil, nil
	}
	slices.SortFunc(left, func(a, b *store.Record) int { return strings.Compare(a.Key(), b.Key()) })
	limit := min(int(request.GetDeleteLimit().GetMax()), limits.RequestResources)
	if len(left) > limit || !tx.CountDeletes(request.GetDeleteLimit(), len(left)) {
		return nil, fault.New(fault.LimitExceeded,
			"pruning would delete %d resources (%s), past the limit of %d; if that is meant, pass --max-deletes %d",
			len(left), references.ListNames(left[0], left), limit, len(left))
	}
	if err := s.checkRenames(tx, left, applied); err != nil {
		return nil, err
	}
	useBulkLaneIfLarge(tx, len(left))
	request = request.CloneVT()
	request.Type, request.Action = consent.Delete, deletion.Prune
	pruning := deletion.Requested(request)
	pruning.Verb = deletion.Prune
	results, err := w.Delete(pruning, left)
	for _, result := range results {
		result.Outcome = apiv1.Outcome_OUTCOME_PRUNED
	}
	return results, err
}

// checkRenames refuses to destroy an external resource that the same apply declares under another resource name.
func (s *Service) checkRenames(tx *store.Tx, pruned []*store.Record, applied []*apiv1.Result) error {
	name := func(r *store.Record) string {
		return tx.KindOf(r).Name + "/" + binding.ExternalName(tx.KindOf(r), r)
	}
	declared := map[string][]*store.Record{}
	for _, result := range applied {
		if r := tx.ByUID(result.GetResource().GetMetadata().GetUid()); tx.KindOf(r).Managed() && !r.HasExternal() {
			declared[name(r)] = append(declared[name(r)], r)
		}
	}
	in := inputs.New(tx, s.Pipeline.Keys, pruned)
	for _, r := range pruned {
		if !r.HasExternal() || r.GetLedger().GetExternalName() == "" {
			continue
		}
		for _, successor := range declared[name(r)] {
			// The two count as the same external resource unless they are known to differ, since the successor's config or
			// references may be new too.
			old, next := in.Managed(r), in.Managed(successor)
			target := tx.Get(successor.ConfigKey()).GetTarget()
			elsewhere := target != "" && target != r.GetLedger().GetTarget() ||
				!next.GetPartial() && next.GetLocation() != r.GetLedger().GetLocation()
			if old.GetOrphan() || elsewhere {
				continue
			}
			flags := []string{next.GetName()}
			if next.GetNamespace() != old.GetNamespace() {
				flags = append(flags, "--to-namespace", next.GetNamespace())
			}
			return fault.New(fault.Protected, "pruning %s would destroy the external resource that %s may declare; "+
				"to rename it, run %s first, or if it is a different one, apply once without --prune",
				key.ShortWithNamespace(r.Key()), key.ShortWithNamespace(successor.Key()),
				manifest.Command("move", old.GetKind(), old.GetNamespace(), old.GetName(), flags...))
		}
	}
	return nil
}
