package zones

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/limits/redislimit"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

// moveWait is how long a start or reload waits for a total's counts to reach its new store, before it goes on.
const moveWait = time.Second

// witness is what the node knows of a total's counts in a store, whether or not the total still has that.
type witness struct {
	*redislimit.Witness
	inStore atomic.Bool // the running configuration counts there
}

func (z *Zone) witnessOf(s *plugin.Statement) *witness {
	disk := statedb.Of(s.Config())
	return plugin.Keep(s.Config(), "witness of "+z.Name+" in "+disk.Path(), func(old *witness) *witness {
		return cmp.Or(old, &witness{Witness: redislimit.NewWitness(z.Name, disk)})
	})
}

func (z *Zone) load(c plugin.Config, w *witness) error {
	var logged throttle.Change
	return w.Load(func(err error) {
		if logged.Allow("failed") {
			c.Logf(plugin.Error, "cannot note under state_path how far total %q has sold: %v", z.Name, err)
		}
	})
}

// enterStore takes along what the total has counted on disk, before it had a store.
func (z *Zone) enterStore(s *plugin.Statement, limit *redislimit.Limiter) {
	c := s.Config()
	w := z.witnessOf(s)
	disk := statedb.Of(c)
	var earlier *state
	onDisk := z.stateOf(c, kind{algorithm: bucket.Totalled, disk: disk})
	disk.NeedFiles(c)
	c.OnStart(func() error {
		if err := disk.StartFiles(); err != nil {
			return s.Errorf("total %q needs a state_path that the server's user can write, or it would sell its stock "+
				"again if its store lost data: %v", z.Name, err)
		}
		if err := z.load(c, w); err != nil {
			return s.Place(err)
		}
		if found, err := onDisk.counter.MayHaveCounts(); !found {
			return s.Place(err)
		}
		earlier = onDisk
		return s.Place(earlier.prepare(c, z))
	})
	ctx := modapi.ConfigContext(c)
	modapi.ConfigOf(c).OnCommit(func() {
		w.inStore.Store(true)
		c.OnStop(w.Save)
		if earlier == nil || !earlier.counter.BeginMove(limit.SettleLater) {
			return
		}
		limit.ExpectImport()
		moving, moved := context.WithCancel(ctx)
		c.Go(func(context.Context) {
			defer moved()
			keepTrying(ctx, c, limit, func(context.Context) error { return z.move(earlier, limit) })
		})
		plugin.Sleep(moving, z.clock, moveWait)
	})
}

func (z *Zone) move(from *state, to *redislimit.Limiter) error {
	export, err := from.counter.Export(z.clock.Now().Sub(from.origin))
	if err != nil {
		return err
	}
	if z.spellings.plainDisk.Load() != from.counter {
		z.noteSpelt(true)
		if err := to.SetSpelt(true); err != nil {
			return err
		}
	}
	if err := to.Import(export); err != nil {
		return err
	}
	return from.counter.EndMove()
}

// leaveStore keeps a total that has lost its store= from starting at zero. Its counts cannot come along,
// because every node would then have all that is left.
func (z *Zone) leaveStore(s *plugin.Statement) {
	c := s.Config()
	w := z.witnessOf(s)
	c.OnStart(func() error {
		if err := z.load(c, w); err != nil || !w.HasSales(z.clock.Now(), z.Window) {
			return s.Place(err)
		}
		if w.inStore.Load() {
			return s.Errorf("the counts of total %q are in its store, and without store= it would sell them again; "+
				`run "edge ctl limit %[1]s --reset" first, or give the zone a new name`, z.Name)
		}
		closed := &closedTotal{z.state.counter, z, w}
		z.engine = closed
		c.Logf(plugin.Crit, "%v", closed.cause())
		return nil
	})
	modapi.ConfigOf(c).OnCommit(func() {
		w.inStore.Store(false)
		z.state.counter.BeginMove(nil)
	})
}

// closedTotal is a total that was restarted without the store that has its counts. It refuses until it is reset.
type closedTotal struct {
	*durable.Counter
	zone    *Zone
	witness *witness
}

var errClosed = errors.New("the zone's counts are in a store that it no longer has; reset all of it")

func (t *closedTotal) isClosed() bool { return t.witness.HasSales(t.zone.clock.Now(), t.zone.Window) }

func (t *closedTotal) Loss() registry.Loss {
	if t.isClosed() {
		return registry.AllLost
	}
	return ""
}

func (t *closedTotal) cause() error {
	return fmt.Errorf("the counts of total %q are in a store, so without store= it refuses every request; "+
		`put store= back, or lower its max to what is left and run "edge ctl limit %[1]s --reset"`, t.zone.Name)
}

func (t *closedTotal) Take(req bucket.Request) bucket.Decision {
	if t.isClosed() {
		return bucket.Decision{Receipt: bucket.Receipt{Extra: t.cause()}}
	}
	return t.Counter.Take(req)
}

func (t *closedTotal) Reset(ctx context.Context, key []byte, now time.Duration) error {
	return t.ResetDigest(ctx, durable.DigestOf(key), now)
}

func (t *closedTotal) ResetDigest(ctx context.Context, key durable.Digest, now time.Duration) error {
	if key.Bytes() == nil {
		t.witness.Forget()
	} else if t.isClosed() {
		return errClosed
	}
	return t.Counter.ResetDigest(ctx, key, now)
}

func (t *closedTotal) Find(ctx context.Context, prefix []byte) ([]durable.Digest, error) {
	if t.isClosed() {
		return nil, errClosed
	}
	return t.Counter.Find(ctx, prefix)
}
