package edge

import (
	"io"
	"slices"
	"sync"

	"github.com/edge/edge/plugin"
)

// kept is state that several configurations may hold at once.
type kept struct {
	value   any
	holders int
}

// keptStates knows every configuration that has served and not yet retired. A reload looks for its state in
// all of them, and not only in the last. Otherwise a total that is removed, and added again while old
// requests are still in progress, would be counted in two places.
type keptStates struct {
	mu   sync.Mutex // also for every kept.holders; held while closing, so that a file is free before it is opened again
	live []*config  // oldest first

	reportLogLoss func(message string) // for the logs among the states
}

func (c *config) Keep(name string, renew func(old any) any) any {
	if state := c.kept[name]; state != nil {
		return state.value
	}
	var oldValue any
	old := c.states.hold(name)
	if old != nil {
		oldValue = old.value
	}
	value := renew(oldValue)
	if old != nil && value == oldValue {
		c.kept[name] = old
		return value
	}
	c.kept[name] = &kept{value: value, holders: 1}
	if old != nil {
		c.states.mu.Lock()
		defer c.states.mu.Unlock()
		old.drop(c, name)
	}
	return value
}

// hold adds a holder to the newest state of a name, and returns it; nil if there is none.
func (s *keptStates) hold(name string) *kept {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range slices.Backward(s.live) {
		if state := c.kept[name]; state != nil {
			state.holders++
			return state
		}
	}
	return nil
}

func (s *keptStates) add(c *config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live = append(s.live, c)
}

func (s *keptStates) remove(c *config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live = slices.DeleteFunc(s.live, func(other *config) bool { return other == c })
	for name, state := range c.kept {
		state.drop(c, name)
	}
}

// drop closes the state if c was its last holder.
func (k *kept) drop(c *config, name string) {
	k.holders--
	if closer, ok := k.value.(io.Closer); ok && k.holders == 0 {
		if err := closer.Close(); err != nil {
			c.Logf(plugin.Alert, "closing %s: %v", name, err)
		}
	}
}
