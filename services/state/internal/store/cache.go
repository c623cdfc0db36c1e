package store

import (
	"math"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// maxCachedBytes limits the encoded size of the cached records. Decoded, they take about three times as much.
	maxCachedBytes = 2 << 20
	// maxCachedWork limits the number of cached work items.
	maxCachedWork = 8192
)

// writerCache holds the records and work items that the writer has recently stored or read, because a pass returns
// to the same rows three times. The entries are valid only until another replica commits, which shows in the store's
// serial. The cache is dropped with the connection, so a failed commit leaves nothing in it.
//
// A nil cache is empty and stores nothing.
type writerCache struct {
	// serial is the store's serial after this writer's latest batch.
	serial int64
	// soleBatches counts this writer's batches since it last saw a commit by another replica. The cache is not used
	// while it is zero. When replicas take turns, relying on the cache would cost most batches an extra round trip.
	soleBatches int

	byUID *simplelru.LRU[string, cachedRecord]
	uids  map[string]string // by key
	bytes int

	work map[string]*Work
	// sweeps has, for each sweep, a time by which its work item is known to be due.
	sweeps map[string]time.Time
}

type cachedRecord struct {
	record *Record
	key    string
	bytes  int
}

func newWriterCache() *writerCache {
	c := &writerCache{serial: -1, uids: map[string]string{}, work: map[string]*Work{}, sweeps: map[string]time.Time{}}
	c.byUID, _ = simplelru.NewLRU(math.MaxInt, func(uid string, k cachedRecord) { // The size is positive.
		// Another record may have taken over the key.
		c.bytes -= k.bytes
		if c.uids[k.key] == uid {
			delete(c.uids, k.key)
		}
	})
	return c
}

func (c *writerCache) put(k cachedRecord) {
	if c == nil {
		return
	}
	uid := k.record.UID()
	c.byUID.Remove(uid)
	c.byUID.Add(uid, k)
	c.uids[k.key] = uid
	c.bytes += k.bytes
	for c.bytes > maxCachedBytes {
		c.byUID.RemoveOldest()
	}
}

func (c *writerCache) remove(uid string) { c.byUID.Remove(uid) }

// putWork caches a work item that is being stored, if it is claimed or announced and the cache is not full. A nil
// item removes the entry.
func (c *writerCache) putWork(id string, w *Work) {
	delete(c.work, id)
	delete(c.sweeps, id)
	if w != nil && (w.Holder != "" || w.AnnouncedAt != nil) && len(c.work) < maxCachedWork {
		c.work[id] = w
	}
}

func (c *writerCache) forgetWork(ids []string) {
	for _, id := range ids {
		c.putWork(id, nil)
	}
}

// sweepDueBy reports whether a sweep is known to be due by the given time. If not, the caller must store that time.
func (c *writerCache) sweepDueBy(id string, due time.Time) bool {
	if known, ok := c.sweeps[id]; ok && !known.After(due) {
		return true
	}
	c.putWork(id, nil)
	if len(c.sweeps) < maxCachedWork {
		c.sweeps[id] = due
	}
	return false
}

func (c *writerCache) preloadWork(tx *Tx, ids []string) {
	if c == nil || c.soleBatches == 0 {
		return
	}
	for _, id := range ids {
		if _, known := tx.work.get(id); !known && c.work[id] != nil {
			tx.work.load(id, c.work[id])
		}
	}
}

// preloadByUID gives tx the cached records that it has not read yet. It returns the keys of their ProviderConfigs,
// which would otherwise take a round trip of their own.
func (c *writerCache) preloadByUID(tx *Tx, uids []string) (configs []string) {
	for _, uid := range uids {
		if _, known := tx.records.get(uid); known {
			continue
		}
		for _, ref := range c.preload(tx, uid).GetReferences() {
			if ref.GetSpelling() == "" && !slices.Contains(configs[max(0, len(configs)-1):], ref.GetKey()) {
				configs = append(configs, ref.GetKey())
			}
		}
	}
	return configs
}

func (c *writerCache) preloadByKey(tx *Tx, keys []string) {
	for _, k := range keys {
		if _, known := tx.uids.get(k); !known && c != nil {
			c.preload(tx, c.uids[k])
		}
	}
}

func (c *writerCache) preload(tx *Tx, uid string) *Record {
	if c == nil || c.soleBatches == 0 {
		return nil
	}
	k, ok := c.byUID.Get(uid)
	if ok {
		tx.addStored(k.record, k.key)
	}
	return k.record
}

// validate is called once tx has the lock. If another replica has committed since this writer's last batch, the
// cache is emptied and tx reads its needs again.
func (c *writerCache) validate(tx *Tx, needs Needs) {
	if c.serial == tx.serial {
		c.soleBatches++
		return
	}
	preloaded := c.soleBatches > 0
	c.serial, c.soleBatches = tx.serial, 0
	c.byUID.Purge()
	clear(c.sweeps)
	clear(c.work)
	if preloaded {
		tx.records = overlay[*Record]{}
		tx.uids = overlay[string]{}
		tx.work = overlay[*Work]{}
		tx.Load(needs)
	}
}
