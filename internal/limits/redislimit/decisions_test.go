package redislimit_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/edge/edge/internal/bucket"
)

// row is one request, a pause after the one before.
type row struct {
	pause     time.Duration
	cost      int64
	value     string
	ok        bool
	wait      time.Duration
	remaining int64
	then      ending
}

type ending int

const (
	kept ending = iota
	refunded
	refundsFirst // the first row's charge is refunded after this one
	reset
)

const yes, no, second = true, false, time.Second

var table = map[string]struct {
	zone
	rows []row
}{
	"token": {zone{algorithm: bucket.Token, rate: perSecond(10), max: 3}, []row{
		{0, 2, "", yes, 0, 1, kept}, {0, 2, "", no, 100 * ms, 1, kept}, {0, 1, "", yes, 0, 0, refunded},
		{0, 1, "", yes, 0, 0, kept},
		{99 * ms, 1, "", no, ms, 0, kept}, {ms, 1, "", yes, 0, 0, reset}, {0, 3, "", yes, 0, 0, kept},
		{time.Hour, 3, "", yes, 0, 0, kept},
	}},
	"token, one an hour": {zone{algorithm: bucket.Token, rate: bucket.Rate{Count: 1, Per: time.Hour}, max: 1}, []row{
		{0, 1, "", yes, 0, 0, kept}, {time.Hour - ms, 1, "", no, ms, 0, kept}, {ms, 1, "", yes, 0, 0, kept},
	}},
	"token, of bytes": {zone{algorithm: bucket.Token, rate: perSecond(10e6), max: 20e6}, []row{
		{0, 15e6, "", yes, 0, 5e6, kept}, {0, 6e6, "", no, 100 * ms, 5e6, kept}, {100 * ms, 6e6, "", yes, 0, 0, kept},
	}},
	"token with wait": {zone{algorithm: bucket.Token, rate: perSecond(10), max: 1, wait: 200 * ms}, []row{
		{0, 1, "", yes, 0, 0, kept}, {0, 1, "", yes, 100 * ms, 0, kept}, {0, 1, "", yes, 200 * ms, 0, kept},
		{0, 1, "", no, 100 * ms, 0, kept},
	}},
	"leaky": {zone{algorithm: bucket.Leaky, rate: perSecond(10), max: 2}, []row{
		{0, 1, "", yes, 0, 2, kept}, {0, 1, "", yes, 100 * ms, 1, kept}, {0, 1, "", yes, 200 * ms, 0, refunded},
		{0, 1, "", yes, 200 * ms, 0, kept}, {0, 1, "", no, 100 * ms, 0, kept},
		{150 * ms, 1, "", yes, 150 * ms, 0, kept},
	}},
	"policing": {zone{algorithm: bucket.Leaky, rate: perSecond(10)}, []row{
		{0, 1, "", yes, 0, 0, kept}, {99 * ms, 1, "", no, ms, 0, kept}, {ms, 1, "", yes, 0, 0, kept},
	}},
	"fixed": {zone{algorithm: bucket.Fixed, max: 3, window: time.Minute}, []row{
		{0, 1, "", yes, 0, 2, refunded}, {10 * second, 1, "", yes, 0, 2, kept}, {59 * second, 2, "", yes, 0, 0, kept},
		{0, 1, "", no, second, 0, kept}, {second, 3, "", yes, 0, 0, reset}, {0, 1, "", yes, 0, 2, kept},
	}},
	"sliding": {zone{algorithm: bucket.Sliding, max: 3, window: 10 * second}, []row{
		{999 * ms, 1, "", yes, 0, 2, kept}, {9 * second, 2, "", yes, 0, 0, refunded}, {0, 2, "", yes, 0, 0, kept},
		{0, 1, "", no, 1001 * ms, 0, kept}, {1001 * ms, 1, "", yes, 0, 0, kept}, {0, 1, "", no, 9 * second, 0, kept},
		{10 * second, 3, "", yes, 0, 0, kept}, {10*second - ms, 1, "", no, ms, 0, kept}, {ms, 1, "", yes, 0, 2, kept},
	}},
	"fixed, distinct": {zone{algorithm: bucket.Fixed, max: 2, window: time.Minute, distinct: true}, []row{
		{0, 1, "a", yes, 0, 1, kept}, {0, 1, "b", yes, 0, 0, refunded}, {second, 1, "c", yes, 0, 0, kept},
		{0, 1, "a", yes, 0, 0, refunded},
		{0, 1, "b", no, 59 * second, 0, kept}, {59 * second, 1, "b", yes, 0, 1, kept}, {0, 1, "a", yes, 0, 0, kept},
	}},
	"sliding, distinct": {zone{algorithm: bucket.Sliding, max: 2, window: 10 * second, distinct: true}, []row{
		{0, 1, "a", yes, 0, 1, kept}, {0, 1, "b", yes, 0, 0, kept}, {0, 1, "c", no, 10 * second, 0, kept},
		{5 * second, 1, "a", yes, 0, 0, kept}, {6 * second, 1, "c", yes, 0, 0, kept}, {0, 1, "a", yes, 0, 0, kept},
	}},
	"total": {zone{algorithm: bucket.Totalled, max: 5}, []row{
		{0, 3, "", yes, 0, 2, kept}, {0, 3, "", no, 0, 2, kept}, {0, 2, "", yes, 0, 0, refunded},
		{1000 * time.Hour, 2, "", yes, 0, 0, reset},
		{0, 5, "", yes, 0, 0, refundsFirst}, {0, 1, "", no, 0, 0, kept},
	}},
	"total, distinct": {zone{algorithm: bucket.Totalled, max: 2, distinct: true}, []row{
		{0, 1, "a", yes, 0, 1, kept}, {0, 1, "b", yes, 0, 0, refunded}, {0, 1, "c", yes, 0, 0, kept},
		{0, 1, "a", yes, 0, 0, refundsFirst}, {time.Hour, 1, "b", no, 0, 0, kept}, {0, 1, "a", yes, 0, 0, kept},
	}},
	"total, idle": {zone{algorithm: bucket.Totalled, max: 2, window: time.Minute}, []row{
		{0, 1, "", yes, 0, 1, kept}, {59 * second, 1, "", yes, 0, 0, kept}, {59 * second, 1, "", no, second, 0, kept},
		{second, 2, "", yes, 0, 0, kept},
	}},
	"total, distinct and idle": {zone{algorithm: bucket.Totalled, max: 2, window: time.Minute, distinct: true}, []row{
		{0, 1, "a", yes, 0, 1, kept}, {0, 1, "b", yes, 0, 0, kept}, {40 * second, 1, "a", yes, 0, 0, kept},
		{0, 1, "c", no, 20 * second, 0, kept}, {20 * second, 1, "c", yes, 0, 0, kept},
		{0, 1, "b", no, 40 * second, 0, kept},
	}},
	"concurrent": {zone{algorithm: bucket.Concurrent, max: 3}, []row{
		{0, 2, "", yes, 0, 1, kept}, {0, 2, "", no, second, 0, kept}, {0, 1, "", yes, 0, 0, kept},
		{time.Minute, 1, "", no, second, 0, refundsFirst}, {0, 2, "", yes, 0, 0, kept},
	}},
}

func enginesOf(f *fleet, n int, z zone) (all []bucket.Engine) {
	for _, node := range f.nodes(n, z) {
		all = append(all, node)
	}
	return all
}

// runTable has the engines take turns.
func runTable(t *testing.T, engines func(zone) []bucket.Engine, pause func(time.Duration) time.Duration) {
	for name, c := range table {
		all := engines(c.zone)
		now := pause(0)
		pause(time.Minute - now%time.Minute)
		var first bucket.Receipt
		for i, r := range c.rows {
			e := all[i%len(all)]
			now := pause(r.pause)
			g := e.Take(c.request(now, r.cost, r.value))
			if g.OK != r.ok || g.Wait.Round(10*time.Microsecond) != r.wait || g.Remaining != r.remaining {
				t.Errorf("%s, row %d: got %v, wait %v, remaining %d; want %+v", name, i, g.OK, g.Wait, g.Remaining, r)
			}
			if i == 0 {
				first = g.Receipt
			}
			switch r.then {
			case refunded:
				e.Refund(g.Receipt, now)
			case refundsFirst:
				all[0].Refund(first, now)
			case reset:
				if err := e.Reset(t.Context(), nil, now); err != nil {
					t.Error(err)
				}
			}
		}
		tooMuch := c.request(pause(0), c.max+1, "new")
		if c.max > 0 && !c.distinct {
			if g := all[0].Take(tooMuch); g.OK || g.Wait != 0 {
				t.Errorf("%s: more than it can ever hold got %+v", name, g)
			}
		}
	}
}

func TestDecisionsOnOneNode(t *testing.T) {
	var now time.Duration
	runTable(t, func(z zone) []bucket.Engine {
		return []bucket.Engine{z.alone()}
	}, func(d time.Duration) time.Duration {
		now += d
		return now
	})
}

func TestDecisionsOnThreeNodes(t *testing.T) {
	f := newFleet(t, "")
	runTable(t, func(z zone) []bucket.Engine { return enginesOf(f, 3, z) }, func(d time.Duration) time.Duration {
		f.advance(d)
		return f.now
	})
}

func TestAFleetAgreesWithOneNodeOnRandomTraffic(t *testing.T) {
	f := newFleet(t, "")
	for name, c := range table {
		if c.algorithm == bucket.Sliding {
			continue // Redis forgets by hundredths of the window, and a node by tenths
		}
		for seed := range uint64(2) {
			random := rand.New(rand.NewPCG(seed, 1))
			one := c.alone()
			fleet := enginesOf(f, 3, c.zone)
			f.advance(time.Minute - f.now%time.Minute)
			for step := range 150 {
				f.advance(time.Duration(random.Int64N(int64(max(c.window/ms/3, 150)))) * ms)
				a := c.request(f.now, 1+random.Int64N(max(c.max/2, 1)), strconv.Itoa(random.IntN(5)))
				node := fleet[random.IntN(3)]
				want := one.Take(a)
				got := node.Take(a)
				if want.OK != got.OK || want.OK && (want.Wait-got.Wait).Abs() > ms/100 {
					t.Errorf("%s, seed %d, step %d: one node says %v after %v, the fleet %v after %v",
						name, seed, step, want.OK, want.Wait, got.OK, got.Wait)
					break
				}
				if want.OK && (random.IntN(3) == 0 || c.algorithm == bucket.Concurrent && step < 100) {
					one.Refund(want.Receipt, f.now)
					node.Refund(got.Receipt, f.now)
				}
			}
		}
	}
}
