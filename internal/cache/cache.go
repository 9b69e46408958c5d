package cache

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/fastcache"
	"golang.org/x/sync/singleflight"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// smallEntry is the largest entry that fastcache takes in one piece. Larger ones go out by sendfile.
const smallEntry = 63 << 10

// Limits are the settings of a cache that a reload may change.
type Limits struct {
	Keys     int
	Memory   int64 // 0 turns the memory level off
	Disk     int64 // 0 is no limit
	MinFree  int64
	Inactive time.Duration
}

// Cache is one proxy_cache_path.
type Cache struct {
	// MemoryOnly, if it is set before Start, keeps small entries off the disk.
	MemoryOnly bool

	dir    string
	levels []int
	clock  plugin.Clock
	memory atomic.Pointer[fastcache.Cache]
	checks singleflight.Group // of bodies, by key and the file's time

	mu      sync.Mutex
	limits  Limits
	index   index
	locks   map[Key]*Lock
	loaded  bool // the index knows every file
	purges  purgeLog
	untold  map[string]struct{} // withdrawn keys that the fleet has yet to hear of
	manager *manager
	// condemned is the keys whose files are yet to be removed.
	condemned map[Key]struct{}
}

// New returns a cache in dir, which it does not touch before Prepare.
func New(dir string, levels []int, clock plugin.Clock) *Cache {
	return &Cache{
		dir: dir, levels: levels, clock: clock, index: newIndex(), locks: map[Key]*Lock{},
		purges: purgeLog{node: rand.Text()}, untold: map[string]struct{}{}, condemned: map[Key]struct{}{},
	}
}

// Prepare makes the directory. It changes nothing that a running cache uses.
func (c *Cache) Prepare() error { return disk.ProvideDirectory(c.dir) }

// Start opens the cache, or gives an open one new limits. Lower limits delete files,
// so it is only for a configuration that can no longer fail.
func (c *Cache) Start(limits Limits) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if limits.Memory != c.limits.Memory {
		c.replaceMemory(limits.Memory)
	}
	c.limits = limits
	if c.manager == nil {
		c.manager = c.startManager()
	}
}

func (c *Cache) replaceMemory(size int64) {
	var next *fastcache.Cache
	if size > 0 {
		next = fastcache.New(int(size))
	}
	if old := c.memory.Swap(next); old != nil {
		old.Reset() // its memory is outside the heap
	}
}

// Close stops the manager and frees the memory level. The files stay.
func (c *Cache) Close() error {
	if c.manager != nil {
		c.manager.stop()
	}
	c.replaceMemory(0)
	return nil
}

// memoryKey includes the version, so that a copy of what has been replaced is never read.
func memoryKey(key Key, version uint64) (k [len(Key{}) + 8]byte) {
	byteOrder.PutUint64(k[copy(k[:], key[:]):], version)
	return k
}

// Get opens the entry of key, fresh or not, and reports whether there is one.
func (c *Cache) Get(key Key, now time.Time, e *Entry) bool {
	e.Release()
	version, mayExist := c.touch(key, now)
	if !mayExist {
		return false
	}
	if c.readMemory(key, version, e) {
		return true
	}
	size, err := c.read(e, smallEntry, priority.Normal)
	if err == nil {
		err = c.checkBody(e)
	}
	memory := c.memory.Load()
	name := memoryKey(key, version)
	switch {
	case errors.Is(err, errDamaged): // so that it is not read for every request
		e.Release()
		c.remove(key)
		return false
	case err != nil:
		e.Release()
		return false
	case version == 0:
		c.record(key, baseOf(e.keyText()), size, true)
	case memory != nil && size <= smallEntry:
		// Only now, on its second request, so that a scan of unknown keys pushes nothing out.
		memory.Set(name[:], e.buffer[:size])
	}
	return true
}

// touch counts a use of key's entry, and returns its version. That is 0 if the index has yet to find its file.
func (c *Cache) touch(key Key, now time.Time) (version uint64, mayExist bool) {
	if use := c.index.recent.find(key, now); use != nil {
		return use.version, true
	}
	c.mu.Lock()
	version, due := c.index.touch(key, now)
	loaded := c.loaded
	c.mu.Unlock()
	if version == 0 {
		return 0, !loaded
	}
	return version, !due || !c.purged(key, version)
}

// readMemory sets e up for a version of key, and reports whether the memory level has it.
func (c *Cache) readMemory(key Key, version uint64, e *Entry) bool {
	e.buffer = httpmsg.NewBuffer()
	e.Key = key
	e.version = version
	memory := c.memory.Load()
	name := memoryKey(key, version)
	if memory == nil {
		return false
	}
	data := memory.Get(e.buffer[:0], name[:])
	return e.decode(data, int64(len(data)))
}

// Size returns the number of entries, and their bytes.
func (c *Cache) Size() (entries, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.index.entries, c.index.bytes
}

// purged forgets an entry whose file is gone, which is how operators purge one.
func (c *Cache) purged(key Key, version uint64) bool {
	path := c.path(key)
	_, err := disk.Call(path, disk.Brief, func() (fs.FileInfo, error) { return os.Stat(path) }, nil)
	if !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.index.nodes[key]; n != nil && n.version == version {
		c.index.remove(n)
	}
	return true
}

// record notes a new version of an entry, which is base or a variant of it, and makes room for it.
func (c *Cache) record(key, base Key, size int64, onDisk bool) (version uint64) {
	now := c.clock.Now()
	c.mu.Lock()
	version = c.index.store(key, base, size, onDisk, now)
	if onDisk {
		delete(c.condemned, key)
	} else if c.index.nodes[key].hasFile {
		c.condemned[key] = struct{}{} // it has an older page
	}
	c.mu.Unlock()
	c.makeRoom()
	return version
}

// Uses counts a request for a key that has no entry yet, and returns the count.
func (c *Cache) Uses(key Key, now time.Time) int {
	c.mu.Lock()
	n := c.index.use(key, now)
	n.uses++
	uses := n.uses
	c.mu.Unlock()
	c.makeRoom()
	return uses
}
