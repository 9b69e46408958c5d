package guard

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/edge/edge/plugin"
)

const (
	maxNamedBreakers = 4096
	maxBreakerName   = 256
)

// BreakerSet holds the breakers of Lua's edge.breaker(name, opts), which outlive reloads.
// It is safe for concurrent use.
type BreakerSet struct {
	mu      sync.Mutex
	byName  map[string]*Breaker
	sweptAt time.Time
}

// NamedBreakers returns the server's one set. Call it while the configuration loads.
func NamedBreakers(c plugin.Config) *BreakerSet {
	return plugin.Keep(c, "named breakers", func(old *BreakerSet) *BreakerSet {
		if old == nil {
			return &BreakerSet{}
		}
		return old
	})
}

// Get returns the breaker of that name, with those settings: [DefaultBreaker], changed by field
// or through [BreakerConfig.Params]. A full set forgets the breakers that have gone unused for their
// window and open time, so ask again for each call. If none has, or the settings are invalid, Get fails.
func (s *BreakerSet) Get(now time.Time, name string, config BreakerConfig) (*Breaker, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.byName[name]; b != nil {
		b.Configure(now, config)
		return b, nil
	}
	if len(s.byName) == maxNamedBreakers && now.Sub(s.sweptAt) >= time.Second {
		s.sweptAt = now
		maps.DeleteFunc(s.byName, func(_ string, b *Breaker) bool { return b.unused(now) })
	}
	switch {
	case len(name) > maxBreakerName:
		return nil, fmt.Errorf("a breaker's name may have at most %d bytes", maxBreakerName)
	case len(s.byName) == maxNamedBreakers:
		return nil, fmt.Errorf("%d breakers are in use, which is the most", maxNamedBreakers)
	case s.byName == nil:
		s.byName = map[string]*Breaker{}
	}
	b := NewBreaker(now, config)
	s.byName[strings.Clone(name)] = b // a copy, since the name may be a piece of a large string
	return b, nil
}

func (b *Breaker) unused(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return now.Sub(b.usedAt) > max(b.config.Window, b.config.Open)
}
