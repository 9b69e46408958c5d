package registry

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/edge/edge/plugin"
)

const (
	keySlots     = 256
	maxKeyLength = 128 // of which more is not shown
)

// KeyCount is a key and roughly how often it was refused.
type KeyCount struct {
	Key     string
	Refused int64
}

// topKeys finds the frequent keys in fixed memory. Each slot holds a majority vote among the keys that hash to it.
type topKeys struct {
	seed  maphash.Seed
	slots [keySlots]keySlot
}

type keySlot struct {
	sync.Mutex
	key         []byte
	lead, count int64
}

func keepTopKeys(c plugin.Config, name string) *topKeys {
	return plugin.Keep(c, name, func(old *topKeys) *topKeys { return cmp.Or(old, &topKeys{seed: maphash.MakeSeed()}) })
}

func (t *topKeys) add(key []byte) {
	if len(key) == 0 {
		return
	}
	key = key[:min(len(key), maxKeyLength)]
	slot := &t.slots[maphash.Bytes(t.seed, key)%keySlots]
	if !slot.TryLock() {
		return // a flood is better undercounted than queued for
	}
	defer slot.Unlock()
	switch {
	case string(slot.key) == string(key):
		slot.lead++
		slot.count++
	case slot.lead > 0:
		slot.lead--
	default:
		slot.key = append(slot.key[:0], key...)
		slot.lead = 1
		slot.count = 1
	}
}

func (t *topKeys) each(f func(*keySlot)) {
	for i := range t.slots {
		slot := &t.slots[i]
		slot.Lock()
		f(slot)
		slot.Unlock()
	}
}

func (t *topKeys) halve() {
	t.each(func(s *keySlot) {
		s.lead = s.lead / 2
		s.count = s.count / 2
	})
}

func (t *topKeys) top(n int) (keys []KeyCount) {
	t.each(func(s *keySlot) {
		if s.count > 0 {
			keys = append(keys, KeyCount{string(s.key), s.count})
		}
	})
	slices.SortFunc(keys, func(a, b KeyCount) int {
		return cmp.Or(cmp.Compare(b.Refused, a.Refused), cmp.Compare(a.Key, b.Key))
	})
	return keys[:min(n, len(keys))]
}
