package providertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
)

// trial is one case on its way through the checks. Of the case's own things only one
// exists at a time, since two of one spec may exclude each other.
type trial struct {
	*run
	subject *subject
	// specs have their references filled in.
	specs
	// things are all that calls were made for, oldest first. The first fixtures of them
	// are those that the case needs.
	things   []*thing
	fixtures int
	// current is the case's thing, if it exists.
	current *thing
	// traceless says that the thing exists only by being owned.
	traceless bool
	// updates says that an update has been seen to work.
	updates bool
}

type check struct {
	name string
	make func(*trial, context.Context) error
	// vital says that after its failure the others would only repeat it.
	vital bool
}

func checks() []check {
	return []check{
		{"has what it needs", (*trial).setUp, true},
		{"is absent before create", (*trial).checkAbsent, true},
		{"exists after create", (*trial).checkCreate, true},
		{"has no difference after create", (*trial).checkMatches, false},
		{"is observed the same each time", (*trial).checkStable, false},
		{"has a status that fits its schema", (*trial).checkStatus, false},
		{"is listed", (*trial).checkList, false},
		{"is not taken over by a second create", (*trial).checkTakenName, false},
		{"has no difference after update", (*trial).checkUpdate, false},
		{"is unharmed by a repeated update", (*trial).checkRepeatedUpdate, false},
		{"keeps data that arrives after an observation", (*trial).checkLateData, false},
		{"keeps data that fits, and asks for no consent", (*trial).checkDataFits, false},
		{"says what an update would remove", (*trial).checkTrim, false},
		{"says that a spec is refused", (*trial).checkRefusedSpec, false},
		{"is absent after delete", (*trial).checkDelete, true},
		{"can be deleted when gone", (*trial).checkDeleteGone, false},
		{"is not written again for a repeated operation id", (*trial).checkRepeatedID, false},
		{"is not deleted for another incarnation", (*trial).checkIncarnation, false},
		{"is not written after the deadline", (*trial).checkDeadline, false},
		{"is not written in another target", (*trial).checkTarget, false},
		{"is found after a lost reply", (*trial).checkLostReply, false},
		{"is answered once in a batch with a bad item", (*trial).checkBatch, false},
		{"is hinted at", (*trial).checkWatch, false},
	}
}

// try puts one case through the checks, and cleans up whatever happens.
func (r *run) try(ctx context.Context, s *subject, report func(Result)) {
	t := &trial{run: r, subject: s}
	defer func() {
		err := t.discardFrom(context.WithoutCancel(ctx), 0)
		report(r.result(s.id, "gives no secret away", t.checkSecrets()))
		report(r.result(s.id, "is cleaned up", err))
	}()
	var blocked error
	for _, c := range checks() {
		err := blocked
		if blocked == nil {
			err = c.make(t, ctx)
		}
		if ctx.Err() != nil {
			return
		}
		result := r.result(s.id, c.name, err)
		// What a failed check leaves must not fail the next.
		if report(result); result.Failure != "" && (c.vital || t.clear(ctx) != nil) {
			blocked = skip(fmt.Sprintf("%q failed", c.name))
		}
	}
}

// setUp creates what the case refers to, and fills in its references.
func (t *trial) setUp(ctx context.Context) (err error) {
	for _, need := range t.subject.needs {
		spec, err := t.fill(need, need.spec)
		if err == nil {
			_, err = t.newThing(need, spec).create(ctx)
		}
		if err != nil {
			return fmt.Errorf("make %s: %w", need.id, err)
		}
	}
	t.fixtures = len(t.things)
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

func (t *trial) fill(s *subject, spec map[string]any) (map[string]any, error) {
	resolved, err := resolve(spec, t.lookup)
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

func (t *trial) lookup(from, path string) (any, error) {
	// Each case that is referred to has been made by now.
	r := t.things[slices.IndexFunc(t.things, func(th *thing) bool { return th.of.id == from })].resource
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

// live returns the case's thing, which it creates if there is none.
func (t *trial) live(ctx context.Context) (*thing, error) {
	if t.current != nil {
		return t.current, nil
	}
	th, err := t.fresh(ctx)
	if err == nil {
		_, err = th.create(ctx)
	}
	if err == nil {
		t.current = th
	}
	return th, err
}

// fresh deletes the case's things, and returns a new one that was seen to be absent.
func (t *trial) fresh(ctx context.Context) (*thing, error) {
	if err := t.clear(ctx); err != nil {
		return nil, err
	}
	th := t.newThing(t.subject, t.spec)
	return th, th.confirmAbsent(ctx)
}

func (t *trial) clear(ctx context.Context) error {
	t.current = nil
	return t.discardFrom(ctx, t.fixtures)
}

// discardFrom deletes things newest first, so that each goes before what it needs.
func (t *trial) discardFrom(ctx context.Context, first int) error {
	var left []string
	for _, th := range slices.Backward(t.things[first:]) {
		if err := th.discard(ctx); err != nil {
			left = append(left, fmt.Sprintf("%s may be left behind (%v)", th, err))
		}
	}
	if len(left) > 0 {
		return errors.New(strings.Join(left, "; ") + "; look in the target")
	}
	return nil
}

func (t *trial) checkSecrets() error {
	if leaks := t.secrets.takeLeaks(); len(leaks) > 0 {
		return fmt.Errorf("a secret stands in %s; only connection details and private state may hold one", strings.Join(leaks, ", and in "))
	}
	return nil
}
