package files

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// copySlots bounds the copies at 32 MB.
	copySlots = 1024
	// trustFor limits the harm where stat lags behind a file's content, as on NFS. It is also how long
	// a file must have been left alone, so that a further change cannot fall in the same tick of its clock.
	trustFor = time.Second
	// A copy that has had stormUses within trustFor is checked only once in each checkGap.
	stormUses = 256
	checkGap  = time.Millisecond
)

// identity changes whenever a file is replaced, written or given another mode.
type identity struct {
	device, inode     uint64
	size              int64
	modified, changed unix.Timespec
}

func identify(info *unix.Stat_t) identity {
	return identity{uint64(info.Dev), info.Ino, info.Size, info.Mtim, info.Ctim} //nolint:unconvert // Dev is narrower on macOS
}

// fileCopy is a small file in demand. One stat shows that it is still true, in place of open, fstat, read and close.
type fileCopy struct {
	identity
	path    string
	content []byte
	made    time.Time
	uses    atomic.Int32
	checked atomic.Int64 // the copy's age at the last stat
}

type copySlot struct {
	held  atomic.Pointer[fileCopy]
	asked atomic.Uint64 // the hash of the path that was last read for this slot
}

var (
	copies   [copySlots]copySlot
	copySeed = maphash.MakeSeed()
)

// findCopy returns nil unless it has the content that path has now.
func findCopy(path []byte) *fileCopy {
	c := copies[maphash.Bytes(copySeed, path)%copySlots].held.Load()
	if c == nil || c.path != string(path) || !c.isTrue() {
		return nil
	}
	return c
}

func (c *fileCopy) isTrue() bool {
	age := time.Since(c.made)
	if age > trustFor {
		return false
	}
	if c.uses.Load() < stormUses {
		c.uses.Add(1)
	} else if age-time.Duration(c.checked.Load()) < checkGap {
		return true
	}
	var info unix.Stat_t
	if unix.Stat(c.path, &info) != nil || identify(&info) != c.identity {
		return false
	}
	c.checked.Store(int64(age))
	return true
}

// offerCopy keeps a file that is read twice running, so that a scan of many costs nothing.
func offerCopy(path []byte, id identity, content []byte) {
	hash := maphash.Bytes(copySeed, path)
	slot := &copies[hash%copySlots]
	if slot.asked.Swap(hash) != hash {
		return
	}
	if now := time.Now(); now.Sub(time.Unix(id.changed.Unix())) > trustFor {
		slot.held.Store(&fileCopy{identity: id, path: string(path), content: bytes.Clone(content), made: now})
	}
}
