package zones

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/keys"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/plugin"
)

// override is an operator's rate, and capacity or max. A zero rate and a negative max change nothing.
type override struct {
	rate bucket.Rate
	max  int64
}

type overrides struct {
	zone     override
	byKey    map[string]override      // with what they leave to the zone's
	byDigest map[keys.Digest]override // likewise, until a request shows the key
}

// Settings implements [registry.Zone].
func (z *Zone) Settings() registry.ZoneSettings { return z.Raw }

// Check implements [registry.Zone].
func (z *Zone) Check(o registry.Override) error {
	_, err := z.parse(o)
	return err
}

func (z *Zone) parse(o registry.Override) (a override, err error) {
	paces := z.Algorithm.HasRate()
	if paces && o.Max != "" {
		return a, fmt.Errorf("a %s zone has a rate and a capacity, but no max", z.Raw.Algorithm)
	} else if !paces && o.Rate+o.Capacity != "" {
		return a, fmt.Errorf("a %s zone has a max, but no rate or capacity", z.Raw.Algorithm)
	}
	a.max = -1
	if o.Capacity+o.Max != "" {
		a.max, err = ParseMax(z.Algorithm, o.Capacity+o.Max)
	}
	if err == nil && o.Rate != "" {
		a.rate, err = ParseRate(o.Rate)
	}
	if err == nil && paces {
		configured, _ := plugin.ParseSize(z.Raw.Capacity)
		err = cmp.Or(a.rate, z.Rate).CheckCapacity(a.over(override{max: configured}).max)
	}
	return a, err
}

func (a override) over(base override) override {
	a.rate = cmp.Or(a.rate, base.rate)
	if a.max < 0 {
		a.max = base.max
	}
	return a
}

// Override implements [registry.Zone].
func (z *Zone) Override(all []registry.Override) {
	next := &overrides{zone: override{max: -1}, byKey: map[string]override{}, byDigest: map[keys.Digest]override{}}
	for _, o := range all {
		if a, err := z.parse(o); err == nil && o.Key == "" {
			next.zone = a
		}
	}
	for _, o := range all {
		a, err := z.parse(o)
		key, keyErr := z.parseKey(o.Key)
		if err != nil || keyErr != nil || o.Key == "" {
			continue
		}
		if key.Counted == nil {
			next.byDigest[key.Digest] = a.over(next.zone)
		}
		for _, counted := range key.Counted {
			next.byKey[string(counted)] = a.over(next.zone)
		}
	}
	z.hidden.resolve(next)
	if len(all) == 0 {
		next = nil
	}
	z.state.reconfigure(func() { z.overrides.Store(next) })
}

func (z *Zone) limitFor(key []byte, configured int64) override {
	base := override{z.Rate, configured}
	o := z.overrides.Load()
	if o == nil {
		return base
	}
	if own, ok := o.byKey[string(key)]; ok {
		return own.over(base)
	}
	return o.zone.over(base)
}

func (z *Zone) rates() (common bucket.Rate, own map[string]bucket.Rate) {
	o := z.overrides.Load()
	if o == nil {
		return z.Rate, nil
	}
	common = cmp.Or(o.zone.rate, z.Rate)
	own = map[string]bucket.Rate{}
	for key, a := range o.byKey {
		if rate := cmp.Or(a.rate, common); rate != common {
			own[key] = rate
		}
	}
	return common, own
}

// Reset implements [registry.Zone].
func (z *Zone) Reset(ctx context.Context, text string) error {
	if text == "" {
		if err := z.engine.Reset(ctx, nil, z.now()); err != nil {
			return err
		}
		return z.forgetSpellings()
	}
	key, err := z.parseKey(text)
	if err != nil {
		return err
	}
	if key.Counted == nil {
		return z.resetDigest(ctx, key.Digest)
	}
	for _, counted := range key.Counted {
		err = errors.Join(err, z.engine.Reset(ctx, counted, z.now()), z.resetSpellings(ctx, counted, []byte(text)))
	}
	return err
}
