package guard

// HasSpare reports whether work that can wait may ask for a place. Where callers cannot
// queue, priority cannot help them, so a quarter of the places is left to them.
func (g *Limiter) HasSpare() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	limit := g.control.limit()
	return g.maxQueue() > 0 || g.inflight < max(limit*3/4, 1)
}
