package redis

import (
	"context"

	"github.com/redis/rueidis"

	"github.com/edge/edge/plugin"
)

// Subscribe hands receive the messages of a channel until ctx ends, and must not be kept
// waiting by it. Those that are sent while the store is unavailable, or just after, are lost.
func (s *Store) Subscribe(ctx context.Context, channel string, receive func(message string)) {
	for pause := minBackoff; ctx.Err() == nil; plugin.Sleep(ctx, s.clock, pause) {
		calls := s.healthy.Load()
		if calls == nil {
			continue
		}
		err := s.listen(ctx, calls, channel, receive)
		pause = minBackoff
		if err != nil && ctx.Err() == nil && calls.life.Err() == nil {
			pause = maxBackoff
			s.reportSubscription(err)
		}
	}
}

// listen has a connection of its own, since Redis cuts one that has subscribed when 32 MB of answers wait for it.
// It ends with the session of the calls, so that it follows them to a new master.
func (c *conn) listen(ctx context.Context, calls *session, channel string, receive func(string)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(calls.life, cancel)()
	s, err := c.connect(ctx, c.options, smallRing)
	defer s.close()
	if err != nil {
		return err
	}
	return s.Receive(ctx, s.B().Subscribe().Channel(channel).Build().SetSlot(channel), func(m rueidis.PubSubMessage) {
		receive(m.Message)
	})
}

// reportSubscription logs each new cause once: an ACL may deny channels for good, and listeners also poll.
func (c *conn) reportSubscription(cause error) {
	if text := c.describe(c.count(cause)); c.subscriptionLog.Allow(text) {
		current := c.owner.Load()
		current.Logf(plugin.Warn, "store %q has refused or lost a subscription: %s", current.Name, text)
	}
}
