package zones

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/limits/keys"
	"github.com/edge/edge/plugin"
)

// maxPendingResets bounds the resets that wait for their key. The oldest gives way.
const maxPendingResets = 1024

// hiddenKeys is what a zone knows of the keys that operators name by their digests. It outlives reloads.
// The engines in memory need the key itself, so what an operator asks takes effect at the key's next request.
type hiddenKeys struct {
	// byScript says that a script has given the zone a key that is a credential.
	byScript atomic.Bool
	resets   atomic.Pointer[[]keys.Digest] // nil if none is pending

	mu   sync.Mutex
	seen map[keys.Digest]string // the keys of overrides
}

// digestResetter is an engine that stores its keys as digests.
type digestResetter interface {
	Find(ctx context.Context, prefix []byte) ([]durable.Digest, error)
	ResetDigest(ctx context.Context, key durable.Digest, now time.Duration) error
}

// recognise applies to a demand's key what operators have asked for its digest.
func (z *Zone) recognise(r plugin.Request, o *Demand) {
	current := z.overrides.Load()
	resets := z.hidden.resets.Load()
	if resets == nil && (current == nil || len(current.byDigest) == 0) {
		return
	}
	digest := keys.DigestOf(o.Key)
	if current != nil && current.has(digest) {
		z.learn(digest, string(o.Key))
	}
	if resets != nil && slices.Contains(*resets, digest) {
		if err := z.finishReset(r.Context(), digest, o); err != nil {
			r.Logf(plugin.Error, "cannot finish the reset of %v in zone %q: %v", digest, z.Name, err)
		}
	}
}

func (o *overrides) has(digest keys.Digest) bool {
	_, ok := o.byDigest[digest]
	return ok
}

// learn makes the override for a digest one for its key.
func (z *Zone) learn(digest keys.Digest, key string) {
	z.state.reconfigure(func() {
		old := z.overrides.Load()
		if old == nil || !old.has(digest) {
			return
		}
		next := &overrides{old.zone, maps.Clone(old.byKey), maps.Clone(old.byDigest)}
		next.byKey[key] = next.byDigest[digest]
		delete(next.byDigest, digest)
		z.overrides.Store(next)
		z.hidden.mu.Lock()
		defer z.hidden.mu.Unlock()
		z.hidden.seen[digest] = key
	})
}

// resolve makes those of o's overrides for digests whose keys have been seen ones for the keys. It forgets all others.
func (h *hiddenKeys) resolve(o *overrides) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.seen, func(digest keys.Digest, _ string) bool { return !o.has(digest) })
	for digest, key := range h.seen {
		o.byKey[key] = o.byDigest[digest]
		delete(o.byDigest, digest)
	}
}

// resetDigest forgets at once what a disk or a store has of a key, and leaves the rest to finishReset.
func (z *Zone) resetDigest(ctx context.Context, digest keys.Digest) error {
	if engine, ok := z.engine.(digestResetter); ok {
		found, err := engine.Find(ctx, digest[:])
		for _, key := range found {
			err = errors.Join(err, engine.ResetDigest(ctx, key, z.now()))
		}
		if err != nil {
			return err
		}
	}
	h := z.hidden
	h.mu.Lock()
	defer h.mu.Unlock()
	pending := h.pendingBut(digest)
	pending = append(pending[max(len(pending)+1-maxPendingResets, 0):], digest)
	h.resets.Store(&pending)
	return nil
}

func (z *Zone) finishReset(ctx context.Context, digest keys.Digest, o *Demand) error {
	if !z.resetInMemory(ctx, digest, o.Key) {
		return nil
	}
	return z.resetSpellings(ctx, o.Key, o.SentKey)
}

// resetInMemory reports whether the reset was still pending. The key's other requests wait for it.
func (z *Zone) resetInMemory(ctx context.Context, digest keys.Digest, key []byte) bool {
	h := z.hidden
	h.mu.Lock()
	defer h.mu.Unlock()
	if pending := h.resets.Load(); pending == nil || !slices.Contains(*pending, digest) {
		return false
	}
	if z.state.disk == nil {
		_ = z.state.engine.Reset(ctx, key, z.now()) // only a disk can fail
	}
	rest := h.pendingBut(digest)
	if len(rest) == 0 {
		h.resets.Store(nil)
	} else {
		h.resets.Store(&rest)
	}
	return true
}

func (h *hiddenKeys) pendingBut(digest keys.Digest) []keys.Digest {
	pending := h.resets.Load()
	if pending == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(*pending), func(other keys.Digest) bool { return other == digest })
}
