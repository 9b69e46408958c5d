package registry

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// BackgroundLimit is how many calls of one kind may be under way with no client waiting for them. Each holds a
// descriptor, and perhaps its client's.
func BackgroundLimit(c plugin.Config) int64 {
	const most, shareOfFiles = 1024, 8
	if gauge := modapi.ConfigOf(c).Descriptors(); gauge != nil {
		return min(most, gauge.Limit()/shareOfFiles)
	}
	return most
}

// The kinds of such calls. Each has its own count, so that a mirror that hangs stops no refresh.
const (
	MirrorCalls = "mirror"
	CacheCalls  = "cache"
)

// Background counts the calls of one kind, through reloads.
type Background struct {
	Running, Dropped atomic.Int64
	logged           throttle.Interval
}

// BackgroundOf returns the counts of a kind.
func BackgroundOf(c plugin.Config, kind string) *Background {
	return plugin.Keep(c, "background "+kind, func(old *Background) *Background { return cmp.Or(old, new(Background)) })
}

// Drop counts a call that is given up for the bound, and now and then logs the message.
func (b *Background) Drop(r plugin.Request, message string) {
	b.Dropped.Add(1)
	if b.logged.Allow(r.Block().Config().Clock().Now(), 10*time.Second) {
		r.Logf(plugin.Error, "%s (edge_background_dropped_total counts them)", message)
	}
}
