package cache

import (
	"errors"
	"io/fs"
	"os"

	"github.com/VictoriaMetrics/fastcache"

	"github.com/edge/edge/plugin"
)

var errLongHead = errors.New("the key and header are too long to store")

// Fill is an entry being written. Nobody sees it before Commit.
type Fill struct {
	cache    *Cache
	key      Key
	text     []byte // of the key
	asOf     Generation
	buffered []byte // all of the entry, until it outgrows smallEntry
	file     *os.File
	head     int64
	length   int64
	err      error
}

// Create starts an entry, for a response that was asked for in the generation asOf.
func (c *Cache) Create(key Key, keyText []byte, meta Meta, header *plugin.Header, asOf Generation) *Fill {
	f := &Fill{cache: c, key: key, asOf: asOf, buffered: appendHead(nil, meta, keyText, header)}
	f.text, _ = cutText(f.buffered[textsAt:])
	f.head = int64(len(f.buffered))
	if f.head > smallEntry {
		f.err = errLongHead
	}
	return f
}

// Write never fails, so that a bad disk does not cut a response short. Commit reports the failure.
func (f *Fill) Write(p []byte) (int, error) {
	f.length += int64(len(p))
	if f.err == nil && f.file == nil {
		if len(f.buffered)+len(p) <= smallEntry {
			f.buffered = append(f.buffered, p...)
			return len(p), nil
		}
		f.spill()
	}
	if f.err == nil {
		_, f.err = f.file.Write(p)
	}
	return len(p), nil
}

func (f *Fill) spill() {
	f.file, f.err = os.CreateTemp(f.cache.dir, "*"+tempSuffix)
	// Operators empty a cache by removing its directory.
	if errors.Is(f.err, fs.ErrNotExist) && os.MkdirAll(f.cache.dir, 0o700) == nil {
		f.file, f.err = os.CreateTemp(f.cache.dir, "*"+tempSuffix)
	}
	if f.err == nil {
		_, f.err = f.file.Write(f.buffered)
	}
}

// Commit publishes the entry. A small one that the disk refuses is still kept in memory.
func (f *Fill) Commit() error {
	defer f.Abort()
	c := f.cache
	base := baseOf(f.text)
	small := f.err == nil && f.file == nil
	if c.purgedSince(f.asOf, f.text) {
		return nil
	}
	byteOrder.PutUint64(f.buffered[lengthAt:], uint64(f.length))
	if memory := c.memory.Load(); small && c.MemoryOnly && memory != nil {
		f.storeInMemory(memory, base)
		return nil
	}
	if small {
		f.spill()
	} else if f.err == nil {
		_, f.err = f.file.WriteAt(f.buffered[:lifetimeAt], 0)
	}
	if f.err == nil {
		f.err = f.file.Close()
	}
	if f.err == nil {
		f.err = c.moveIntoPlace(f.file.Name(), f.key)
	}
	if f.err == nil {
		f.file = nil
		c.record(f.key, base, f.head+f.length, true)
	} else if memory := c.memory.Load(); small && memory != nil {
		f.storeInMemory(memory, base)
	}
	if c.purgedSince(f.asOf, f.text) { // in this very moment
		c.remove(f.key)
	}
	return f.err
}

func (f *Fill) storeInMemory(memory *fastcache.Cache, base Key) {
	name := memoryKey(f.key, f.cache.record(f.key, base, f.head+f.length, false))
	memory.Set(name[:], f.buffered)
}

// Abort drops what has not been committed.
func (f *Fill) Abort() {
	if f.file != nil {
		_ = f.file.Close()
		_ = os.Remove(f.file.Name())
		f.file = nil
	}
}

// Renew gives an open entry a new lifetime, after its upstream confirmed it.
func (c *Cache) Renew(e *Entry, lifetime Lifetime) error {
	file, err := os.OpenFile(c.path(e.Key), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	head := make([]byte, e.Offset)
	if _, err := file.ReadAt(head, 0); err != nil || string(head) != string(e.buffer[:e.Offset]) {
		return err // nil if another response has replaced the entry
	}
	if _, err := file.WriteAt(appendLifetime(nil, lifetime), lifetimeAt); err != nil {
		return err
	}
	c.record(e.Key, baseOf(e.keyText()), e.Offset+e.Length, true)
	return nil
}
