package edge

import (
	"context"
	"sync"
)

// background is what a configuration does besides serving requests.
type background struct {
	server   *Server
	ctx      context.Context
	abandon  context.CancelFunc
	onRetire []func()
	retiring sync.Once
}

func (c *config) attach(s *Server) {
	c.server = s
	c.ctx, c.abandon = context.WithCancel(s.alive)
	c.OnStop(c.abandon)
}

func (c *config) OnRetire(f func()) { c.onRetire = append(c.onRetire, f) }

func (c *config) Go(f func(context.Context)) {
	if c.acquire() {
		c.server.running.Go(func() {
			defer c.release()
			f(c.ctx)
		})
	}
}

// beginRetirement tells the background work to wind up.
func (c *config) beginRetirement() {
	c.retiring.Do(func() {
		for _, f := range c.onRetire {
			f()
		}
		if timeout := shutdownTimeout.Get(c.main); timeout > 0 {
			c.Clock().AfterFunc(timeout, c.abandon)
		}
	})
}
