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
	var info unix.Stat_t
	if c == nil || c.path != string(path) || time.Since(c.made) > trustFor || unix.Stat(c.path, &info) != nil || identify(&info) != c.identity {
		return nil
	}
	return c
}

// offerCopy keeps a file that is read twice running, so that a scan of many costs nothing.
func offerCopy(path []byte, id identity, content []byte) {
	hash := maphash.Bytes(copySeed, path)
	slot := &copies[hash%copySlots]
	if slot.asked.Swap(hash) != hash {
		return
	}
	if now := time.Now(); now.Sub(time.Unix(id.changed.Unix())) > trustFor {
		slot.held.Store(&fileCopy{id, string(path), bytes.Clone(content), now})
	}
}
