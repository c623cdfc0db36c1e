package plan

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const planAgain = "; nothing was applied, so plan again"

func digest(messages ...proto.Message) []byte {
	sum := sha256.New()
	for _, m := range messages {
		// Only invalid UTF-8 could fail, and protobuf has already checked these strings.
		encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m)
		sum.Write(strconv.AppendInt(nil, int64(len(encoded)), 10))
		sum.Write(encoded)
	}
	return sum.Sum(nil)
}

// recordDigest hashes the fields that users set on a record, which may be nil. It omits the status, which changes by
// itself and is covered by the digest of the observation.
func recordDigest(r *store.Record) []byte {
	if r == nil {
		return nil
	}
	return digest(declaration(r.GetResource(), r), &apiv1.Metadata{Uid: r.UID(), Generation: r.Generation()})
}

func (n *node) precondition() *storev1.Precondition {
	step := proto.CloneOf(n.step)
	step.Message, step.Loss = "", ""
	return &storev1.Precondition{
		Key:    n.key,
		Record: recordDigest(n.before),
		Step:   digest(step, &workerv1.Preview{Digest: n.observed}),
		Pruned: n.pruned(),
	}
}

// Unknown returns a step whose external resource could not be observed, or nil.
func (p Plan) Unknown() *apiv1.PlanStep {
	for _, step := range p.Steps {
		if step.GetAction() == apiv1.PlanAction_PLAN_ACTION_UNKNOWN {
			return step
		}
	}
	return nil
}

// Check returns an error unless the plan has the same steps and observations as an earlier one.
func (p Plan) Check(earlier []*storev1.Precondition) error {
	if step := p.Unknown(); step != nil {
		ref := step.GetResource()
		return fault.New(fault.ProviderFailed, "the plan cannot be checked, so nothing was applied: %s: %s",
			key.ShortWithNamespace(key.New(ref.GetKind(), ref.GetNamespace(), ref.GetName())), step.GetMessage())
	}
	steps := map[string][]byte{}
	for _, precondition := range earlier {
		steps[precondition.GetKey()] = precondition.GetStep()
	}
	for _, precondition := range p.Preconditions {
		switch was, planned := steps[precondition.GetKey()]; {
		case !planned:
			return unplannedError(precondition.GetKey())
		case !bytes.Equal(was, precondition.GetStep()):
			return externalChangeError(precondition.GetKey())
		}
		delete(steps, precondition.GetKey())
	}
	if len(steps) > 0 {
		return externalChangeError(slices.Min(slices.Collect(maps.Keys(steps))))
	}
	return nil
}

func externalChangeError(k string) error {
	return fault.New(fault.Conflict, "the plan is stale: the external resource of %s, or a value that it uses, "+
		"has changed since it was made"+planAgain, key.ShortWithNamespace(k))
}

func unplannedError(k string) error {
	return fault.New(fault.Conflict, "the plan is stale: the apply would now affect %s as well"+planAgain,
		key.ShortWithNamespace(k))
}

// CheckRecords returns an error if a planned resource has been edited, created or deleted since the plan was made.
func CheckRecords(tx *store.Tx, preconditions []*storev1.Precondition) error {
	for _, precondition := range preconditions {
		if !bytes.Equal(recordDigest(tx.Get(precondition.GetKey())), precondition.GetRecord()) {
			return fault.New(fault.Conflict, "the plan is stale: %s has changed since it was made"+planAgain,
				key.ShortWithNamespace(precondition.GetKey()))
		}
	}
	return nil
}

// CheckPruned returns an error if an apply has pruned a resource that its plan did not.
func CheckPruned(results []*apiv1.Result, preconditions []*storev1.Precondition) error {
	planned := map[string]bool{}
	for _, precondition := range preconditions {
		planned[precondition.GetKey()] = precondition.GetPruned()
	}
	for _, result := range results {
		if k := key.Of(result.GetResource()); result.GetOutcome() == apiv1.Outcome_OUTCOME_PRUNED && !planned[k] {
			return unplannedError(k)
		}
	}
	return nil
}
