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

// Close closes a file soon, and does not wait for that.
func Close(file *os.File) {
	c := &volumeOf(file.Name()).closer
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
