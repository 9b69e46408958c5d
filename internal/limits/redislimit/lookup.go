package redislimit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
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

// Find returns the digests in the store that start with prefix.
func (l *Limiter) Find(ctx context.Context, prefix []byte) (found []durable.Digest, err error) {
	start := l.prefix + "{"
	err = l.scan(ctx, func(keys []string) error {
		for _, key := range keys {
			digest, err := base64.RawURLEncoding.DecodeString(strings.TrimSuffix(strings.TrimPrefix(key, start), "}"))
			if len(digest) == len(durable.Digest{}) && err == nil && bytes.HasPrefix(digest, prefix) {
				found = append(found, durable.Digest(digest))
			}
		}
		return nil
	})
	return found, err
}
