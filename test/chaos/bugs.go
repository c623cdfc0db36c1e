package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/test/chaos/internal/judge"
	"github.com/setpoint/setpoint/test/model/oracle"
)

const (
	// bugSeeds is how many seeds a planted bug may survive.
	bugSeeds = 20
	// bugPatience is ample for a sound build under these faults, and spares the wait for one that never converges.
	bugPatience = 45 * time.Second
)

// bug is a defect that is compiled in through an overlay, so no source file has it.
type bug struct {
	name  string
	edits []edit
	// fault brings it out, and it must break one of the promises. Without a fault, the model test must catch it.
	fault    string
	promises []string
}

type edit struct{ file, old, with string }

func bugs() []bug {
	const state, worker = "services/state/internal/", "services/worker/internal/"
	return []bug{
		{"no-fencing", []edit{
			{state + "store/work.go", `ok && w.Holder != "" && tx.store.Version(w.Token) == token`, `ok || tx.ByUID(id) != nil`},
			{worker + "claims/claims.go", `return term != 0 && term == c.term`, `return term >= 0`},
		}, stopWorker, []string{judge.OnePass, judge.NeverTwice}},
		{"no-pending-mark", []edit{
			{worker + "pass/write.go", `end := p.mark(ctx, next, withGeneratedSecrets(private, p.traits()), creating.String(), events, intent)`,
				// A kind that holds data keeps its mark, or the check for consent would go too.
				`var end *ending
				if p.traits().GetHoldsData() {
					end = p.mark(ctx, next, private, creating.String(), events, intent)
				} else {
					p.events = append(p.events, events...); p.setLedger(next)
				}`},
		}, killWorker, []string{judge.NeverTwice, judge.Converges}},
		{"no-rescue-scan", []edit{
			{state + "store/leases.go", `THEN holder NOT IN (SELECT id FROM workers WHERE expires_at > now())`, `THEN false`},
		}, killWorker, []string{judge.Converges}},
		{"delete-by-name", []edit{
			{worker + "decide/decide.go", "case origin == none && m.GetDeleting():\n\t\treturn forget(l, now, false)", "case origin == none && m.GetDeleting():\n\t\treturn Step{Action: Delete}"},
		}, killWorker, []string{judge.NoHarm}},
		{"a-watch-that-skips", []edit{
			{state + "store/feed.go", `changes = f.recent[start:end:end]`, `changes = f.recent[min(start+(end-start)/100, end-1):end:end]`},
		}, killWorker, []string{judge.NoGap}},
		{"no-consent-check", []edit{
			{state + "work/mark.go", `if m.GetIntent() != nil {`, `if false {`},
		}, "", []string{oracle.ErrNoConsent.Error()}},
	}
}

// plantBugs shows that the harness catches each bug, or only the named one.
func (h *harness) plantBugs(ctx context.Context, only string) error {
	chosen := slices.DeleteFunc(bugs(), func(b bug) bool { return only != "" && b.name != only })
	if len(chosen) == 0 {
		return fmt.Errorf("there is no bug named %q", only)
	}
	var missed []error
	for _, b := range chosen {
		flawed, overlay := *h, filepath.Join(h.dir, b.name+".json")
		flawed.patience, flawed.programs.Setpoint = bugPatience, filepath.Join(h.dir, "setpoint-"+b.name)
		if err := errors.Join(b.writeOverlay(overlay), build(ctx, flawed.programs.Setpoint, "-overlay="+overlay)); err != nil {
			return fmt.Errorf("plant %s: %w", b.name, err)
		}
		hunt := flawed.hunt
		if b.fault == "" {
			hunt = flawed.huntInModel
		}
		caught, err := hunt(ctx, b)
		h.report(err, "%s: %s", b.name, caught)
		missed = append(missed, err)
	}
	return summarised(errors.Join(missed...))
}

func (h *harness) hunt(ctx context.Context, b bug) (string, error) {
	for seed := uint64(1); seed <= bugSeeds; seed++ {
		s := alone(seed, b.fault)
		_, err := h.within(ctx, fmt.Sprint(b.name, "-", seed), s.shape, func(ctx context.Context, r *run) error { return r.storm(ctx, s) })
		// A bug may break other promises too. The hunt goes on until it breaks its own.
		switch v, broken := errors.AsType[*judge.Violation](err); {
		case broken && slices.Contains(b.promises, v.Promise):
			return fmt.Sprintf("caught by seed %d: %v", seed, v), nil
		case err != nil && !broken:
			return "it failed for another reason", err
		}
	}
	return "not caught", fmt.Errorf("none of %d seeds broke %q", bugSeeds, b.promises)
}

// huntInModel runs the model test as make test does, on the flawed build.
func (h *harness) huntInModel(ctx context.Context, b bug) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "test", "-count=1", "./test/model",
		"-binary="+h.programs.Setpoint, "-patience="+h.patience.String()).CombinedOutput()
	if err == nil {
		return "not caught", errors.New("the model test passed")
	}
	for line := range strings.Lines(string(out)) {
		if slices.ContainsFunc(b.promises, func(promise string) bool { return strings.Contains(line, "failed: "+promise) }) {
			return "caught by the model test: " + strings.TrimSpace(line), nil
		}
	}
	return "it failed for another reason", fmt.Errorf("%w\n%s", err, out)
}

func (b bug) writeOverlay(path string) error {
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for i, e := range b.edits {
		source, err := os.ReadFile(e.file)
		if err != nil {
			return err
		}
		if strings.Count(string(source), e.old) != 1 {
			return fmt.Errorf("%s no longer has %q exactly once; move the bug to where that code has gone", e.file, e.old)
		}
		overlay.Replace[e.file] = fmt.Sprintf("%s.%d.go", path, i)
		if err := os.WriteFile(overlay.Replace[e.file], []byte(strings.Replace(string(source), e.old, e.with, 1)), 0o644); err != nil {
			return err
		}
	}
	encoded, err := json.Marshal(overlay)
	if err != nil {
		return err
	}
	return os.WriteFile(path, encoded, 0o644)
}
