package switches

import (
	"context"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/plugin"
)

// period divides a second, so that a schedule in whole seconds is kept exactly.
const period = 250 * time.Millisecond

// Run keeps the switches of a configuration up to date, from its start. Call it once, in Build.
func Run(c plugin.Config) error {
	all := Names.All(c)
	registry := overrides.Of(c)
	update := func(s *Switch, now time.Time, change func()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		change()
		if s.decide(now) {
			entry := overrides.AuditEntry{
				Subject: overrides.Subject{Kind: Kind, Name: s.Name}, Change: Off, Reason: s.last.Cause,
			}
			if s.last.On {
				entry.Change = On
			}
			registry.Record(entry)
		}
	}
	registry.Subscribe(Kind, func(active []overrides.Override) {
		byName := map[string]overrides.Override{}
		for _, o := range active {
			byName[o.Name] = o
		}
		for name, s := range all {
			update(s, c.Clock().Now(), func() { s.override = byName[name] })
		}
	})
	var automatic []*Switch
	for _, s := range all {
		for _, condition := range s.When {
			if err := condition.bind(); err != nil {
				return condition.at.Place(err)
			}
		}
		if s.When != nil || !s.From.IsZero() || !s.Until.IsZero() {
			automatic = append(automatic, s)
		}
	}
	if automatic != nil {
		modapi.Repeat(c, period, func(_ context.Context, now time.Time) {
			for _, s := range automatic {
				update(s, now.Truncate(period), func() {})
			}
		})
	}
	return nil
}
