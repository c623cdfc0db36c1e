package store

import (
	"math"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// recentBytes counts records as they are encoded. Decoded, they take about three times as much.
	recentBytes = 2 << 20
	// recentWork bounds the rows of work.
	recentWork = 8192
)

// recent has the records that the writer has last stored or read, and their work, since a pass comes
// back to its own three times. They hold only until another replica commits, which shows in the store's
// serial, and they go with the connection, so that a failed commit leaves none.
//
// A nil one has nothing and keeps nothing.
type recent struct {
	// serial is the store's, as the latest batch left it.
	serial int64
	// alone says that no one else had committed before that batch. Where replicas take turns,
	// counting on these records would cost most batches a round trip.
	alone bool

	byUID *simplelru.LRU[string, kept]
	uids  map[string]string // by key
	bytes int

	work map[string]*Work
	// sweeps has times by which the rows of sweeps are known to be due.
	sweeps map[string]time.Time
}

type kept struct {
	record *Record
	key    string
	bytes  int
}

func newRecent() *recent {
	c := &recent{serial: -1, uids: map[string]string{}, work: map[string]*Work{}, sweeps: map[string]time.Time{}}
	c.byUID, _ = simplelru.NewLRU(math.MaxInt, func(uid string, k kept) { // The size is positive.
		// Another may have taken over its key.
		if c.bytes -= k.bytes; c.uids[k.key] == uid {
			delete(c.uids, k.key)
		}
	})
	return c
}

func (c *recent) keep(k kept) {
	if c == nil {
		return
	}
	uid := k.record.UID()
	c.byUID.Remove(uid)
	c.byUID.Add(uid, k)
	for c.uids[k.key], c.bytes = uid, c.bytes+k.bytes; c.bytes > recentBytes; {
		c.byUID.RemoveOldest()
	}
}

func (c *recent) forget(uid string) { c.byUID.Remove(uid) }

// keepWork notes a row as it is being stored, if it is held or announced and there is room. Nil forgets it.
func (c *recent) keepWork(id string, w *Work) {
	delete(c.work, id)
	delete(c.sweeps, id)
	if w != nil && (w.Holder != "" || w.AnnouncedAt != nil) && len(c.work) < recentWork {
		c.work[id] = w
	}
}

// sweepDueBy reports whether a sweep is known to be due by some time. If not, the caller must see to that.
func (c *recent) sweepDueBy(id string, due time.Time) bool {
	if known, ok := c.sweeps[id]; ok && !known.After(due) {
		return true
	}
	if c.keepWork(id, nil); len(c.sweeps) < recentWork {
		c.sweeps[id] = due
	}
	return false
}

func (c *recent) lendWork(tx *Tx, ids []string) {
	if c == nil || !c.alone {
		return
	}
	for _, id := range ids {
		if _, known := tx.work.get(id); !known && c.work[id] != nil {
			tx.work.load(id, c.work[id])
		}
	}
}

// lendByUID gives tx those that it has not read. It returns the keys of their
// ProviderConfigs, which would otherwise take a round trip of their own.
func (c *recent) lendByUID(tx *Tx, uids []string) (configs []string) {
	for _, uid := range uids {
		if _, known := tx.records.get(uid); known {
			continue
		}
		for _, ref := range c.lend(tx, uid).GetReferences() {
			if ref.GetSpelling() == "" && !slices.Contains(configs[max(0, len(configs)-1):], ref.GetKey()) {
				configs = append(configs, ref.GetKey())
			}
		}
	}
	return configs
}

func (c *recent) lendByKey(tx *Tx, keys []string) {
	for _, k := range keys {
		if _, known := tx.uids.get(k); !known && c != nil {
			c.lend(tx, c.uids[k])
		}
	}
}

func (c *recent) lend(tx *Tx, uid string) *Record {
	if c == nil || !c.alone {
		return nil
	}
	k, ok := c.byUID.Get(uid)
	if ok {
		tx.know(k.record, k.key)
	}
	return k.record
}

// confirm is called once tx has the lock. If another has held it since, tx reads its needs anew.
func (c *recent) confirm(tx *Tx, needs Needs) {
	lent := c.alone
	if c.alone, c.serial = c.serial == tx.serial, tx.serial; c.alone {
		return
	}
	c.byUID.Purge()
	clear(c.sweeps)
	if clear(c.work); lent {
		tx.records, tx.uids, tx.work = overlay[*Record]{}, overlay[string]{}, overlay[*Work]{}
		tx.Load(needs)
	}
}
