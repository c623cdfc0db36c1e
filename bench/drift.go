package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

// plantedPerPart is high enough that each slice of the sweep almost certainly has some drift.
const plantedPerPart = 50

// drift is what has been changed behind Setpoint's back, and where the journal ended then.
type drift struct {
	count int
	end   int64
}

// plantDrift empties Widgets all over the fleet, by adding to the journal of the stopped
// provider. No sweep may be due meanwhile.
func (r *rig) plantDrift(ctx context.Context) (d drift, err error) {
	var entries bytes.Buffer
	for part := range parts {
		l := r.part(part)
		for i := 0; i < l.widgets; i += max(1, l.widgets/plantedPerPart) {
			if err := json.NewEncoder(&entries).Encode(simworld.Entry{
				Op: simworld.Update, Target: "sim", Name: l.name(i), Data: map[string]any{},
			}); err != nil {
				return d, err
			}
			d.count++
		}
	}
	if err := r.provider.Stop(); err != nil {
		return d, err
	}
	if d.end, err = appendTo(r.Journal(), &entries); err != nil {
		return d, err
	}
	if r.provider, err = r.Restart(ctx, r.provider, "SETPOINT_JOURNAL="+r.Journal()); err != nil {
		return d, err
	}
	return d, r.warmUp(ctx)
}

// appendTo returns the file's new size.
func appendTo(path string, text io.Reader) (size int64, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := io.Copy(file, text); err != nil {
		return 0, err
	}
	return file.Seek(0, io.SeekEnd)
}

// repairsOf counts the external resources that the provider has updated since the drift was planted.
func (r *rig) repairsOf(d drift) (int, error) {
	repaired := map[string]bool{}
	err := r.replay(d.end, func(e simworld.Entry) {
		if e.Op == simworld.Update {
			repaired[e.Name] = true
		}
	})
	return len(repaired), err
}
