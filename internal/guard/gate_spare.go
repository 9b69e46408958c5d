package guard

// Spare reports whether work that can wait may ask for a place. Where callers cannot
// queue, priority cannot help them, so a quarter of the places is left to them.
func (g *Gate) Spare() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	limit := g.width.limit()
	return g.queueRoom() > 0 || g.inflight < max(limit*3/4, 1)
}
