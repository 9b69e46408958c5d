package redislimit

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/bucket"
)

// Retime gives every key of the zone the window, idle time or rate that is now configured, unless a node has.
// A request would do that for its own key, but by then Redis may have expired the key by the old setting.
// It also puts a total's keys in its index, if they were counted without one.
func (l *Limiter) Retime(ctx context.Context) error {
	if l.Algorithm == bucket.Concurrent {
		return nil
	}
	key := l.prefix + "setting"
	wanted := fmt.Sprint(l.Window.Microseconds(), l.Rate.Count, l.Rate.Per.Microseconds())
	var found string
	err := l.Store.DoWithin(backgroundTimeout, func(ctx context.Context, c rueidis.Client) (err error) {
		found, err = c.Do(ctx, c.B().Get().Key(key).Build()).ToString()
		return err
	})
	if found == wanted || err != nil && !errors.Is(err, rueidis.Nil) {
		return err
	}
	err = l.scan(ctx, func(keys []string) error {
		return tryAll(keys, func(key string) error {
			if !strings.HasSuffix(key, "}") {
				return nil
			}
			return l.visit(key)
		})
	})
	if err != nil {
		return err
	}
	return l.Store.DoWithin(backgroundTimeout, func(ctx context.Context, c rueidis.Client) error {
		return c.Do(ctx, c.B().Set().Key(key).Value(wanted).Build()).Error()
	})
}
