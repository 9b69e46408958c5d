package zones

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/limits/keys"
	"github.com/edge/edge/internal/limits/redislimit"
)

// A total may have counts under a key as it was sent: from 0.1.0, or from a time when the zone was verbatim.
// They are stored under digests, so they cannot be listed and moved. They stay where they are, where open
// claims still find them, and each charge has that much less stock.

const (
	maxSpeltKeys = 1024
	// maxCountedSpellings bounds those of a key that are remembered to have a count.
	maxCountedSpellings = 512
	// maxSentSpellings and maxSentLength bound those that are remembered to have been looked up.
	maxSentSpellings, maxSentLength = 4, 1024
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
	plainDisk atomic.Pointer[durable.Counter] // one that is known to have no such counts

	mu    sync.Mutex
	byKey map[string]speltCount
}

type speltCount struct {
	taken   int64
	counted [][]byte  // the spellings that have a count
	sent    [][]byte  // those that requests have had looked up
	expires time.Time // zero until all of the key's spellings have been
}

// addOtherSpellings changes a total's request so that the counts under other spellings hold for it.
func (z *Zone) addOtherSpellings(req *bucket.Request, o *Demand) error {
	if spelt, err := z.mayBeSpelt(o.Key); !spelt || err != nil {
		return err
	}
	count := z.spellings.get(o.Key)
	whole := req.Max
	req.Max = max(whole-count.taken, 0)
	if z.isRefusing(*req, o, &count) {
		return nil
	}
	if z.isOutdated(&count, o) {
		fresh, err := z.countSpellings(count, o.Key, o.SentKey)
		if err != nil {
			return err
		}
		count = fresh
		z.spellings.put(o.Key, count)
		req.Max = max(whole-count.taken, 0)
	}
	if o.SentValue == nil || !count.mayHaveAsSent(o) {
		return nil
	}
	known, err := z.engine.(countReader).Has(o.SentKey, o.SentValue, req.Now)
	if known {
		req.Key = o.SentKey
		req.Value = o.SentValue
	}
	return err
}

// mayHaveAsSent reports whether a distinct value may have been counted as it is sent, and not as it is decoded.
func (c *speltCount) mayHaveAsSent(o *Demand) bool {
	if bytes.Equal(o.SentKey, o.Key) {
		return !bytes.Equal(o.SentValue, o.Value)
	}
	return contains(c.counted, o.SentKey)
}

// isRefusing reports whether the node refuses a request without asking its store, whatever a lookup would find.
func (z *Zone) isRefusing(req bucket.Request, o *Demand, count *speltCount) bool {
	shared, ok := z.engine.(*redislimit.Limiter)
	if !ok || !shared.IsRefusing(req) {
		return false
	}
	if o.SentValue == nil || !count.mayHaveAsSent(o) {
		return true
	}
	req.Value = o.SentValue
	return bytes.Equal(o.SentKey, o.Key) && shared.IsRefusing(req)
}

func (z *Zone) isOutdated(count *speltCount, o *Demand) bool {
	isOther := !bytes.Equal(o.SentKey, o.Key)
	if count.expires.IsZero() || isOther && !contains(count.sent, o.SentKey) {
		return true
	}
	return (isOther || count.counted != nil) && !z.clock.Now().Before(count.expires)
}

// isStoreDown reports whether a charge is for the store's on_error to decide.
func (z *Zone) isStoreDown() bool {
	shared, ok := z.engine.(*redislimit.Limiter)
	return ok && !shared.Store.Healthy()
}

// countSpellings looks up the spelling that was sent, those that have had a count, and the first time all others.
func (z *Zone) countSpellings(old speltCount, key, sent []byte) (speltCount, error) {
	now := z.clock.Now()
	others := slices.Clip(old.counted)
	if old.expires.IsZero() {
		others = z.format.Spellings(key)
	}
	count := speltCount{expires: now.Add(spellingsTTL)}
	if sent != nil && !bytes.Equal(sent, key) {
		sent = bytes.Clone(sent)
		if !contains(others, sent) {
			others = append(others, sent)
		}
		if len(sent) <= maxSentLength {
			count.sent = [][]byte{sent}
		}
	}
	if now.Before(old.expires) {
		count.sent = append(count.sent, old.sent[:min(len(old.sent), maxSentSpellings-1)]...)
		count.expires = old.expires
	}
	if len(others) == 0 {
		return count, nil
	}
	taken, err := z.engine.(countReader).Taken(others, z.now())
	for i, n := range taken {
		count.taken += n
		if n > 0 && len(count.counted) < maxCountedSpellings {
			count.counted = append(count.counted, others[i])
		}
	}
	return count, err
}

// resetSpellings forgets the counts under a key's other spellings.
func (z *Zone) resetSpellings(ctx context.Context, key, sent []byte) error {
	if !z.KeyOptions.Decode {
		return nil
	}
	found, err := z.countSpellings(speltCount{}, key, sent)
	if redislimit.IsHeld(err) {
		return nil // the reset is what lets the counts in
	}
	for _, text := range slices.Concat(found.counted, z.spellings.get(key).counted) {
		err = errors.Join(err, z.engine.Reset(ctx, text, z.now()))
	}
	if err == nil {
		z.spellings.put(key, speltCount{})
	}
	return err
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
	if count.expires.IsZero() || len(key) > keys.MaxSpeltLength {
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
