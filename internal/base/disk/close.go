package disk

import (
	"os"
	"sync"
)

// closer closes a volume's files in the background, on one thread. On FUSE and NFS, closing is a call that may hang.
type closer struct {
	closeLock sync.Mutex
	unclosed  []*os.File
	closing   bool
}

// Close closes a file soon. It waits for that only where [Read] would.
func Close(file *os.File) {
	v := volumeOf(file.Name())
	if v.beginDirect() {
		defer v.direct.Add(-1)
		_ = file.Close()
		return
	}
	c := &v.closer
	c.closeLock.Lock()
	defer c.closeLock.Unlock()
	c.unclosed = append(c.unclosed, file)
	if !c.closing {
		c.closing = true
		go c.closeAll()
	}
}

func (c *closer) closeAll() {
	for files := c.takeUnclosed(); files != nil; files = c.takeUnclosed() {
		for _, file := range files {
			_ = file.Close()
		}
	}
}

func (c *closer) takeUnclosed() []*os.File {
	c.closeLock.Lock()
	defer c.closeLock.Unlock()
	files := c.unclosed
	c.unclosed = nil
	c.closing = files != nil
	return files
}
