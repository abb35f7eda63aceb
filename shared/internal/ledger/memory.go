package ledger

import (
	"context"
	"database/sql"
	"encoding/binary"
	"sync"
)

const (
	// memoryBytes bounds a table's measurements, in memory and in the file alike.
	// The default budget pays for far fewer; beyond it the oldest cost budget again.
	memoryBytes = 4 << 20
	// entryBytes is what an entry takes beside its value.
	entryBytes = 128
	// batchFormat starts each batch, whose entries are a key, a length and a value.
	batchFormat = 1
)

// memory holds the released measurements of a snapshot, so that calls never wait for the file.
type memory struct {
	mu        sync.Mutex
	values    map[[32]byte][]byte
	order     [][32]byte // oldest first
	size      int
	unwritten []byte

	// Only exchange uses these.
	lastRead, lastWritten int64
}

// Recall returns a measurement that was released for this snapshot. The caller must not change it.
func (a *Account) Recall(_ context.Context, key [32]byte) ([]byte, bool, error) {
	a.memory.mu.Lock()
	defer a.memory.mu.Unlock()
	value, found := a.memory.values[key]
	return value, found, nil
}

// Remember keeps released measurements, whose bytes must not change afterwards. The
// first value of a key stays. They reach the file, and other processes, within a second.
func (a *Account) Remember(_ context.Context, measurements map[[32]byte][]byte) error {
	m := &a.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, value := range measurements {
		if m.add(key, value) && len(m.unwritten)+len(value) < memoryBytes/2 {
			m.unwritten = append(binary.AppendUvarint(append(m.unwritten, key[:]...), uint64(len(value))), value...)
		}
	}
	return nil
}

func (m *memory) add(key [32]byte, value []byte) bool {
	if _, found := m.values[key]; found || len(value) > memoryBytes/4 {
		return false
	}
	if m.values == nil {
		m.values = map[[32]byte][]byte{}
	}
	m.values[key], m.order, m.size = value, append(m.order, key), m.size+entryBytes+len(value)
	for ; m.size > memoryBytes; m.order = m.order[1:] {
		m.size -= entryBytes + len(m.values[m.order[0]])
		delete(m.values, m.order[0])
	}
	return true
}

func (m *memory) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values, m.order, m.size, m.unwritten = nil, nil, 0, nil
}

// addBatch skips a format that it does not know, which only costs budget.
func (m *memory) addBatch(batch []byte) error {
	if len(batch) == 0 || batch[0] != batchFormat {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for batch = batch[1:]; len(batch) > 0; {
		var key [32]byte
		batch = batch[copy(key[:], batch):]
		size, n := binary.Uvarint(batch)
		if n <= 0 || size > uint64(len(batch)-n) {
			return ErrCorrupt
		}
		end := n + int(size)
		m.add(key, batch[n:end:end])
		batch = batch[end:]
	}
	return nil
}

// exchange reads the measurements that other processes wrote, and writes ours as one batch.
func (a *Account) exchange() error {
	m := &a.memory
	var batch []byte
	var sealed int64
	err := each(a.db, `SELECT id, seal, batch FROM measurements WHERE id > ? AND id != ? AND snapshot = ? ORDER BY id`,
		[]any{m.lastRead, m.lastWritten, a.snapshot}, []any{&m.lastRead, &sealed, &batch}, func() error {
			if sealed != seal(a.snapshot, batch) {
				return ErrCorrupt
			}
			return m.addBatch(batch)
		})
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.lastRead = max(m.lastRead, m.lastWritten)
	batch, m.unwritten = append([]byte{batchFormat}, m.unwritten...), nil
	m.mu.Unlock()
	if len(batch) == 1 {
		return nil
	}
	return transact(context.Background(), a.db, func(tx *sql.Tx) error {
		err := tx.QueryRow(`INSERT INTO measurements (account, snapshot, seal, batch) VALUES (?, ?, ?, ?) RETURNING id`,
			a.id, a.snapshot, seal(a.snapshot, batch), batch).Scan(&m.lastWritten)
		if err != nil {
			return err
		}
		_, err = tx.Exec(`DELETE FROM measurements WHERE id IN (SELECT id FROM
			(SELECT id, sum(length(batch) + ?) OVER (ORDER BY id DESC) AS newer FROM measurements WHERE account = ?) WHERE newer > ?)`,
			entryBytes, a.id, memoryBytes)
		return err
	})
}
