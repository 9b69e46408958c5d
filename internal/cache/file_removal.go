package cache

import (
	"errors"
	"os"

	"github.com/edge/edge/internal/base/disk"
)

// forget takes a node out of the index, with the lock held. Its file is condemned: it is not read again, however
// long the disk takes to remove it.
func (c *Cache) forget(n *node) {
	c.index.remove(n)
	if n.hasFile {
		c.condemned[n.key] = struct{}{}
	}
}

func (c *Cache) isCondemned(key Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, condemned := c.condemned[key]
	return condemned
}

// removeFile reports false if the disk hangs. A file that is condemned then waits for the next sweep.
func (c *Cache) removeFile(key Key) bool {
	path := c.path(key)
	// Any other error means that there is no file: someone may have purged it by hand.
	if errors.Is(disk.Do(path, disk.Brief, func() error { return os.Remove(path) }), disk.ErrHung) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.condemned, key)
	return true
}

// removeCondemned stops at the first file that hangs. The order is random, so that one does not keep the others.
func (c *Cache) removeCondemned() {
	for key, found := c.anyCondemned(); found && c.removeFile(key); {
		key, found = c.anyCondemned()
	}
}

func (c *Cache) anyCondemned() (key Key, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.condemned {
		return key, true
	}
	return key, false
}

// remove reports whether there was an entry.
func (c *Cache) remove(key Key) bool {
	c.mu.Lock()
	n := c.index.nodes[key]
	if n != nil {
		c.forget(n)
	}
	c.mu.Unlock()
	c.removeFile(key) // the index may not know it yet
	return n != nil && n.version != 0
}
