package limit

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/zones"
	"github.com/edge/edge/plugin"
)

// zone is one limit_zone.
type zone struct {
	*zones.Rate
	leaky    bool
	capacity int64
	plain    bucket.Rule // without a wait=
}

var knownZones = &plugin.Names[*zone]{Kind: "limit zone"}

var limitZone = &plugin.Directive[*zone]{
	Spec: plugin.Spec{
		Name: "limit_zone", In: plugin.HTTP, Args: plugin.AtLeast(2), Repeat: true,
		Syntax: "NAME:SIZE [key=VALUE] token | leaky rate=RATE capacity=N",
		Help:   "Declares a bucket for each value of key, or one for all. A key takes 16 bytes.",
	},
	Parse: func(s *plugin.Statement) (*zone, error) {
		memory, err := plugin.ParseZone(s.Args[0])
		if err != nil {
			return nil, err
		}
		z := &zone{capacity: -1}
		var key plugin.Template
		var rate bucket.Rate
		var token bool
		err = plugin.Params{
			"key=":      plugin.Into(&key, s.Template),
			"token":     plugin.Present(&token),
			"leaky":     plugin.Present(&z.leaky),
			"rate=":     plugin.Into(&rate, parseRate),
			"capacity=": plugin.Into(&z.capacity, plugin.ParseSize),
		}.Parse(s.Args[1:])
		switch {
		case err != nil:
			return nil, err
		case token == z.leaky:
			return nil, errors.New(`it needs one algorithm, "token" or "leaky"`)
		case rate.Count == 0 || z.capacity < 0:
			return nil, errors.New("it needs rate= and capacity=")
		case token && z.capacity == 0:
			return nil, errors.New("a token bucket with capacity=0 would refuse everything")
		case key != nil && len(key) == 0:
			return nil, errors.New("an empty key= would count nothing")
		}
		z.Rate = zones.NewRate(s, memory, key, rate)
		if z.plain, err = z.rule(-1); err != nil {
			return nil, err
		}
		if err := knownZones.Define(s.Config(), z.Name, z); err != nil {
			return nil, err
		}
		return z, plugin.Limiters.Define(s.Config(), z.Name, z)
	},
}

var periods = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}

// parseRate reads requests, as in "30r/s", or bytes, as in "10m/s".
func parseRate(text string) (bucket.Rate, error) {
	amount, period, _ := strings.Cut(text, "/")
	count, err := plugin.ParseSize(strings.TrimSuffix(amount, "r"))
	if err != nil || count < 1 || count > bucket.MaxCount || periods[period] == 0 {
		return bucket.Rate{}, fmt.Errorf("invalid rate %q, expected such as 30r/s, 5r/m, 1r/h or 10m/s, up to 16g", text)
	}
	return bucket.Rate{Count: count, Per: periods[period]}, nil
}

// rule takes a negative wait for none given: a token bucket then holds nobody, and a leaky one all that fit.
func (z *zone) rule(wait time.Duration) (bucket.Rule, error) {
	if !z.leaky {
		return z.Token(z.capacity, wait)
	}
	rule, err := z.Leaky(z.capacity, 0)
	if wait >= 0 {
		rule = z.Within(rule, wait)
	}
	return rule, err
}

// keyOf reports false for a request that the zone does not count.
func (z *zone) keyOf(r plugin.Request) (key []byte, counted bool) {
	key = z.Key.Eval(r)
	return key, z.Key == nil || len(key) > 0
}

// Charge implements [plugin.Limiter].
func (z *zone) Charge(r plugin.Request, key []byte, cost int64) (time.Duration, bool) {
	counted := z.Key == nil || len(key) > 0
	if key == nil {
		key, counted = z.keyOf(r)
	}
	if !counted {
		return 0, true
	}
	v := z.Decide(key, cost, z.plain)
	return v.Wait, v.OK
}
