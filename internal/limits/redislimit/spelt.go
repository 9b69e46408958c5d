package redislimit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
)

// A total is marked as "spelt" if it may have counts under keys as they were sent, and not decoded.

func (l *Limiter) speltKey() string { return l.prefix + "spelt" }

// IsSpelt reports whether the total has the mark.
func (l *Limiter) IsSpelt() (marked bool, err error) {
	err = l.Store.DoWithin(backgroundTimeout, func(ctx context.Context, c rueidis.Client) (err error) {
		marked, err = c.Do(ctx, c.B().Exists().Key(l.speltKey()).Build()).AsBool()
		return err
	})
	return marked, err
}

// SetSpelt gives the total the mark, or removes it.
func (l *Limiter) SetSpelt(marked bool) error {
	return l.Store.DoWithin(backgroundTimeout, func(ctx context.Context, c rueidis.Client) error {
		if marked {
			return c.Do(ctx, c.B().Set().Key(l.speltKey()).Value("1").Build()).Error()
		}
		return c.Do(ctx, c.B().Del().Key(l.speltKey()).Build()).Error()
	})
}

var errFound = errors.New("a key has no stamp")

// FindSpelt is IsSpelt, but first marks a total that has a key from 0.1.0. Such a key is known by having no stamp,
// so this must come before Retime.
func (l *Limiter) FindSpelt(ctx context.Context) (bool, error) {
	if marked, err := l.IsSpelt(); marked || err != nil {
		return marked, err
	}
	return l.markIfFound(l.scan(ctx, func(keys []string) error { return l.findUnstamped(backgroundTimeout, keys) }))
}

// FindSpeltAt looks at one key, which is about to get its stamp before FindSpelt has ended.
func (l *Limiter) FindSpeltAt(key []byte) (bool, error) {
	return l.markIfFound(l.findUnstamped(l.Store.Timeout, []string{l.keyOf(durable.DigestOf(key))}))
}

func (l *Limiter) markIfFound(err error) (bool, error) {
	if !errors.Is(err, errFound) {
		return false, err
	}
	return true, l.SetSpelt(true)
}

func (l *Limiter) findUnstamped(limit time.Duration, keys []string) error {
	keys = slices.DeleteFunc(keys, func(key string) bool { return !strings.HasSuffix(key, "}") })
	if len(keys) == 0 {
		return nil
	}
	var results []rueidis.RedisResult
	err := l.Store.DoWithin(limit, func(ctx context.Context, c rueidis.Client) error {
		commands := make(rueidis.Commands, len(keys))
		for i, key := range keys {
			commands[i] = c.B().Hmget().Key(key).Field("n", "at").Build()
		}
		results = c.DoMulti(ctx, commands...)
		for _, result := range results {
			if err := result.Error(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, result := range results {
		if fields, _ := result.ToArray(); len(fields) == 2 && !fields[0].IsNil() && fields[1].IsNil() {
			return errFound
		}
	}
	return nil
}

// IsRefusing reports whether the node would refuse a request by itself, without asking the store.
func (l *Limiter) IsRefusing(req bucket.Request) bool {
	s := l.lockSlot(&req)
	defer s.unlock()
	_, refused := l.cachedDecision(s, &req)
	return refused
}

// IsHeld reports whether a lookup has failed only because a node's own counts have yet to reach the store.
func IsHeld(err error) bool { return errors.Is(err, errHeld) }
