package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Counts says how often runs have reached each effect, each way to consent and each cause of a hold.
type Counts map[string]int

const undone = "a hold ended by an undo"

func consented(why cause, how basis) string { return fmt.Sprintf("%s, with %s", why, how) }
func heldFor(why cause) string              { return fmt.Sprintf("held for %s", why) }

func (c Counts) effect(e Effect) { c["the effect "+string(e)]++ }

// Counts returns what has been reached so far.
func (o *Oracle) Counts() Counts { return maps.Clone(o.counts) }

// Add adds more to c.
func (c Counts) Add(more Counts) {
	for what, count := range more {
		c[what] += count
	}
}

// Destructive returns how many writes to resources that hold data have needed consent.
func (c Counts) Destructive() int { return c.sum(consented("", "")) }

// Holds returns how many steps were found held at quiet points.
func (c Counts) Holds() int { return c.sum(heldFor("")) }

func (c Counts) sum(containing string) (total int) {
	for what, count := range c {
		if strings.Contains(what, containing) {
			total += count
		}
	}
	return total
}

// Unreached lists what has never happened.
func (c Counts) Unreached() []string {
	all := Counts{
		consented(byDelete, withPolicy): 0, consented(byPrune, withPolicy): 0, consented(byOwnEdit, withPolicy): 0,
		consented(byHold, withApprove): 0, consented(byBlindCreate, withAdopt): 0, undone: 0,
	}
	for _, e := range []Effect{Create, Update, Trim, Replace, Delete, Recreate, Overwrite} {
		all.effect(e)
	}
	edits := []cause{byOwnEdit, byRollback, byParent, byDefinition, byReference, byRebind}
	for _, why := range append(edits, byDelete, byPrune, byHold) {
		all[consented(why, withFlag)] = 0
	}
	for _, why := range append(edits, byDrift, byMaxDeletes, byBlindCreate) {
		all[heldFor(why)] = 0
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(what string) bool { return c[what] > 0 })
}

func (c Counts) String() string {
	var lines []string
	for _, what := range slices.Sorted(maps.Keys(c)) {
		lines = append(lines, fmt.Sprintf("%6d  %s", c[what], what))
	}
	return strings.Join(lines, "\n")
}

// countHold counts a hold that has begun or been undone since the last quiet point.
func (o *Oracle) countHold(r *resource, status Status) {
	f := r.fieldOf(status.Held)
	switch {
	case status.Held == r.held:
	case status.Held == "":
		if r.changed && !r.destroyed && !r.unwanted() && r.editedOnly() {
			o.counts[undone]++
		}
	case status.Held == Overwrite:
		o.counts[heldFor(byBlindCreate)]++
	case status.Held == Delete && status.Deleting:
		o.counts[heldFor(byMaxDeletes)]++
	case status.Held == Delete && r.drop != nil:
		o.counts[heldFor(r.drop.cause)]++
	case f != nil && f.latest().disturbedBy != "":
		o.counts[heldFor(f.latest().disturbedBy)]++
	case f != nil:
		o.counts[heldFor(f.latest().cause)]++
	}
}

// editedOnly says that no drift or rebind has come after the latest edit of the step that was held.
func (r *resource) editedOnly() bool {
	f := r.fieldOf(r.held)
	return f == nil || f.latest().disturbedBy == ""
}
