package redislimit

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/modapi/registry"
)

// keyLossShown is how long after a request for a lost key the zone is said to have one.
const keyLossShown = time.Minute

// Loss returns what this node last found the store to have lost.
func (l *Limiter) Loss() registry.Loss {
	t, isTotal := l.algorithm.(*totals)
	if !isTotal {
		return ""
	}
	switch {
	case t.zoneState.Load() == doubted:
		return registry.AllLost
	case t.zoneState.Load() == zoneLost:
		return registry.RestLost
	case int64(t.Now()) < t.keyLostUntil.Load():
		return registry.SomeLost
	}
	return ""
}

// reset forgets a key's count, or every key's for the zero Digest, and ends the refusal that follows a loss.
func (t *totals) reset(ctx context.Context, key durable.Digest) error {
	if t.importing.Load() && !t.importMetLoss.Load() {
		return errors.New("the counts on this node's disk have yet to reach the store")
	}
	defer t.Witness.Save()
	t.keyLostUntil.Store(0)
	if key.Bytes() != nil {
		err := t.mustTransact(backgroundTimeout, t.keyOf(key), "reset")
		if err == nil && t.Loss() != "" {
			_, _ = t.report("check") // for the answer to the operator; the next Watch would do too
		}
		return err
	}
	// Without the hold, each key would look lost from when it is removed until the index is.
	x, err := t.report("hold")
	if err != nil {
		return err
	}
	if x.state == zoneLost {
		return t.resetLostKeys(ctx, x.epoch)
	}
	if err := t.scan(ctx, t.unlink); err != nil {
		return err
	}
	_, err = t.report("reset")
	return err
}

// resetLostKeys spares the keys that have been reset since a loss, because they have been sold from since.
func (t *totals) resetLostKeys(ctx context.Context, epoch int64) error {
	recovered := map[string]bool{}
	err := t.scanIndex(ctx, "o*", func(pairs []string) error {
		for pair := range slices.Chunk(pairs, 2) {
			recovered[pair[0][1:]] = pair[1] == strconv.FormatInt(epoch, 10)
		}
		return nil
	})
	if err != nil {
		return err
	}
	isSpared := func(name string) bool {
		_, tag, isKey := strings.Cut(strings.TrimPrefix(name, t.prefix), "{")
		return !isKey || recovered[tag[:min(len(tag), shownTag)]]
	}
	err = t.scan(ctx, func(keys []string) error { return t.unlink(slices.DeleteFunc(keys, isSpared)) })
	if err == nil {
		err = t.scanIndex(ctx, "k*", func(pairs []string) error { return t.unlist(slices.DeleteFunc(pairs, isSpared)) })
	}
	if err == nil {
		_, err = t.report("recover")
	}
	return err
}

// shownTag is the START of total.lua.
const shownTag = 8

func (t *totals) unlist(fields []string) error {
	if len(fields) == 0 {
		return nil
	}
	return t.Store.DoWithin(backgroundTimeout, func(ctx context.Context, c rueidis.Client) error {
		return c.Do(ctx, c.B().Hdel().Key(t.indexKeys()[0]).Field(fields...).Build()).Error()
	})
}
