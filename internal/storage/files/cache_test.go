package files

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestAFileIsCachedOnlyWhileItIsUnchanged(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"written":  func(path string) error { return os.WriteFile(path, []byte("longer"), 0o600) },
		"removed":  os.Remove,
		"replaced": func(path string) error { return os.Rename(path+".new", path) },
	} {
		path := filepath.Join(t.TempDir(), "page")
		for _, each := range []string{path, path + ".new"} {
			if err := os.WriteFile(each, []byte("page"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		file, err := Open([]byte(path))
		if err != nil {
			t.Fatal(err)
		}
		file.Close()
		offer := func(id identity) {
			for range 2 {
				maybeCache([]byte(path), id, []byte("page"))
			}
		}
		fresh := file.id
		settled := file.id
		fresh.changed.Sec += 60
		offer(fresh)
		if cachedAtPath(path) != nil {
			t.Fatal("a file that has just changed was cached")
		}
		settled.changed = unix.Timespec{}
		offer(settled)
		cachedAtPath(path).identity = file.id
		if findCached([]byte(path)) == nil {
			t.Fatal("the cached copy is not found")
		}
		if err := change(path); err != nil || findCached([]byte(path)) != nil {
			t.Errorf("%s: the cached copy is still found; %v", name, err)
		}
	}
}

func cachedAtPath(path string) *cachedFile {
	for i := range cache {
		if c := cache[i].file.Load(); c != nil && c.path == path {
			return c
		}
	}
	return nil
}

func TestAChangeToAHotFileIsSeenWithinAMillisecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "page")
		if err := os.WriteFile(path, []byte("page"), 0o600); err != nil {
			t.Fatal(err)
		}
		file, _ := Open([]byte(path))
		file.Close()
		c := &cachedFile{identity: file.id, path: path, cachedAt: time.Now()}
		for range 2 * hotUses {
			if !c.isValid() {
				t.Fatal("the cached copy of an unchanged file is not used")
			}
		}
		_ = os.Remove(path)
		time.Sleep(time.Millisecond)
		for range 2 { // a check that fails must not count as one
			if c.isValid() {
				t.Error("the cached copy of a removed file is used")
			}
		}
	})
}
