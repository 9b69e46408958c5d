package guard

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/plugin"
)

// Percent is a share, from 0 to 100.
type Percent float64

// ParsePercent reads a share such as "50%" or "0.5%".
func ParsePercent(text string) (Percent, error) {
	number, ok := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(number, 64)
	if !ok || err != nil || strings.Trim(number, "0123456789.") != "" || share > 100 {
		return 0, fmt.Errorf("invalid share %q, expected 0%% to 100%%", text)
	}
	return Percent(share), nil
}

func (p Percent) reachedBy(part, whole int) bool {
	return 100*float64(part) >= float64(p)*float64(whole)
}

// BreakerConfig says when a breaker opens and closes. It can be compared.
type BreakerConfig struct {
	Errors    Percent
	Slow      Percent
	SlowAfter time.Duration // 0: no call is slow
	Window    time.Duration
	Min       int
	Open      time.Duration
	Probes    int
}

// DefaultBreaker returns the settings of a bare "breaker".
func DefaultBreaker() BreakerConfig {
	return BreakerConfig{Errors: 50, Slow: 30, Window: 10 * time.Second, Min: 20, Open: time.Second, Probes: 3}
}

// Params reads the breaker directive's parameters into c. Validate it afterwards.
func (c *BreakerConfig) Params() plugin.Params {
	return plugin.Params{
		"errors=": plugin.Into(&c.Errors, ParsePercent),
		"slow=":   c.parseSlow,
		"window=": plugin.Into(&c.Window, plugin.ParseDuration),
		"min=":    plugin.Into(&c.Min, plugin.ParseNumber),
		"open=":   plugin.Into(&c.Open, plugin.ParseDuration),
		"probes=": plugin.Into(&c.Probes, plugin.ParseNumber),
	}
}

func (c *BreakerConfig) parseSlow(text string) (err error) {
	after, share, hasShare := strings.Cut(text, ":")
	c.SlowAfter, err = plugin.ParseDuration(after)
	if err != nil || c.SlowAfter == 0 {
		return errors.New("expected a time and a share, such as 1s:30%")
	}
	if hasShare {
		c.Slow, err = ParsePercent(share)
	}
	return err
}

// Validate refuses settings that no breaker can keep.
func (c *BreakerConfig) Validate() error {
	isShare := func(p Percent) bool { return p > 0 && p <= 100 }
	switch {
	case !isShare(c.Errors) || !isShare(c.Slow):
		return errors.New("the shares of errors and slow must be above 0%, and at most 100%")
	case c.Window <= 0 || c.Open <= 0 || c.SlowAfter < 0:
		return errors.New("window, open and slow must be longer than 0")
	case c.Min < 1 || c.Probes < 1:
		return errors.New("min and probes must be at least 1")
	}
	return nil
}
