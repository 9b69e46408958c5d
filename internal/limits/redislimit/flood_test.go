package redislimit_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/redislimit"
)

// uneven is the node that gets each request of ten.
var uneven = []int{0, 0, 1, 0, 0, 2, 0, 0, 1, 0}

// offer sends 10,000 requests a second, each as a new value. It returns when those that were admitted go on.
func (f *fleet) offer(nodes []*redislimit.Limiter, z zone, length time.Duration) (goAt []time.Duration, offered int) {
	for start := f.now; f.now < start+length; f.advance(2 * ms) {
		for range 20 {
			offered++
			if g := nodes[uneven[offered%10]].Take(z.request(f.now, 1, f.now.String()+strconv.Itoa(offered))); g.OK {
				goAt = append(goAt, f.now+g.Wait-start)
			}
		}
	}
	return goAt, offered
}

func between(times []time.Duration, from, until time.Duration) (n int) {
	for _, at := range times {
		if at >= from && at < until {
			n++
		}
	}
	return n
}

var thousandASecond = map[string]zone{
	"token":         {algorithm: bucket.Token, rate: perSecond(1000), max: 1000},
	"a small token": {algorithm: bucket.Token, rate: perSecond(1000), max: 10},
	"leaky":         {algorithm: bucket.Leaky, rate: perSecond(1000), max: 500},
	"fixed":         {algorithm: bucket.Fixed, max: 1000, window: second},
	"sliding":       {algorithm: bucket.Sliding, max: 1000, window: second},
}

func TestATenfoldFloodPassesAtTheRateAndSparesRedis(t *testing.T) {
	f := newFleet(t, "")
	for name, z := range thousandASecond {
		before := f.calls()
		goAt, offered := f.offer(f.nodes(3, z), z, 4*second)
		passed := between(goAt, second, 4*second)
		calls := f.calls() - before
		if passed < 2940 || passed > 3060 || calls > offered/20 {
			t.Errorf("%s: %d passed in 3 s, with %d calls for %d requests", name, passed, calls, offered)
		}
		for _, from := range goAt {
			n := between(goAt, from, from+second)
			if z.algorithm == bucket.Sliding && n > 1000 || z.algorithm == bucket.Leaky && n > 1001 {
				t.Fatalf("%s: %d in the second from %v", name, n, from)
			}
		}
	}
}

func TestABusyKeyWithinItsLimitIsNeverRefused(t *testing.T) {
	f := newFleet(t, "")
	for name, z := range thousandASecond {
		z.rate.Count = 15 * z.rate.Count
		z.max = 15 * max(z.max, 500)
		before := f.calls()
		goAt, offered := f.offer(f.nodes(3, z), z, second+second/2)
		if calls := f.calls() - before; len(goAt) != offered || calls > offered/20 {
			t.Errorf("%s: %d of %d passed, with %d calls", name, len(goAt), offered, calls)
		}
	}
}

func TestAFloodGetsExactlyASmallQuota(t *testing.T) {
	f := newFleet(t, "")
	for name, z := range map[string]zone{
		"token":           {algorithm: bucket.Token, rate: bucket.Rate{Count: 1, Per: time.Hour}},
		"fixed":           {algorithm: bucket.Fixed, window: time.Minute},
		"sliding":         {algorithm: bucket.Sliding, window: time.Minute},
		"distinct window": {algorithm: bucket.Sliding, window: time.Minute, distinct: true},
		"total":           {algorithm: bucket.Totalled},
		"first buyers":    {algorithm: bucket.Totalled, distinct: true},
		"concurrent":      {algorithm: bucket.Concurrent},
	} {
		z.max = 100
		nodes := f.nodes(3, z)
		before := f.calls()
		early := z.request(f.now, 1, "an early buyer")
		nodes[1].Take(early)
		goAt, offered := f.offer(nodes, z, second+second/2)
		if calls := f.calls() - before; len(goAt) != 99 || calls > offered/20 {
			t.Errorf("%s: %d more passed, with %d calls for %d requests", name, len(goAt), calls, offered)
		}
		early.Now = f.now
		if z.distinct && !nodes[0].Take(early).OK {
			t.Errorf("%s: the flood shut out one who was counted", name)
		}
		if err := nodes[2].Reset(t.Context(), early.Key, f.now); err != nil || z.algorithm == bucket.Concurrent {
			continue
		}
		f.advance(second)
		if !nodes[0].Take(z.request(f.now, 1, "a late buyer")).OK {
			t.Errorf("%s: another node's reset has not arrived", name)
		}
	}
}

func TestAFloodThatALaterLimitRefusesSparesRedisToo(t *testing.T) {
	f := newFleet(t, "")
	for name, z := range map[string]zone{
		"large": thousandASecond["token"], "small": {algorithm: bucket.Fixed, max: 10, window: time.Minute},
		"leaky": {algorithm: bucket.Leaky, rate: perSecond(30), max: 10},
	} {
		nodes := f.nodes(2, z)
		before := f.calls()
		for i := range 5000 {
			g := nodes[0].Take(z.request(f.now, 1, ""))
			if !g.OK {
				t.Fatalf("%s: refunds have used the limit up", name)
			}
			nodes[0].Refund(g.Receipt, f.now)
			if i%50 == 0 {
				f.advance(5 * ms)
			}
		}
		f.advance(second / 5)
		if g := nodes[1].Take(z.request(f.now, z.max, "")); !g.OK || f.calls()-before > 250 {
			t.Errorf("%s: %d calls, and then %+v", name, f.calls()-before, g.OK)
		}
	}
}

func TestWhileRedisIsAwayEachNodeAdmitsItsShare(t *testing.T) {
	f := newFleet(t, "nodes=3")
	for name, z := range thousandASecond {
		nodes := f.nodes(3, z)
		f.offer(nodes, z, second/5)
		f.server.Kill()
		goAt, _ := f.offer(nodes, z, 12*second)
		least := 10780
		if z.algorithm == bucket.Sliding {
			least = 9900
		}
		if passed := between(goAt, second, 12*second); passed < least || passed > 11220 {
			t.Errorf("%s: %d passed in 11 s", name, passed)
		}
		f.server.Restart()
		f.recover()
	}
}

func TestOnError(t *testing.T) {
	zones := []zone{
		{
			algorithm: bucket.Fixed, max: 30, window: time.Hour,
		}, {algorithm: bucket.Fixed, max: 30, window: time.Hour, distinct: true},
		{algorithm: bucket.Concurrent, max: 30}, {algorithm: bucket.Totalled, max: 30}, {
			algorithm: bucket.Totalled, max: 30, distinct: true,
		},
	}
	// Of fifty requests, of which the first is by one who came before the outage.
	for mode, want := range map[string][]int{
		"local": {9, 10, 9, 0, 1}, "allow": {50, 50, 50, 50, 50}, "deny": {0, 0, 0, 0, 0},
	} {
		t.Run(mode, func(t *testing.T) {
			f := newFleet(t, "nodes=3 on_error="+mode)
			var nodes []*redislimit.Limiter
			for i, z := range zones {
				nodes = append(nodes, f.nodes(1, z)[0])
				g := nodes[i].Take(z.request(0, 1, "0"))
				if z.algorithm == bucket.Totalled {
					nodes[i].Keep(g.Receipt)
				}
			}
			f.server.Kill()
			for i, z := range zones {
				passed := 0
				for value := range 50 {
					if nodes[i].Take(z.request(0, 1, strconv.Itoa(value))).OK {
						passed++
					}
				}
				if passed != want[i] {
					t.Errorf("%+v: %d passed, want %d", z, passed, want[i])
				}
			}
		})
	}
}

func TestAHundredNodesEachMakeAFewCallsASecond(t *testing.T) {
	f := newFleet(t, "")
	for limit, want := range map[int64]int{5000: 5000, 100_000: 50_000} {
		z := zone{algorithm: bucket.Token, rate: perSecond(limit), max: limit / 10}
		nodes := f.nodes(100, z)
		before := f.calls()
		passed := 0
		for step := range 750 {
			for _, node := range nodes {
				if node.Take(z.request(f.now, 1, "")).OK && step >= 250 {
					passed++
				}
			}
			f.advance(2 * ms)
			if step == 250 {
				before = f.calls()
			}
		}
		if calls := f.calls() - before; passed*100 < want*98 || passed*100 > want*102 || calls > 100*60 {
			t.Errorf("%d of 50,000 passed a limit of %d, with %d calls", passed, limit, calls)
		}
	}
}
