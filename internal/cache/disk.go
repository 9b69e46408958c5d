package cache

import (
	"context"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/base/errno"
	"github.com/edge/edge/plugin"
)

// Only files with these endings are edge's. It leaves all others alone, nginx's among them.
const (
	entrySuffix = ".edge"
	tempSuffix  = ".edge-tmp"
)

const (
	sweepEvery = time.Second
	// A temporary file that has not grown for this long was left by a crash.
	abandonedAfter = time.Hour
)

func (c *Cache) path(key Key) string {
	name := hex.EncodeToString(key[:])
	dir := c.dir
	rest := name
	for _, width := range c.levels {
		dir = dir + "/" + rest[len(rest)-width:]
		rest = rest[:len(rest)-width]
	}
	return dir + "/" + name + entrySuffix
}

// moveIntoPlace moves a file to where key's entry belongs. A move that hangs is undone when it ends,
// since the page may have been purged by then.
func (c *Cache) moveIntoPlace(from string, key Key) error {
	to := c.path(key)
	_, err := disk.Call(to, disk.Brief, func() (string, error) { return to, move(from, to) },
		func(late string) { _ = os.Remove(late) })
	return err
}

func move(from, to string) error {
	if os.Rename(from, to) == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.Rename(from, to)
}

func (c *Cache) overfull() bool {
	return len(c.index.nodes) > c.limits.Keys || c.limits.Disk > 0 && c.index.bytes > c.limits.Disk
}

func (c *Cache) makeRoom() { c.evictWhile(c.index.victim, func(*node) bool { return c.overfull() }) }

// evictWhile removes the entries that next gives. It calls both functions with the lock held.
func (c *Cache) evictWhile(next func() *node, evict func(*node) bool) {
	for diskAnswers := true; ; {
		c.mu.Lock()
		n := next()
		if n == nil || !evict(n) {
			c.mu.Unlock()
			return
		}
		c.forget(n)
		c.mu.Unlock()
		if n.hasFile && diskAnswers {
			diskAnswers = c.removeFile(n.key)
		}
	}
}

// manager is the goroutine that indexes what an earlier run left, and then removes what goes unused.
type manager struct {
	cancel       context.CancelFunc
	loaded, done chan struct{}
}

func (c *Cache) startManager() *manager {
	ctx, cancel := context.WithCancel(context.Background())
	m := &manager{cancel, make(chan struct{}), make(chan struct{})}
	go func() {
		defer close(m.done)
		c.load(ctx)
		close(m.loaded)
		for plugin.Sleep(ctx, c.clock, sweepEvery) {
			c.sweep()
		}
	}()
	return m
}

func (m *manager) stop() {
	m.cancel()
	disk.Await(m.done, disk.Brief) // its one thread may hang
}

func (c *Cache) load(ctx context.Context) {
	// The final "/." follows a link. A part that cannot be read holds nothing that could be served.
	_ = filepath.WalkDir(c.dir+"/.", func(path string, file fs.DirEntry, err error) error {
		if err == nil && file.Type().IsRegular() {
			if info, err := file.Info(); err == nil {
				c.indexFile(path, info)
			}
		}
		return ctx.Err()
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loaded = true
}

func (c *Cache) indexFile(path string, info fs.FileInfo) {
	now := c.clock.Now()
	if strings.HasSuffix(path, tempSuffix) && now.Sub(info.ModTime()) > abandonedAfter {
		_ = os.Remove(path)
	}
	name, isEntry := strings.CutSuffix(info.Name(), entrySuffix)
	hash, err := hex.DecodeString(name)
	if !isEntry || err != nil || len(hash) != len(Key{}) {
		return
	}
	key := Key(hash)
	c.mu.Lock()
	known := c.index.nodes[key] != nil && c.index.nodes[key].version != 0
	_, condemned := c.condemned[key]
	c.mu.Unlock()
	// A file is out of place when levels has changed.
	switch inPlace := filepath.Clean(path) == filepath.Clean(c.path(key)); {
	case known && !inPlace, condemned:
		_ = os.Remove(path)
	case !known && (inPlace || c.moveIntoPlace(path, key) == nil):
		text, ok := c.keyTextOf(key)
		if !ok {
			c.record(key, key, info.Size(), true) // so that it goes in its turn
			return
		}
		c.record(key, baseOf(text), info.Size(), true)
		if c.wasWithdrawn(text) {
			c.remove(key)
		}
	}
}

func (c *Cache) sweep() {
	c.removeCondemned()
	now := c.clock.Now().UnixNano()
	c.evictWhile(c.index.oldest, func(n *node) bool { return now-n.usedAt > int64(c.limits.Inactive) })
	free := c.freeBytes()
	c.evictWhile(c.index.victim, func(n *node) bool {
		evict := c.overfull() || free < c.limits.MinFree
		free += n.size
		return evict
	})
}

func (c *Cache) freeBytes() int64 {
	free, err := disk.Call(c.dir, disk.Brief, func() (int64, error) {
		var info syscall.Statfs_t
		_, err := errno.Retry(func() (struct{}, error) { return struct{}{}, syscall.Statfs(c.dir, &info) })
		return int64(info.Bavail * uint64(info.Bsize)), err
	}, nil)
	if err != nil {
		return 1 << 62
	}
	return free
}
