package redislimit_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/limits/redislimit"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

const ms = time.Millisecond

// zone is what a limit_zone and its limit would say.
type zone struct {
	algorithm    bucket.Algorithm
	rate         bucket.Rate
	max          int64
	window, wait time.Duration
	distinct     bool
}

func perSecond(n int64) bucket.Rate { return bucket.Rate{Count: n, Per: time.Second} }

func (z zone) request(now time.Duration, cost int64, value string) bucket.Request {
	a := bucket.Request{Key: []byte("key"), Cost: cost, Max: z.max, Rate: z.rate, Now: now, MaxWait: -1}
	if z.wait > 0 {
		a.MaxWait = z.wait
	}
	if z.distinct {
		a.Value = []byte(value)
		a.Cost = 1
	}
	return a
}

// alone returns the engine of a node that has no store.
func (z zone) alone() bucket.Engine {
	const size = 256 << 10
	switch z.algorithm {
	case bucket.Fixed:
		return bucket.NewFixed(size, z.window, z.distinct)
	case bucket.Sliding:
		return bucket.NewSliding(size, z.window, z.distinct)
	case bucket.Totalled:
		counter := durable.NewCounter("z", nil, time.Unix(0, 0))
		counter.Configure(size, z.window, 0)
		return counter
	case bucket.Concurrent:
		permits := bucket.NewConcurrency()
		permits.Resize(size)
		return permits
	}
	limiter := bucket.NewRateLimiter(z.algorithm == bucket.Leaky, nil)
	limiter.Configure(size, z.rate, nil, 0)
	return limiter
}

// fleet is a real Redis, and a clock for it and its nodes that only the test moves.
type fleet struct {
	*testing.T
	server *redistest.Server
	store  *redis.Store
	zones  int
	ticks  uint64 // the calls that set the clock

	mu     sync.Mutex
	now    time.Duration
	timers []*timer
}

type timer struct {
	at   time.Duration
	fire func()
}

func newFleet(t *testing.T, parameters string) *fleet {
	t.Parallel()
	f := &fleet{T: t, server: redistest.Start(t)}
	w := redistest.Reach(edgetest.New(t))
	config := w.Loaded()
	w.Start("store s "+f.server.URL()+" timeout=20s "+parameters+";", "")
	f.store = redis.Stores.All(config())["s"]
	f.recover()
	return f
}

func (f *fleet) recover() {
	redistest.Eventually(f.T, "the store is healthy", f.store.Healthy)
	f.set(f.now)
}

// nodes returns n nodes of a new zone. Those of earlier zones die.
func (f *fleet) nodes(n int, z zone) (all []*redislimit.Limiter) {
	f.zones++
	f.timers = nil
	for range n {
		local := z.alone()
		if counter, ok := local.(*durable.Counter); ok {
			local = counter.Total
		}
		all = append(all, redislimit.New(redislimit.Config{
			Store: f.store, Zone: "z{*} " + strconv.Itoa(f.zones), Algorithm: z.algorithm, Distinct: z.distinct,
			Window: z.window, Rate: z.rate, Witness: redislimit.NewWitness("z", nil),
			Size: 256 << 10, Local: local, Clock: f, Now: f.elapsed, OnError: func(err error) { f.Error(err) },
		}))
	}
	return all
}

func (f *fleet) calls() int {
	tried := f.store.Counts().Tried
	return int(tried - f.ticks)
}

func (f *fleet) elapsed() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.now
}

func (f *fleet) Now() time.Time { return time.Unix(1_800_000_000, 0).Add(f.elapsed()) }

func (f *fleet) AfterFunc(d time.Duration, fire func()) func() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := &timer{f.now + d, fire}
	f.timers = append(f.timers, t)
	return func() bool { return f.take(func(other *timer) bool { return other == t }) != nil }
}

// take removes the soonest of the timers that fit.
func (f *fleet) take(fits func(*timer) bool) (soonest *timer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range f.timers {
		if fits(t) && (soonest == nil || t.at < soonest.at) {
			soonest = t
		}
	}
	f.timers = slices.DeleteFunc(f.timers, func(t *timer) bool { return t == soonest })
	return soonest
}

func (f *fleet) set(now time.Duration) {
	f.mu.Lock()
	f.now = max(f.now, now)
	f.mu.Unlock()
	if f.store.Do(func(ctx context.Context, c rueidis.Client) error {
		return c.Do(ctx, c.B().Set().Key("clock").Value(strconv.FormatInt(f.Now().UnixMicro(), 10)).Build()).Error()
	}) == nil {
		f.ticks++
	}
}

func (f *fleet) advance(d time.Duration) {
	then := f.elapsed() + d
	due := func(t *timer) bool { return t.at <= then }
	for t := f.take(due); t != nil; t = f.take(due) {
		f.set(t.at)
		t.fire()
	}
	f.set(then)
}
