package cache

import (
	"testing"
	"testing/synctest"
	"time"
)

// busyCache has a page that is in memory, and has just had several hits.
func busyCache(t *testing.T, limits Limits) *Cache {
	c := open(t, t.TempDir(), limits)
	if err := put(c, "/a", "first"); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		want(t, c, "/a", "first")
	}
	return c
}

func TestAHitOnABusyKeyNeedsNoLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := busyCache(t, roomy)
		c.mu.Lock()
		defer c.mu.Unlock()
		want(t, c, "/a", "first")
	})
}

func TestABusyKeyIsReplacedAndPurgedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := busyCache(t, roomy)
		if err := put(c, "/a", "second"); err != nil {
			t.Fatal(err)
		}
		for range 3 {
			want(t, c, "/a", "second")
		}
		if removed, err := c.Purge(t.Context(), "/a", false); removed != 1 || err != nil {
			t.Fatalf("it removed %d (%v)", removed, err)
		}
		want(t, c, "/a", "missing")
	})
}

func TestABusyKeyNeverCountsAsInactive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := busyCache(t, Limits{Keys: 10, Memory: 32 << 20, Inactive: time.Second})
		for range 500 {
			time.Sleep(10 * time.Millisecond)
			want(t, c, "/a", "first")
		}
		time.Sleep(3 * time.Second)
		want(t, c, "/a", "missing")
	})
}
