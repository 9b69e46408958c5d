package modapi

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/edge/edge/plugin"
)

// ConfigContext returns a context that ends when c is replaced or told to stop. Call it while c loads.
func ConfigContext(c plugin.Config) context.Context {
	ctx, end := context.WithCancel(context.Background())
	c.OnRetire(end)
	return ctx
}

// Repeat calls f at each multiple of period on the clock, while c is the current configuration.
// Reloads, however frequent, thus neither skip nor delay a call.
func Repeat(c plugin.Config, period time.Duration, f func(ctx context.Context, now time.Time)) {
	ctx := ConfigContext(c)
	clock := c.Clock()
	ConfigOf(c).OnCommit(func() {
		c.Go(func(context.Context) {
			for {
				now := clock.Now()
				next := now.Truncate(period).Add(period)
				if !plugin.Sleep(ctx, clock, next.Sub(now)) {
					return
				}
				Recover(c, func() { f(ctx, clock.Now()) })
			}
		})
	})
}

// Recover calls f, and logs its panic in place of ending the process.
func Recover(c plugin.Config, f func()) {
	defer func() {
		if cause := recover(); cause != nil {
			c.Logf(plugin.Alert, "panic: %v\n%s", cause, debug.Stack())
		}
	}()
	f()
}

// WithTimeout is [context.WithTimeout] on a clock.
func WithTimeout(parent context.Context, clock plugin.Clock, d time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := clock.AfterFunc(d, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
