package files

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/transport/httpmsg"
)

const (
	// cacheSlots bounds the cache at 32 MB.
	cacheSlots = 1024
	// maxAge limits the harm where stat lags behind a file's content, as on NFS. It is also how long
	// a file must have been left alone, so that a further change cannot fall in the same tick of its clock.
	maxAge = time.Second
	// idSeconds is the same limit for a compressed copy, which costs more to make again.
	idSeconds = 10
	// A file that has had hotUses within maxAge is checked only once in each hotCheckInterval.
	hotUses          = 256
	hotCheckInterval = time.Millisecond
)

// identity changes whenever a file is replaced, written or given another mode.
type identity struct {
	device, inode     uint64
	size              int64
	modified, changed unix.Timespec
}

func identify(info *unix.Stat_t) identity {
	device := uint64(info.Dev) //nolint:unconvert // Dev is narrower on macOS
	return identity{device, info.Ino, info.Size, info.Mtim, info.Ctim}
}

// bodyID names the content that the file has at about that time, unless it has only just changed.
func (id identity) bodyID(now time.Time) httpmsg.BodyID {
	if !id.isSettled(now) {
		return httpmsg.BodyID{}
	}
	return httpmsg.BodyID{Device: id.device, Inode: id.inode, Stamp: id.changed.Nano(), Period: now.Unix() / idSeconds}
}

func (id identity) isSettled(now time.Time) bool {
	return now.Sub(time.Unix(id.changed.Unix())) > maxAge
}

// cachedFile is a small file in demand. One stat shows that it is still valid, in place of open, fstat, read and close.
type cachedFile struct {
	identity
	path     string
	content  []byte
	cachedAt time.Time
	uses     atomic.Int32
	checked  atomic.Int64 // its age at the last stat
}

type cacheSlot struct {
	file     atomic.Pointer[cachedFile]
	lastRead atomic.Uint64 // the hash of the path that was last read for this slot
}

var (
	cache     [cacheSlots]cacheSlot
	cacheSeed = maphash.MakeSeed()
)

// findCached returns nil unless it has the content that path has now.
func findCached(path []byte) *cachedFile {
	c := cache[maphash.Bytes(cacheSeed, path)%cacheSlots].file.Load()
	if c == nil || c.path != string(path) || !c.isValid() {
		return nil
	}
	return c
}

func (c *cachedFile) isValid() bool {
	age := time.Since(c.cachedAt)
	if age > maxAge {
		return false
	}
	if c.uses.Load() < hotUses {
		c.uses.Add(1)
	} else if age-time.Duration(c.checked.Load()) < hotCheckInterval {
		return true
	}
	if now, err := disk.Read(c.path, disk.Usual, c.identifyFile, nil); err != nil || now != c.identity {
		return false
	}
	c.checked.Store(int64(age))
	return true
}

func (c *cachedFile) identifyFile() (identity, error) {
	var info unix.Stat_t
	err := unix.Stat(c.path, &info)
	return identify(&info), err
}

// maybeCache keeps a file that is read twice in a row for its slot, so that a scan of many files evicts nothing.
func maybeCache(path string, id identity, content []byte) {
	hash := maphash.String(cacheSeed, path)
	slot := &cache[hash%cacheSlots]
	if slot.lastRead.Swap(hash) != hash {
		return
	}
	if now := time.Now(); id.isSettled(now) {
		slot.file.Store(&cachedFile{identity: id, path: path, content: bytes.Clone(content), cachedAt: now})
	}
}
