package redislimit

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/limits/durable"
)

// Reset implements [bucket.Engine]. Other nodes may refuse a busy key for up to a second more.
func (l *Limiter) Reset(ctx context.Context, key []byte, now time.Duration) error {
	if err := l.ResetDigest(ctx, durable.DigestOf(key), now); err != nil {
		return err
	}
	return l.Local.Reset(ctx, key, now)
}

// ResetDigest resets, in the store alone, a key that is known by its digest. The zero Digest is all keys.
func (l *Limiter) ResetDigest(ctx context.Context, key durable.Digest, _ time.Duration) error {
	defer l.forget()
	if t, ok := l.algorithm.(*totals); ok {
		return t.reset(ctx, key)
	}
	if key.Bytes() == nil {
		return l.scan(ctx, l.unlink)
	}
	return l.unlink(l.keysOf(l.keyOf(key)))
}

// scan hands the keys of the zone's counts to each, a page at a time.
func (l *Limiter) scan(ctx context.Context, each func(keys []string) error) error {
	return l.Store.Scan(ctx, l.prefix+"{*", each)
}

// unlink removes each key together with its partner, so that no script sees one alone.
func (l *Limiter) unlink(keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	return l.Store.DoWithin(backgroundTimeout, func(ctx context.Context, c rueidis.Client) (err error) {
		commands := make(rueidis.Commands, len(keys))
		for i, key := range keys {
			commands[i] = c.B().Unlink().Key(l.keysOf(strings.TrimSuffix(key, ":ends"))...).Build()
		}
		for _, result := range c.DoMulti(ctx, commands...) {
			err = cmp.Or(err, result.Error())
		}
		return err
	})
}
