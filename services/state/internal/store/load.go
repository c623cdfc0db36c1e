package store

import (
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// Needs lists the rows to read in one round trip.
type Needs struct {
	Keys []string
	// Related are more keys to read. They do not count toward an operation's size.
	Related    []string
	UIDs       []string
	Work       []work.ID
	Identities []string
	Requests   []string
	Workers    []string
}

func (n *Needs) add(more Needs) {
	n.Keys = append(append(n.Keys, more.Keys...), more.Related...)
	n.UIDs = append(n.UIDs, more.UIDs...)
	n.Work = append(n.Work, more.Work...)
	n.Identities = append(n.Identities, more.Identities...)
	n.Requests = append(n.Requests, more.Requests...)
	n.Workers = append(n.Workers, more.Workers...)
}

// start reads the store's row from source, which is an SQL table expression, and then the rows that the batch needs.
func (tx *Tx) start(b *pgx.Batch, source string, needs Needs) error {
	identity := tx.store.beforeRead()
	const columns = identityColumns + `, serial, kinds_version, freezes, clock_timestamp()`
	b.Queue(`SELECT ` + columns + ` FROM ` + source).QueryRow(func(row pgx.Row) error {
		defer func() { tx.locked = time.Now() }()
		return row.Scan(identity.columns(&tx.serial, &tx.kindsVersion, &tx.freezes, &tx.now)...)
	})
	records := len(needs.Keys) + len(needs.UIDs)
	tx.records.expect(records)
	tx.uids.expect(records)
	tx.work.expect(len(needs.Work))
	tx.owners.expect(len(needs.Identities))
	tx.requests.expect(len(needs.Requests))
	tx.queueReads(b, needs)
	if err := tx.db.SendBatch(tx.ctx, b).Close(); err != nil {
		return err
	}
	if err := tx.store.checkIdentity(identity); err != nil {
		return err
	}
	tx.revision = identity.revision
	tx.firstRevision = identity.revision
	tx.sealKey = identity.sealKey
	tx.firstSerial = tx.serial
	var err error
	tx.catalog, err = tx.store.kindsAt(tx.ctx, tx.db, tx.kindsVersion)
	return err
}

// Load reads the listed rows that have not been read yet.
func (tx *Tx) Load(needs Needs) {
	var b pgx.Batch
	tx.queueReads(&b, needs)
	tx.send(&b)
}

// send makes a round trip, unless b is empty or the batch has already failed.
func (tx *Tx) send(b *pgx.Batch) {
	if b.Len() > 0 && tx.err == nil && tx.db != nil {
		tx.err = tx.db.SendBatch(tx.ctx, b).Close()
	}
}

func (tx *Tx) queueReads(b *pgx.Batch, needs Needs) {
	read := func(sql string, ids []string, scan func(pgx.Rows) error) {
		if len(ids) > 0 {
			b.Queue(sql, ids).Query(func(rows pgx.Rows) error { return pg.EachRow(rows, scan) })
		}
	}
	scanRecord := func(rows pgx.Rows) error {
		_, err := tx.scanRecord(rows)
		return err
	}
	keys := slices.Concat(needs.Keys, needs.Related, tx.cache.preloadByUID(tx, needs.UIDs))
	tx.cache.preloadByKey(tx, keys)
	workIDs := make([]string, len(needs.Work))
	for i, id := range needs.Work {
		workIDs[i] = id.String()
	}
	tx.cache.preloadWork(tx, workIDs)
	// Postgres would refuse the whole batch for an id that is not a UUID.
	uids := slices.DeleteFunc(tx.records.unknown(needs.UIDs), func(id string) bool { return uuid.Validate(id) != nil })
	read(`SELECT record FROM resources WHERE uid = ANY($1::text[]::uuid[])`, uids, scanRecord)
	read(`SELECT record FROM resources WHERE key = ANY($1)`, tx.uids.unknown(keys), scanRecord)
	read(`SELECT `+workColumns+` FROM work WHERE id = ANY($1)`, tx.work.unknown(workIDs), func(rows pgx.Rows) error {
		w, err := scanWork(rows)
		tx.work.load(w.ID.String(), w)
		return err
	})
	identities := tx.owners.unknown(needs.Identities)
	read(`SELECT identity, owner::text FROM bindings WHERE identity = ANY($1)`, identities, func(rows pgx.Rows) error {
		var identity, owner string
		err := rows.Scan(&identity, &owner)
		tx.owners.load(identity, owner)
		return err
	})
	requestIDs := tx.requests.unknown(needs.Requests)
	read(`SELECT id, digest, response, refused FROM requests WHERE id = ANY($1)`, requestIDs, func(rows pgx.Rows) error {
		var id string
		r := &Request{}
		err := rows.Scan(&id, &r.Digest, &r.Response, &r.Refused)
		tx.requests.load(id, r)
		if err == nil {
			r.Response, err = pg.Decompress(r.Response)
		}
		return err
	})
	workers := slices.DeleteFunc(slices.Clone(needs.Workers), func(id string) bool {
		_, known := tx.workers[id]
		if !known {
			tx.workers[id] = false
		}
		return known
	})
	const aliveWorkers = `SELECT id FROM workers WHERE id = ANY($1) AND expires_at > clock_timestamp()`
	read(aliveWorkers, workers, func(rows pgx.Rows) error {
		var id string
		err := rows.Scan(&id)
		tx.workers[id] = true
		return err
	})
}

// scanRecord reads a row whose only column is a record, and returns its UID.
func (tx *Tx) scanRecord(rows pgx.Rows) (string, error) {
	var encoded pgtype.DriverBytes // Decoding copies what it keeps.
	if err := rows.Scan(&encoded); err != nil {
		return "", err
	}
	r := &Record{}
	if err := pg.Decode(encoded, r); err != nil {
		return "", err
	}
	k := r.Key()
	tx.addStored(r, k)
	tx.cache.put(cachedRecord{r, k, len(encoded)})
	return r.UID(), nil
}

// addStored adds a record that was read from the database or the cache to the transaction.
func (tx *Tx) addStored(r *Record, k string) {
	// Without the lock, a row may change between two reads. The first read wins.
	if tx.records.stored[r.UID()] == nil {
		tx.records.load(r.UID(), r)
	}
	tx.uids.load(k, r.UID())
}

// query runs a query in a round trip of its own, unless the batch has already failed.
func (tx *Tx) query(scan func(pgx.Rows) error, sql string, args ...any) {
	tx.awaitPrevious()
	if tx.err != nil || tx.db == nil {
		return
	}
	rows, err := tx.db.Query(tx.ctx, sql, args...)
	tx.err = err
	if err == nil {
		tx.err = pg.EachRow(rows, scan)
	}
}

// strings is query for rows that have one text column.
func (tx *Tx) strings(sql string, args ...any) (all []string) {
	tx.query(func(rows pgx.Rows) error {
		all = append(all, "")
		return rows.Scan(&all[len(all)-1])
	}, sql, args...)
	return all
}
