package redislimit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/limits/durable"
)

// Taken returns what each key of a total has taken.
func (l *Limiter) Taken(keys [][]byte, _ time.Duration) (counts []int64, err error) {
	if l.algorithm.(*totals).importing.Load() {
		return nil, errHeld
	}
	counts = make([]int64, len(keys))
	err = l.Store.Do(func(ctx context.Context, c rueidis.Client) (err error) {
		commands := make(rueidis.Commands, len(keys))
		for i, key := range keys {
			commands[i] = c.B().Hget().Key(l.keyOf(durable.DigestOf(key))).Field("n").Build()
		}
		for i, result := range c.DoMulti(ctx, commands...) {
			count, failure := result.AsInt64()
			counts[i] = count
			if !rueidis.IsRedisNil(failure) {
				err = cmp.Or(err, failure)
			}
		}
		return err
	})
	return counts, err
}

// Has reports whether a key of a total has counted a value.
func (l *Limiter) Has(key, value []byte, _ time.Duration) (has bool, err error) {
	member := durable.DigestOf(value)
	command := func(c rueidis.Client) rueidis.Completed {
		return c.B().Hexists().Key(l.keyOf(durable.DigestOf(key))).Field("v" + string(member.Bytes())).Build()
	}
	err = l.Store.Do(func(ctx context.Context, c rueidis.Client) (err error) {
		has, err = c.Do(ctx, command(c)).AsBool()
		return err
	})
	return has, err
}

// Find returns the digests in the store that start with prefix. For a total, those include the keys that it has lost.
func (l *Limiter) Find(ctx context.Context, prefix []byte) (found []durable.Digest, err error) {
	add := func(keys []string) error {
		for _, key := range keys {
			_, tag, _ := strings.Cut(strings.TrimPrefix(key, l.prefix), "{")
			digest, err := base64.RawURLEncoding.DecodeString(strings.TrimSuffix(tag, "}"))
			if len(digest) == len(durable.Digest{}) && err == nil && bytes.HasPrefix(digest, prefix) {
				found = append(found, durable.Digest(digest))
			}
		}
		return nil
	}
	err = l.scan(ctx, add)
	t, isTotal := l.algorithm.(*totals)
	if err != nil || !isTotal {
		return found, err
	}
	err = t.scanIndex(ctx, "k{"+base64.RawURLEncoding.EncodeToString(prefix)+"*", add)
	if len(found) == 0 {
		// The index may have been lost too. It knows a reset by the start of the digest alone, so any rest will do.
		found = make([]durable.Digest, 1)
		copy(found[0][:], prefix)
		found[0][len(found[0])-1] = 1 // the zero Digest would be all keys
	}
	return found, err
}

// scanIndex hands the index's fields that match a pattern to each, between their values.
func (t *totals) scanIndex(ctx context.Context, pattern string, each func([]string) error) (err error) {
	for page, more := (rueidis.ScanEntry{}), true; more && err == nil; more = page.Cursor != 0 {
		err = t.Store.DoWithin(backgroundTimeout, func(ctx context.Context, c rueidis.Client) (err error) {
			command := c.B().Hscan().Key(t.indexKeys()[0]).Cursor(page.Cursor).Match(pattern).Count(500)
			page, err = c.Do(ctx, command.Build()).AsScanEntry()
			return err
		})
		err = errors.Join(err, ctx.Err(), each(page.Elements))
	}
	return err
}
