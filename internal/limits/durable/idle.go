package durable

import (
	"bytes"
	"errors"
	"sync/atomic"
	"time"
)

const (
	// stepsInIdle is how finely the disk knows the time of a use. It is rounded up, so that a restart forgets nothing
	// early, and a use within the same step needs no write.
	stepsInIdle = 16
	minSweep    = 1024 // new counts between two sweeps
)

// expiry is what a counter needs to keep the disk in step with an idle time.
type expiry struct {
	idle      time.Duration
	swept     bool
	sweptWith time.Duration // the idle time that the disk has
	added     int64         // counts since the last sweep
	live      atomic.Int64  // counts that it left
}

// Configure sets the memory in bytes, and after how long unused a count is forgotten; 0 is never.
func (c *Counter) Configure(size int64, idle, now time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded {
		c.Total.Expire(c.origin + now)
	}
	if c.loaded && c.idle == 0 && idle > 0 {
		c.Total.TouchAll(c.origin + now) // an idle time starts when it is added
	}
	c.Total.Resize(size, idle)
	c.idle = idle
	if c.loaded && (!c.swept || idle != c.sweptWith) {
		c.sweep()
	}
}

func endOfStep(at, idle time.Duration) time.Duration {
	step := max(idle/stepsInIdle, 1)
	return (at/step+1)*step - 1
}

// noteUse stores the time of a use, and does not wait for the disk.
func (c *Counter) noteUse(of Claim, counted bool, before, now time.Duration) {
	if c.idle == 0 {
		return
	}
	at := endOfStep(now, c.idle)
	if counted && at <= endOfStep(before, c.idle) {
		return
	}
	c.write(func(t tables) error { return put(t.times, of.countKey(), int64(at)) })
	if !counted {
		c.added++
	}
	if c.added > max(c.live.Load(), minSweep) {
		c.sweep()
	}
}

// sweep deletes the counts that memory has forgotten, and gives the others the times that it has. It runs when the
// table may have doubled, so the disk holds at most twice what the zone can.
func (c *Counter) sweep() {
	c.added = 0
	idle := c.idle
	c.swept = true
	c.sweptWith = idle
	c.write(func(t tables) (err error) {
		if idle == 0 && t.times.Get([]byte(idleKey)) == nil {
			return nil
		}
		var live int64
		for _, key := range t.countKeys() {
			claim := claimOf(key)
			usedAt, counted := c.Total.LastUse(claim.Key[:], claim.Value.Bytes())
			var at int64
			if !counted {
				err = errors.Join(err, t.forget(&claim))
			} else if idle > 0 {
				at = int64(endOfStep(usedAt, idle))
				live++
			}
			if at != number(t.times.Get(key)) {
				err = errors.Join(err, put(t.times, key, at))
			}
		}
		c.live.Store(live)
		return errors.Join(err, put(t.times, []byte(idleKey), int64(idle)))
	})
}

// countKeys returns the keys of the counts, and of the times whose counts are gone.
func (t tables) countKeys() (keys [][]byte) {
	for key := range t.counts.Prefixed(nil) {
		if len(key) < ClaimSize {
			keys = append(keys, bytes.Clone(key))
		}
	}
	for key := range t.times.Prefixed(nil) {
		if len(key) >= len(Digest{}) && t.counts.Get(key) == nil {
			keys = append(keys, bytes.Clone(key))
		}
	}
	return keys
}
