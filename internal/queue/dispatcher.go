package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

const (
	leaseTime  = 3 * time.Second
	renewEvery = leaseTime / 6
	retryPause = 250 * time.Millisecond // after an error of the store, or when another node leads
)

// Dispatcher is the part of a zone that outlives reloads. It runs while any
// configuration has the zone, so a reload neither waits for a call nor repeats one.
type Dispatcher struct {
	work, maintenance, resumed notifier
	watchers                   watchers
	paused                     atomic.Bool
	inFlight                   atomic.Int64
	errorLog                   throttle.Interval

	mu      sync.Mutex
	zones   []*Zone // oldest first; the first whose configuration has not retired holds
	stop    func()
	stopped chan struct{}
	endTerm func()
}

// NewDispatcher returns one that is not running.
func NewDispatcher() *Dispatcher {
	return &Dispatcher{work: newNotifier(), maintenance: newNotifier(), resumed: newNotifier(), endTerm: func() {}}
}

// Install has the zone dispatch while its configuration is the current one. Call it in AfterParse.
func (z *Zone) Install() {
	c := z.Config
	z.configContext = modapi.ConfigContext(c)
	z.overridesLoaded = modapi.OverridesLoaded(c)
	modapi.ConfigOf(c).OnCommit(func() {
		z.attach()
		c.Go(func(context.Context) {
			z.Store.Listen(z.configContext, z.onMessage)
			z.detach()
		})
	})
}

func (z *Zone) attach() {
	d := z.Dispatcher
	d.mu.Lock()
	defer d.mu.Unlock()
	d.zones = append(d.zones, z)
	if d.stopped != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	d.stop = stop
	d.stopped = make(chan struct{})
	go func() {
		defer close(d.stopped)
		select {
		case <-z.overridesLoaded:
		case <-ctx.Done():
		}
		var loops sync.WaitGroup
		loops.Go(func() { d.runMaintenance(ctx, z.Config.Clock()) })
		d.runElections(ctx, z.Config.Clock())
		loops.Wait()
	}()
}

// detach returns when nothing uses z any more. The last zone to go stays in use until the dispatcher has stopped.
func (z *Zone) detach() {
	d := z.Dispatcher
	if d.stopping() {
		d.stop()
		<-d.stopped
		z.reportLeftovers()
	}
	d.mu.Lock()
	d.zones = slices.DeleteFunc(d.zones, func(other *Zone) bool { return other == z })
	d.mu.Unlock()
	d.work.notify()
	z.users.Wait()
}

func (z *Zone) reportLeftovers() {
	if s, _ := z.Store.Summary(); s.Waiting+s.Parked > 0 {
		z.Config.Logf(plugin.Warn,
			"queue %q stops here with %d requests, which stay in its store until a configuration has the zone",
			z.Name, s.Waiting+s.Parked)
	}
}

func (z *Zone) current() bool { return z.configContext.Err() == nil }

func (d *Dispatcher) stopping() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !slices.ContainsFunc(d.zones, (*Zone).current)
}

// acquireZone returns the zone that holds now, whose users.Done must be called. Only the running dispatcher may ask.
func (d *Dispatcher) acquireZone() *Zone {
	d.mu.Lock()
	defer d.mu.Unlock()
	z := d.zones[max(slices.IndexFunc(d.zones, (*Zone).current), 0)]
	z.users.Add(1)
	return z
}

// withZone calls use on the zone that holds now, and survives its panic.
func (d *Dispatcher) withZone(use func(*Zone)) {
	z := d.acquireZone()
	defer z.users.Done()
	modapi.Recover(z.Config, func() { use(z) })
}

// logError logs the errors of the store, one in ten seconds at most.
func (z *Zone) logError(doing string, err error) {
	if err == nil || errors.Is(err, errHandingOver) {
		return
	}
	if z.errorLog.Allow(z.Config.Clock().Now(), 10*time.Second) {
		z.Config.Logf(plugin.Error, "queue %q: %s: %v", z.Name, doing, err)
	}
}

// Pause implements [registry.Queue].
func (d *Dispatcher) Pause(paused bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	was := d.paused.Swap(paused)
	if paused {
		d.endTerm()
	} else if was {
		d.resumed.notify()
	}
}

// runElections delivers whenever this process can have the lead.
func (d *Dispatcher) runElections(ctx context.Context, clock plugin.Clock) {
	for again := ctx.Err() == nil; again; {
		pause := retryPause
		if leader := rand.Text(); !d.paused.Load() && d.lead(leader) {
			d.serveTerm(ctx, clock, leader)
			pause *= 2 // so that another node is first
		}
		again = d.resumed.wait(ctx, clock, pause)
	}
}

func (d *Dispatcher) lead(leader string) (leads bool) {
	d.withZone(func(z *Zone) {
		var err error
		leads, err = z.Store.Lead(leader)
		z.logError("taking the lead", err)
	})
	return leads
}

// serveTerm keeps the lead until the last of its calls has ended.
func (d *Dispatcher) serveTerm(ctx context.Context, clock plugin.Clock, leader string) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	d.mu.Lock()
	d.endTerm = end
	if d.paused.Load() {
		end()
	}
	d.mu.Unlock()

	lease, release := context.WithCancel(context.Background())
	var renewer sync.WaitGroup
	renewer.Go(func() {
		// The term ends before the store could give the lead to another.
		stopExpiry := clock.AfterFunc(leaseTime-2*renewEvery, end)
		for plugin.Sleep(lease, clock, renewEvery) {
			asked := clock.Now()
			if d.lead(leader) {
				stopExpiry()
				stopExpiry = clock.AfterFunc(asked.Add(leaseTime-renewEvery).Sub(clock.Now()), end)
			}
		}
		stopExpiry()
	})
	newTerm(ctx, d, clock, leader).run()
	release()
	renewer.Wait()
	d.withZone(func(z *Zone) { z.Store.Resign(leader) })
}
