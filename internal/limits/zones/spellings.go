package zones

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/keys"
	"github.com/edge/edge/internal/limits/redislimit"
)

// A total may have counts under a key as it was sent: from 0.1.0, or from a time when the zone was verbatim.
// They are stored under digests, so they cannot be listed and moved. They stay where they are, where open
// claims still find them, and each charge has that much less stock.

const (
	maxSpeltKeys = 1024
	// maxOddSpellings bounds those of a key that no usual client writes, and that were found to have a count.
	maxOddSpellings = 16
	// spellingsTTL is how long their sum is trusted. It can only fall, so an old one errs on the safe side.
	spellingsTTL = time.Second
)

// countReader is what the engine of a total tells of its counts.
type countReader interface {
	Taken(texts [][]byte, now time.Duration) ([]int64, error)
	Has(key, value []byte, now time.Duration) (bool, error)
}

// spellings remembers what keys have taken under other spellings, so that a flood does not ask for it each time.
type spellings struct {
	mu    sync.Mutex
	byKey map[string]speltCount
}

type speltCount struct {
	taken   int64
	asked   [][]byte
	counted [][]byte // those of them that have a count
	expires time.Time
}

// addOtherSpellings changes a total's request so that the counts under other spellings hold for it.
func (z *Zone) addOtherSpellings(req *bucket.Request, o *Demand) error {
	reader := z.engine.(countReader)
	if o.SentValue != nil && (!bytes.Equal(o.SentKey, o.Key) || !bytes.Equal(o.SentValue, o.Value)) {
		known, err := reader.Has(o.SentKey, o.SentValue, req.Now)
		if known {
			req.Key = o.SentKey
			req.Value = o.SentValue
		}
		if known || err != nil {
			return err
		}
	}
	count := z.spellings.get(o.Key)
	isNew := !bytes.Equal(o.SentKey, o.Key) && !contains(count.asked, o.SentKey)
	if isNew || !z.clock.Now().Before(count.expires) {
		fresh, err := z.countSpellings(reader, z.otherSpellings(o.Key, o.SentKey), req.Now)
		if err != nil {
			return err
		}
		count = fresh
		z.spellings.put(o.Key, count)
	}
	req.Max = max(req.Max-count.taken, 0)
	return nil
}

// isStoreDown reports whether a charge is for the store's on_error to decide.
func (z *Zone) isStoreDown() bool {
	shared, ok := z.engine.(*redislimit.Limiter)
	return ok && !shared.Store.Healthy()
}

// otherSpellings returns the usual ones, those that are known to have a count, and the one that was sent.
func (z *Zone) otherSpellings(key, sent []byte) [][]byte {
	others := z.format.Spellings(key)
	add := func(text []byte) {
		if text != nil && !bytes.Equal(text, key) && !contains(others, text) {
			others = append(others, bytes.Clone(text))
		}
	}
	for _, text := range z.spellings.get(key).counted {
		add(text)
	}
	add(sent)
	return others
}

func (z *Zone) countSpellings(reader countReader, others [][]byte, now time.Duration) (speltCount, error) {
	if others == nil {
		return speltCount{}, nil
	}
	count := speltCount{asked: others, expires: z.clock.Now().Add(spellingsTTL)}
	taken, err := reader.Taken(others, now)
	for i, n := range taken {
		count.taken += n
		if n > 0 && len(count.counted) < maxOddSpellings {
			count.counted = append(count.counted, others[i])
		}
	}
	return count, err
}

// resetSpellings forgets the counts under a key's other spellings.
func (z *Zone) resetSpellings(ctx context.Context, key, sent []byte) error {
	if !z.format.Decode {
		return nil
	}
	for _, text := range z.otherSpellings(key, sent) {
		if err := z.engine.Reset(ctx, text, z.now()); err != nil {
			return err
		}
	}
	z.spellings.put(key, speltCount{})
	return nil
}

func contains(texts [][]byte, text []byte) bool {
	return slices.ContainsFunc(texts, func(other []byte) bool { return bytes.Equal(other, text) })
}

func (s *spellings) get(key []byte) speltCount {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byKey[string(key)]
}

func (s *spellings) put(key []byte, count speltCount) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if count.asked == nil || len(key) > keys.MaxSpeltLength {
		delete(s.byKey, string(key))
		return
	}
	if len(s.byKey) >= maxSpeltKeys {
		maps.DeleteFunc(s.byKey, func(_ string, c speltCount) bool { return c.taken == 0 })
		if len(s.byKey) > maxSpeltKeys/2 {
			s.byKey = nil
		}
	}
	if s.byKey == nil {
		s.byKey = map[string]speltCount{}
	}
	s.byKey[string(key)] = count
}

func (s *spellings) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byKey = nil
}
