package zones

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/limits/redislimit"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// A total is "spelt" if it may have counts under other spellings of its keys. Only such a one looks for them.

// speltInterval is how often a node asks whether another has found its total to be spelt.
const speltInterval = time.Second

// speltStore is what one configuration knows of that, for a total in a store.
type speltStore struct{ searched, found atomic.Bool }

// watchDisk notes a total that starts with nothing on disk. What one has there does not say who wrote it.
func (z *Zone) watchDisk(c plugin.Config) {
	modapi.ConfigOf(c).OnCommit(func() {
		switch counter := z.state.counter; {
		case !z.KeyOptions.Decode:
			z.spellings.plainDisk.Store(nil)
		case counter != nil && counter.Total.IsEmpty():
			z.spellings.plainDisk.Store(counter)
		}
	})
}

// searchStore is background work for each load, since nodes of 0.1.0 may have been selling until now.
func (z *Zone) searchStore(ctx context.Context, limit *redislimit.Limiter) error {
	if !z.KeyOptions.Decode {
		return limit.SetSpelt(true)
	}
	found, err := limit.FindSpelt(ctx)
	z.noteSpelt(found)
	z.speltStore.searched.Store(err == nil)
	return err
}

func (z *Zone) watchStore(c plugin.Config, limit *redislimit.Limiter) {
	modapi.Repeat(c, speltInterval, func(context.Context, time.Time) {
		if z.KeyOptions.Decode && !z.speltStore.found.Load() {
			found, _ := limit.IsSpelt() // it is asked again
			z.noteSpelt(found)
		}
	})
}

func (z *Zone) noteSpelt(found bool) {
	if found {
		z.speltStore.found.Store(true)
	}
}

// mayBeSpelt takes the key that is about to be charged.
func (z *Zone) mayBeSpelt(key []byte) (bool, error) {
	shared, ok := z.engine.(*redislimit.Limiter)
	switch {
	case !ok:
		return z.spellings.plainDisk.Load() != z.state.counter, nil
	case z.speltStore.found.Load():
		return true, nil
	case z.speltStore.searched.Load():
		return false, nil
	}
	found, err := shared.FindSpeltAt(key)
	z.noteSpelt(found)
	return true, err
}

// forgetSpellings follows a reset of the whole zone.
func (z *Zone) forgetSpellings() error {
	z.spellings.clear()
	shared, ok := z.engine.(*redislimit.Limiter)
	switch {
	case !z.KeyOptions.Decode:
	case ok:
		defer z.speltStore.found.Store(false)
		return shared.SetSpelt(false)
	default:
		z.spellings.plainDisk.Store(z.state.counter)
	}
	return nil
}
