package durable

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/storage/statedb"
)

const size = 64 << 10

func restart(t *testing.T, old *Counter, idle, now time.Duration) *Counter {
	t.Helper()
	_ = old.Disk.Close()
	c := NewCounter("z", old.Disk, time.Unix(1_800_000_000, 0))
	c.Configure(size, idle, now)
	if err := c.Disk.Open(); err != nil {
		t.Fatal(err)
	}
	if err := c.Load(now); err != nil {
		t.Fatal(err)
	}
	c.Configure(size, idle, now)
	return c
}

func TestRestartsForgetNothingEarlyAndLittleLate(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 1))
		const idle = time.Minute
		c := restart(t, open(t), idle, 0)
		var now time.Duration
		lastUse := map[string]time.Duration{}
		for step := range 200 {
			now += time.Duration(random.Int64N(int64(idle / 4)))
			if random.IntN(8) == 0 {
				c = restart(t, c, idle, now)
			}
			value := strconv.Itoa(random.IntN(6))
			req := bucket.Request{Key: []byte("k"), Value: []byte(value), Cost: 1, Now: now}
			d := c.Take(req) // with a Max of 0, it passes only if it is counted
			at, used := lastUse[value]
			if used && now-at < idle && !d.OK || d.OK && (!used || now-at > idle+idle/stepsInIdle) {
				t.Fatalf("seed %d, step %d: after %v it is counted: %v", seed, step, now-at, d.OK)
			}
			if !d.OK {
				req.Max = 9
				d = c.Take(req)
			}
			c.Keep(d.Receipt)
			lastUse[value] = now
		}
	}
}

func TestAnExpiredCountStaysGoneAndItsClaimFreesNothing(t *testing.T) {
	c := restart(t, open(t), time.Minute, 0)
	old := c.Claim(c.Take(bucket.Request{Key: []byte("k"), Cost: 3, Max: 5}).Receipt)
	c.Take(bucket.Request{Key: []byte("other"), Cost: 5, Max: 5})
	c.Keep(c.Take(bucket.Request{Key: []byte("k"), Cost: 4, Max: 5, Now: time.Hour}).Receipt)
	if err := c.Settle(*old, false); err != nil {
		t.Fatal(err)
	}
	c = restart(t, c, 0, time.Hour)
	for key, want := range map[string]int64{"k": 0, "other": 4} {
		d := c.Take(bucket.Request{Key: []byte(key), Cost: 1, Max: 5, Now: time.Hour})
		if !d.OK || d.Remaining != want {
			t.Errorf("%s: %+v", key, d)
		}
	}
}

func TestTheDiskIsBoundedAndRepeatedUsesWriteNothing(t *testing.T) {
	c := restart(t, open(t), time.Minute, 0)
	var now time.Duration
	for i := range 20 * minSweep {
		now += time.Second
		d, _ := c.take(bucket.Request{Key: []byte("k"), Value: []byte(strconv.Itoa(i)), Cost: 1, Max: 99, Now: now})
		c.Keep(d.Receipt)
		if i%minSweep == 0 {
			_ = wait(c.write(func(tables) error { return nil }))
		}
	}
	var records int
	_ = wait(c.write(func(t tables) error {
		records = len(t.countKeys())
		return nil
	}))
	if records > 2*minSweep {
		t.Errorf("%d records for 60 values", records)
	}

	last := bucket.Request{Key: []byte("k"), Value: []byte(strconv.Itoa(20*minSweep - 1)), Cost: 1, Now: now}
	c.Disk = new(statedb.Store) // on which any write fails
	if d, commit := c.take(last); !d.OK || commit != nil {
		t.Errorf("a value that is counted got %+v, and waits for %v", d, commit)
	}
}

func TestAnIdleTimeStartsWhenItIsAdded(t *testing.T) {
	for _, value := range [][]byte{nil, []byte("buyer")} {
		for _, restarts := range []bool{false, true} {
			c := restart(t, open(t), 0, 0)
			c.Keep(c.Take(bucket.Request{Key: []byte("k"), Value: value, Cost: 1, Max: 1}).Receipt)
			c.Configure(size, time.Minute, time.Hour)
			if restarts {
				c = restart(t, c, time.Minute, time.Hour+time.Second)
			}
			req := bucket.Request{Key: []byte("k"), Cost: 1, Max: 1, Now: time.Hour + 59*time.Second}
			early := c.Take(req)
			req.Now += 10 * time.Second
			if late := c.Take(req); early.OK || !late.OK {
				t.Errorf("value %q, restart %v: sold early %v, and late %v", value, restarts, early.OK, late.OK)
			}
		}
	}
}
