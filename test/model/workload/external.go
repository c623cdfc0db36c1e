package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/services/providers/sim/simworld"
	"github.com/setpoint/setpoint/test/model/oracle"
)

func (r *Run) target() string { return fmt.Sprint(r.namespace, "/", r.rebinds) }

// readJournal tells the oracle what has been done in this run's targets since the last call.
func (r *Run) readJournal() error {
	file, err := os.Open(r.Journal)
	if err != nil {
		return err
	}
	added, err := io.ReadAll(io.NewSectionReader(file, r.read, math.MaxInt64-r.read))
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	added = added[:bytes.LastIndexByte(added, '\n')+1]
	r.read += int64(len(added))
	var ours bytes.Buffer
	for line := range bytes.Lines(added) {
		if bytes.Contains(line, []byte(`"target":"`+r.namespace+"/")) {
			ours.Write(line)
		}
	}
	var verdicts []error
	_, err = simworld.Replay(&ours, func(e simworld.Entry) {
		if e.UID != "" && e.Op != simworld.Observe {
			r.writes++
			r.Log("    Setpoint: %s %s in %s, %+v, lost %d", e.Op, e.Name, e.Target, e.Storage, e.Lost)
		}
		verdicts = append(verdicts, r.oracle.Record(e))
	})
	return errors.Join(append(verdicts, err)...)
}

// byHand makes calls in the present target, as a person would.
func (r *Run) byHand(ctx context.Context, calls ...simworld.Call) ([]simworld.Reply, error) {
	for i := range calls {
		calls[i].Target = r.target()
	}
	return r.World.Do(ctx, calls...)
}

// existing returns the external resources of a target, by name.
func (r *Run) existing(ctx context.Context, target string) ([]simworld.Resource, error) {
	var lists []simworld.Call
	for _, kind := range []string{"Silo", "BlindSilo", ""} {
		lists = append(lists, simworld.Call{Op: simworld.List, Target: target, Kind: kind})
	}
	replies, err := r.World.Do(ctx, lists...)
	var all []simworld.Resource
	for _, reply := range replies {
		all = append(all, reply.Resources...)
	}
	slices.SortFunc(all, func(a, b simworld.Resource) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// takesData says that an external resource is a silo, and not that of a source.
func (r *Run) takesData(t simworld.Resource) bool {
	id := oracle.ID(t.Name)
	return t.Kind != "" && id != r.only(ownSource).id() && id != r.only(sharedSource).id()
}

// someSilo returns one that belongs to a resource, and to the focus if that has any.
func (r *Run) someSilo(ctx context.Context) (t simworld.Resource, found bool, err error) {
	all, err := r.existing(ctx, r.target())
	all = slices.DeleteFunc(all, func(t simworld.Resource) bool {
		return !r.takesData(t) || t.Owner == "" || t.Owner != r.last[oracle.ID(t.Name)].UID
	})
	near := slices.DeleteFunc(slices.Clone(all), func(t simworld.Resource) bool {
		return r.focus == nil || !r.focus.covers(t.Name)
	})
	if len(near) > 0 {
		all = near
	}
	if len(all) == 0 {
		return t, false, err
	}
	return oneOf(r, all...), true, err
}

func filling(t simworld.Resource) simworld.Call {
	return simworld.Call{Op: simworld.Fill, Kind: t.Kind, Name: t.Name, Storage: simworld.Storage{Items: math.MaxInt32}}
}

// fill fills most silos to their limit.
func (r *Run) fill(ctx context.Context) error {
	all, err := r.existing(ctx, r.target())
	if err != nil {
		return err
	}
	var calls []simworld.Call
	for _, t := range all {
		if r.takesData(t) && t.Storage.Items < t.Storage.Limit && r.chance(85) {
			calls = append(calls, filling(t))
		}
	}
	_, err = r.byHand(ctx, calls...)
	return err
}

// drifted returns storage that no spec asks for: mostly with a higher limit and full, and
// sometimes with another block size.
func (r *Run) drifted(s simworld.Storage) simworld.Storage {
	if r.chance(15) {
		s.BlockSize = highestBlockSize + r.next()
		return s
	}
	s.Limit = highestLimit + r.next()
	if r.chance(80) {
		s.Items = s.Limit
	}
	return s
}

func (r *Run) drift(ctx context.Context) error {
	t, found, err := r.someSilo(ctx)
	if !found {
		return err
	}
	to := r.drifted(t.Storage)
	// Only what is to drift is written, since Setpoint may have changed the rest meanwhile.
	calls := []simworld.Call{{Op: simworld.Update, Kind: t.Kind, Name: t.Name, Storage: simworld.Storage{Limit: to.Limit}}}
	if to.BlockSize != t.Storage.BlockSize {
		calls[0].Storage = simworld.Storage{BlockSize: to.BlockSize}
	}
	if to.Items > t.Storage.Items {
		calls = append(calls, filling(t))
	}
	r.Log("by hand: change %s to %+v", t.Name, to)
	_, err = r.byHand(ctx, calls...)
	return err
}

func (r *Run) vanish(ctx context.Context) error {
	t, found, err := r.someSilo(ctx)
	if !found {
		return err
	}
	r.Log("by hand: delete %s", t.Name)
	r.vanished[oracle.ID(t.Name)] = t
	_, err = r.byHand(ctx, simworld.Call{Op: simworld.Delete, Kind: t.Kind, Name: t.Name})
	return err
}

func copying(t simworld.Resource) simworld.Call {
	return simworld.Call{Op: simworld.Create, Kind: t.Kind, Name: t.Name, Key: t.Key, Stamp: t.Owner, Storage: t.Storage}
}

// restore brings back some of the silos that were Missing at the last quiet point. It must come right after that.
func (r *Run) restore(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(r.vanished)) {
		t := r.vanished[id]
		if status := r.last[id]; status.Reason != "Missing" || status.UID != t.Owner || r.chance(50) {
			continue
		}
		r.Log("by hand: restore %s as %+v", t.Name, t.Storage)
		if _, err := r.byHand(ctx, copying(t)); err != nil {
			return err
		}
	}
	return nil
}

// takeName sometimes creates a silo with data, by hand, under the name that a BlindSilo is about to get.
func (r *Run) takeName(ctx context.Context, name string) error {
	if r.chance(30) {
		return nil
	}
	stranger := simworld.Resource{
		Kind: "BlindSilo", Name: name, Storage: simworld.Storage{Limit: 5, BlockSize: 1, Tag: 1, Items: 5},
	}
	_, err := r.byHand(ctx, copying(stranger))
	return err
}
