package store

import (
	"testing"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/model/work"
)

func TestAPreparedBatchIsOutdatedByAnyWriteToWhatItHasRead(t *testing.T) {
	old, written := &Record{}, &Record{}
	for name, c := range map[string]struct {
		write, read func(*Tx)
		want        bool
	}{
		"another record": {
			func(tx *Tx) { tx.records.set(tx, "a", written) }, func(tx *Tx) { tx.records.load("b", old) }, false,
		},
		"the record as it was written": {
			func(tx *Tx) { tx.records.set(tx, "a", written) }, func(tx *Tx) { tx.records.load("a", written) }, false,
		},
		"the record as it was before": {
			func(tx *Tx) { tx.records.set(tx, "a", written) }, func(tx *Tx) { tx.records.load("a", old) }, true,
		},
		"a name that was free": {
			func(tx *Tx) { tx.uids.set(tx, "k", "a") }, func(tx *Tx) { tx.Get("k") }, true,
		},
		"an external resource that had no owner": {
			func(tx *Tx) { tx.SetOwner("i", "a") }, func(tx *Tx) { tx.Owner("i") }, true,
		},
		"a request that had no answer": {
			func(tx *Tx) { tx.PutRequest("r", &Request{}) }, func(tx *Tx) { tx.Request("r") }, true,
		},
		"work that was woken": {
			func(tx *Tx) { tx.Wake("a", FanOutLane) }, func(tx *Tx) { tx.Work(work.PassOf("a")) }, true,
		},
		"work that was woken as a user": {
			func(tx *Tx) { tx.wokenInSQL = []string{"a"} }, func(tx *Tx) { tx.Work(work.PassOf("a")) }, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			previous, next := NewMemoryTx(nil, "", time.Time{}), NewMemoryTx(nil, "", time.Time{})
			c.write(previous)
			c.read(next)
			if got := next.hasReadWritesOf(previous); got != c.want {
				t.Errorf("got %t, want %t", got, c.want)
			}
		})
	}
}
