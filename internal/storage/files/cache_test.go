package files

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/transport/httpmsg"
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
		original := identityOf(t, path)
		offer := func(id identity) {
			for range 2 {
				maybeCache(path, id, []byte("page"))
			}
		}
		fresh := original
		settled := original
		fresh.changed.Sec += 60
		offer(fresh)
		if cachedAtPath(path) != nil {
			t.Fatal("a file that has just changed was cached")
		}
		settled.changed = unix.Timespec{}
		offer(settled)
		cachedAtPath(path).identity = original
		if findCached([]byte(path)) == nil {
			t.Fatal("the cached copy is not found")
		}
		if err := change(path); err != nil || findCached([]byte(path)) != nil {
			t.Errorf("%s: the cached copy is still found; %v", name, err)
		}
	}
}

func identityOf(t *testing.T, path string) identity {
	id, err := (&cachedFile{path: path}).identifyFile()
	if err != nil {
		t.Fatal(err)
	}
	return id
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
		original := identityOf(t, path)
		c := &cachedFile{identity: original, path: path, cachedAt: time.Now()}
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

func TestABodyIDChangesWithItsFile(t *testing.T) {
	changed := time.Unix(1_000_000_000, 0)
	file := identity{device: 1, inode: 2, changed: unix.NsecToTimespec(changed.UnixNano())}
	if id := file.bodyID(changed.Add(maxAge)); id != (httpmsg.BodyID{}) {
		t.Errorf("a file that could change again in the same tick has the ID %v", id)
	}
	now := changed.Add(time.Hour)
	rewritten := file
	rewritten.changed.Nsec++
	replaced := file
	replaced.inode++
	id := file.bodyID(now)
	if id != file.bodyID(now.Add(time.Second)) {
		t.Error("the ID did not last")
	}
	for _, other := range []httpmsg.BodyID{
		{}, rewritten.bodyID(now), replaced.bodyID(now), file.bodyID(now.Add(idSeconds * time.Second)),
	} {
		if other == id {
			t.Errorf("%v names two bodies", id)
		}
	}
}
