package bucket

import (
	"hash/maphash"
)

// Lookup returns what a key has taken, and whether it has counted a value. It counts as no use of either.
func (t *Total) Lookup(key, value []byte) (taken int64, hasValue bool) {
	hash := tagOf(maphash.Bytes(t.seed, key))
	t.mu.Lock()
	defer t.mu.Unlock()
	known, member := t.lookUp(hash, value)
	return t.at(known).count, member != 0
}
