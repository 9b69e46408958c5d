package redislimit

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/limits/durable"
)

const resetTimeout = 5 * time.Second // for each call

// Reset implements [bucket.Engine]. Other nodes may refuse a busy key for up to a second more.
func (l *Limiter) Reset(ctx context.Context, key []byte, now time.Duration) error {
	defer l.forget()
	var err error
	if key == nil {
		err = l.unlinkAll(ctx)
	} else {
		err = l.unlink(l.keysOf(l.keyOf(durable.DigestOf(key))))
	}
	if err != nil {
		return err
	}
	return l.Local.Reset(ctx, key, now)
}

func (l *Limiter) unlinkAll(ctx context.Context) error {
	var servers map[string]rueidis.Client
	err := l.Store.Do(func(_ context.Context, c rueidis.Client) error {
		servers = c.Nodes()
		return nil
	})
	for _, server := range servers {
		for page, more := (rueidis.ScanEntry{}), true; more && err == nil; more = page.Cursor != 0 {
			err = l.Store.DoWithin(resetTimeout, func(ctx context.Context, c rueidis.Client) (err error) {
				page, err = server.Do(ctx, c.B().Scan().Cursor(page.Cursor).Match(l.prefix+"*").Count(500).Build()).
					AsScanEntry()
				return err
			})
			err = errors.Join(err, ctx.Err(), l.unlink(page.Elements))
		}
	}
	return err
}

// unlink removes each key together with its partner, so that no script sees one alone.
func (l *Limiter) unlink(keys []string) error {
	return l.Store.DoWithin(resetTimeout, func(ctx context.Context, c rueidis.Client) (err error) {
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
