package redis

import (
	"errors"
	"strings"
	"time"

	"github.com/edge/edge/plugin"
)

// failureLogEvery spaces the lines about calls that fail while the store stays available.
const failureLogEvery = 10 * time.Second

// Counts is what has become of a store's calls, its probes and subscriptions included.
type Counts struct {
	Tried, Failed uint64
	Skipped       uint64 // not tried, since the store was unavailable or too busy
}

// Counts returns the totals since the store was first connected.
func (s *Store) Counts() Counts { return Counts{s.tried.Load(), s.failed.Load(), s.skipped.Load()} }

// count notes a call of the conn's own, and returns its error.
func (c *conn) count(err error) error {
	c.tried.Add(1)
	if err != nil {
		c.failed.Add(1)
	}
	return err
}

// report logs a change of health, or of the cause.
func (c *conn) report(cause error) {
	current := c.owner.Load()
	if cause == nil {
		if c.healthLog.Clear() {
			current.Logf(plugin.Warn, "store %q is available again", current.Name)
		}
		return
	}
	if text := c.describe(cause); c.healthLog.Allow(text) {
		current.Logf(plugin.Error, "store %q is unavailable: %s", current.Name, text)
	}
}

// reportCall logs a failure that leaves the store available. Its caller may well go on without a word.
func (c *conn) reportCall(cause error) {
	if c.failureLog.Allow(c.clock.Now(), failureLogEvery) {
		current := c.owner.Load()
		current.Logf(plugin.Error, "a call to store %q failed: %s", current.Name, c.describe(cause))
	}
}

func (c *conn) describe(cause error) string {
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause) // without the local port, which differs each time
	}
	text := cause.Error()
	// A server that does not know a command repeats its arguments.
	for _, secret := range []string{c.options.Password, c.options.Sentinel.Password} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	return text
}
