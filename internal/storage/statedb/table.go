package statedb

import (
	"bytes"
	"iter"

	bolt "go.etcd.io/bbolt"
)

// Table is the records of one name, during a View or an Update. The slices that
// it returns last only that long, and those given to Put must not change.
type Table struct{ records *bolt.Bucket }

// Beside returns another table, in the same transaction. In a View, one that was never written is empty.
func (t Table) Beside(name string) (Table, error) {
	if t.records == nil {
		return t, nil
	}
	tx := t.records.Tx()
	if !tx.Writable() {
		return Table{tx.Bucket([]byte(name))}, nil
	}
	records, err := tx.CreateBucketIfNotExists([]byte(name))
	return Table{records}, err
}

// Get returns nil for a key that is missing.
func (t Table) Get(key []byte) []byte {
	if t.records == nil {
		return nil
	}
	return t.records.Get(key)
}

// Put takes a key of 1 to 32,768 bytes.
func (t Table) Put(key, value []byte) error { return t.records.Put(key, value) }

// Delete removes a key, if it is there.
func (t Table) Delete(key []byte) error { return t.records.Delete(key) }

// Dense has this commit fill the table's pages, which suits keys that mostly rise.
func (t Table) Dense() { t.records.FillPercent = 0.9 }

// Prefixed yields the records whose keys start with prefix, in order of key. The table must not change meanwhile.
func (t Table) Prefixed(prefix []byte) iter.Seq2[[]byte, []byte] { return t.From(prefix, prefix) }

// From is Prefixed without the keys that sort before start.
func (t Table) From(prefix, start []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if t.records == nil {
			return
		}
		c := t.records.Cursor()
		for key, value := c.Seek(start); key != nil && bytes.HasPrefix(key, prefix) && yield(key, value); {
			key, value = c.Next()
		}
	}
}

// Backward yields every record, the last key first. The table must not change meanwhile.
func (t Table) Backward() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if t.records == nil {
			return
		}
		c := t.records.Cursor()
		for key, value := c.Last(); key != nil && yield(key, value); {
			key, value = c.Prev()
		}
	}
}

// DeletePrefixed removes the records whose keys start with prefix.
func (t Table) DeletePrefixed(prefix []byte) error {
	c := t.records.Cursor()
	for key, _ := c.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, _ = c.Seek(key) {
		key = bytes.Clone(key)
		if err := c.Delete(); err != nil {
			return err
		}
	}
	return nil
}
