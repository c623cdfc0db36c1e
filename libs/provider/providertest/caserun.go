package providertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
)

// caseRun is the state of one case during the checks. Only one of the case's own external resources exists at a
// time, because two with the same spec may conflict.
type caseRun struct {
	*run
	subject *parsedCase
	// specs have their references filled in.
	specs
	// resources lists every external resource that a call was made for, oldest first. It starts with the case's
	// dependencies, and fixtures is their number.
	resources []*testResource
	fixtures  int
	// current is the case's external resource, if it exists.
	current *testResource
	// leavesNoTrace says that the external resource leaves no trace in the target, and exists only while it is owned.
	leavesNoTrace bool
	// updates says that an update has been seen to work.
	updates bool
}

type check struct {
	name string
	run  func(*caseRun, context.Context) error
	// blocking says that if this check fails, the later ones would fail for the same reason.
	blocking bool
}

func checks() []check {
	return []check{
		{"has what it needs", (*caseRun).setUp, true},
		{"is absent before create", (*caseRun).checkAbsent, true},
		{"exists after create", (*caseRun).checkCreate, true},
		{"has no difference after create", (*caseRun).checkMatches, false},
		{"is observed the same each time", (*caseRun).checkStable, false},
		{"has a status that fits its schema", (*caseRun).checkStatus, false},
		{"is listed", (*caseRun).checkList, false},
		{"is not taken over by a second create", (*caseRun).checkTakenName, false},
		{"has no difference after update", (*caseRun).checkUpdate, false},
		{"is unharmed by a repeated update", (*caseRun).checkRepeatedUpdate, false},
		{"keeps data that arrives after an observation", (*caseRun).checkLateData, false},
		{"keeps data that fits, and asks for no consent", (*caseRun).checkDataFits, false},
		{"says what an update would remove", (*caseRun).checkTrim, false},
		{"says that a spec is refused", (*caseRun).checkRefusedSpec, false},
		{"is absent after delete", (*caseRun).checkDelete, true},
		{"can be deleted when gone", (*caseRun).checkDeleteGone, false},
		{"is not written again for a repeated operation id", (*caseRun).checkRepeatedID, false},
		{"is not deleted for another incarnation", (*caseRun).checkIncarnation, false},
		{"is not written after the deadline", (*caseRun).checkDeadline, false},
		{"is not written in another target", (*caseRun).checkTarget, false},
		{"is found after a lost reply", (*caseRun).checkLostReply, false},
		{"is answered once in a batch with a bad item", (*caseRun).checkBatch, false},
		{"is hinted at", (*caseRun).checkWatch, false},
	}
}

// runCase runs the checks on one case, and always cleans up.
func (r *run) runCase(ctx context.Context, s *parsedCase, report func(Result)) {
	t := &caseRun{run: r, subject: s}
	defer func() {
		err := t.cleanUpFrom(context.WithoutCancel(ctx), 0)
		report(r.result(s.id, "gives no secret away", t.checkSecrets()))
		report(r.result(s.id, "is cleaned up", err))
	}()
	var blocked error
	for _, c := range checks() {
		err := blocked
		if blocked == nil {
			err = c.run(t, ctx)
		}
		if ctx.Err() != nil {
			return
		}
		result := r.result(s.id, c.name, err)
		// Clean up after a failed check, so that it does not make the next one fail.
		report(result)
		if result.Failure != "" && (c.blocking || t.clear(ctx) != nil) {
			blocked = skip(fmt.Sprintf("%q failed", c.name))
		}
	}
}

// setUp creates what the case refers to, and fills in its references.
func (t *caseRun) setUp(ctx context.Context) (err error) {
	for _, need := range t.subject.needs {
		spec, err := t.fill(need, need.spec)
		if err == nil {
			_, err = t.newResource(need, spec).create(ctx)
		}
		if err != nil {
			return fmt.Errorf("make %s: %w", need.id, err)
		}
	}
	t.fixtures = len(t.resources)
	t.specs = t.subject.specs
	if t.spec, err = t.fill(t.subject, t.spec); err != nil {
		return err
	}
	for _, v := range t.variants() {
		if *v.spec == nil {
			continue
		}
		if *v.spec, err = t.fill(t.subject, *v.spec); err != nil {
			return fmt.Errorf("the %s %w", v.name, err)
		}
	}
	return nil
}

func (t *caseRun) fill(s *parsedCase, spec map[string]any) (map[string]any, error) {
	resolved, err := resolve(spec, t.lookup)
	if err == nil {
		resolved, err = reference.Build("", resolved, new(int), func(_, _ string) {})
	}
	if err != nil {
		return nil, fmt.Errorf("forProvider: %w", err)
	}
	filled, _ := resolved.(map[string]any)
	t.secrets.addFrom(filled, s.kind.forProvider)
	if err := s.kind.forProvider.check(filled); err != nil {
		return nil, fmt.Errorf("forProvider %w", err)
	}
	return filled, nil
}

func (t *caseRun) lookup(from, path string) (any, error) {
	// The external resources of all referenced cases have been created by now.
	r := t.resources[slices.IndexFunc(t.resources, func(res *testResource) bool {
		return res.testCase.id == from
	})].resource
	forProvider, _ := jsondoc.ParseObject(r.GetForProvider())
	atProvider, _ := jsondoc.ParseObject(r.GetAtProvider()) // One that does not parse has no values.
	value, found := jsondoc.Lookup(map[string]any{
		"metadata": map[string]any{
			"name": r.GetName(), "namespace": r.GetNamespace(), "uid": r.GetUid(),
			"annotations": map[string]any{manifest.ExternalName: r.GetExternalName()},
		},
		"spec":   map[string]any{"forProvider": forProvider},
		"status": map[string]any{"atProvider": atProvider},
	}, path)
	if !found {
		return nil, fmt.Errorf("%s has no value at %s", from, path)
	}
	return value, nil
}

// existing returns the case's external resource, and creates it if there is none.
func (t *caseRun) existing(ctx context.Context) (*testResource, error) {
	if t.current != nil {
		return t.current, nil
	}
	res, err := t.newAbsent(ctx)
	if err == nil {
		_, err = res.create(ctx)
	}
	if err == nil {
		t.current = res
	}
	return res, err
}

// newAbsent deletes the case's external resources, and returns a new one that is confirmed to be absent.
func (t *caseRun) newAbsent(ctx context.Context) (*testResource, error) {
	if err := t.clear(ctx); err != nil {
		return nil, err
	}
	res := t.newResource(t.subject, t.spec)
	return res, res.confirmAbsent(ctx)
}

func (t *caseRun) clear(ctx context.Context) error {
	t.current = nil
	return t.cleanUpFrom(ctx, t.fixtures)
}

// cleanUpFrom deletes external resources newest first, so that each is deleted before its dependencies.
func (t *caseRun) cleanUpFrom(ctx context.Context, first int) error {
	var left []string
	for _, res := range slices.Backward(t.resources[first:]) {
		if err := res.cleanUp(ctx); err != nil {
			left = append(left, fmt.Sprintf("%s may be left behind (%v)", res, err))
		}
	}
	if len(left) > 0 {
		return errors.New(strings.Join(left, "; ") + "; look in the target")
	}
	return nil
}

func (t *caseRun) checkSecrets() error {
	if leaks := t.secrets.takeLeaks(); len(leaks) > 0 {
		return fmt.Errorf("a secret appears in %s; only connection details and private state may hold one",
			strings.Join(leaks, ", and in "))
	}
	return nil
}
