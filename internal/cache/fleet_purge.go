package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/plugin"
)

// The purges of a zone are a stream, PREFIX cache-purges:ZONE, of the fields node, prefix and key.
// Each node follows it, and notes in cursorFile how far it has got, so that it misses none while it is away.
const (
	streamLength = "10000"
	followEvery  = 200 * time.Millisecond
	purgeTimeout = 2 * time.Second

	cursorFile   = "/purges.edge-cursor"
	cursorFormat = "1 "
)

// Purge is [Cache.Purge] for every level of every node.
func (f *Fleet) Purge(ctx context.Context, key string, prefix bool) (removed int, err error) {
	// Redis first, or a node would fetch back what it has just purged.
	err = f.broadcast(ctx, key, prefix, purgeTimeout)
	if err != nil {
		err = fmt.Errorf("only this node is purged, so repeat it: store %q: %w", f.store.Name, err)
	}
	removed, hereErr := f.cache.Purge(ctx, key, prefix)
	return removed, errors.Join(err, hereErr)
}

// broadcast purges Redis, and has the other nodes follow. Each call to Redis may take timeout.
func (f *Fleet) broadcast(ctx context.Context, key string, prefix bool, timeout time.Duration) (err error) {
	if prefix {
		err = f.deletePrefixed(ctx, key)
	} else {
		err = f.unlink([]string{f.nameOf([]byte(key))}, timeout)
	}
	if err != nil {
		return err
	}
	return f.store.DoWithin(timeout, func(ctx context.Context, c rueidis.Client) error {
		return c.Do(ctx, c.B().Xadd().Key(f.purges).Maxlen().Almost().Threshold(streamLength).Id("*").FieldValue().
			FieldValue("node", f.cache.purges.node).FieldValue("prefix", strconv.FormatBool(prefix)).
			FieldValue("key", key).Build()).Error()
	})
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

func (f *Fleet) deletePrefixed(ctx context.Context, key string) error {
	return f.store.Scan(ctx, globEscaper.Replace(f.entries+key)+"*", func(names []string) error {
		return f.unlink(names, purgeTimeout)
	})
}

func (f *Fleet) unlink(names []string, timeout time.Duration) error {
	return f.store.DoWithin(timeout, func(ctx context.Context, c rueidis.Client) error {
		commands := make(rueidis.Commands, len(names))
		for i, name := range names {
			commands[i] = c.B().Unlink().Key(name).Build()
		}
		for _, result := range c.DoMulti(ctx, commands...) {
			if err := result.Error(); err != nil {
				return err
			}
		}
		return nil
	})
}

// followScript lists the purges after a cursor, four words each. If some have been trimmed away, one of everything
// stands for them.
var followScript = rueidis.NewLuaScript(`
local full = redis.call('XLEN', KEYS[1]) >= tonumber(ARGV[2])
if full and #redis.call('XRANGE', KEYS[1], '-', ARGV[1], 'COUNT', 1) == 0 then
	return {redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1][1], '', 'true', ''}
end
local words = {}
for _, purge in ipairs(redis.call('XRANGE', KEYS[1], ARGV[1], '+', 'COUNT', 500)) do
	if purge[1] ~= ARGV[1] then
		for _, word in ipairs{purge[1], purge[2][2], purge[2][4], purge[2][6]} do words[#words + 1] = word end
	end
end
return words`)

// Follow repeats here the purges of the other nodes, until ctx ends.
func (f *Fleet) Follow(ctx context.Context) {
	path := f.cache.dir + cursorFile
	text, _ := disk.Call(path, disk.Long, func() ([]byte, error) { return os.ReadFile(path) }, nil)
	cursor, known := strings.CutPrefix(string(text), cursorFormat)
	at, serial, _ := strings.Cut(cursor, "-")
	if !known || at == "" || serial == "" || strings.Trim(at+serial, "0123456789") != "" {
		// A stream's IDs are Redis's time, from which this node's may differ a little.
		cursor = milliseconds(f.cache.clock.Now().Add(-time.Minute).UnixMilli()) + "-0"
	}
	for saved, going := "", true; going; going = plugin.Sleep(ctx, f.cache.clock, followEvery) {
		f.repeatWithdrawals(ctx)
		cursor = f.catchUp(ctx, cursor)
		if cursor != saved && saveCursor(path, cursor) {
			saved = cursor
		}
	}
}

func saveCursor(path, cursor string) bool {
	err := disk.Do(path, disk.Brief, func() error {
		if err := os.WriteFile(path+tempSuffix, []byte(cursorFormat+cursor), 0o600); err != nil {
			return err
		}
		return os.Rename(path+tempSuffix, path)
	})
	return err == nil
}

func (f *Fleet) catchUp(ctx context.Context, cursor string) string {
	var words []string
	// If this fails, the next round tries again.
	_ = f.store.DoWithin(purgeTimeout, func(ctx context.Context, c rueidis.Client) (err error) {
		words, err = followScript.Exec(ctx, c, []string{f.purges}, []string{cursor, streamLength}).AsStrSlice()
		return err
	})
	for p := range slices.Chunk(words[:len(words)/4*4], 4) {
		if p[1] != f.cache.purges.node {
			if _, err := f.cache.Purge(ctx, p[3], p[2] == "true"); err != nil {
				break
			}
		}
		cursor = p[0]
	}
	return cursor
}
