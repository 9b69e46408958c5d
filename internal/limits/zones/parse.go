package zones

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/plugin"
)

var periods = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}

// ParseRate reads requests, as in "30r/s", or bytes, as in "10m/s".
func ParseRate(text string) (bucket.Rate, error) {
	amount, period, _ := strings.Cut(text, "/")
	count, err := plugin.ParseSize(strings.TrimSuffix(amount, "r"))
	if err != nil || count < 1 || count > bucket.MaxCount || periods[period] == 0 {
		return bucket.Rate{},
			fmt.Errorf("invalid rate %q, expected such as 30r/s, 5r/m, 1r/h or 10m/s, up to 16g", text)
	}
	return bucket.Rate{Count: count, Per: periods[period]}, nil
}

// ParseMax reads a max, or a bucket's capacity.
func ParseMax(algorithm bucket.Algorithm, text string) (int64, error) {
	n, err := plugin.ParseSize(text)
	switch {
	case err != nil:
		return 0, err
	case algorithm == bucket.Token && n == 0:
		return 0, errors.New("a token bucket with capacity=0 would refuse everything")
	case algorithm == bucket.Sliding && n > bucket.MaxSliding:
		return 0, errors.New("the max of a sliding window must be under 4g")
	case n > 1<<50:
		return 0, fmt.Errorf("%s is too large", text)
	}
	return n, nil
}

// KeepRaw is [plugin.Into], and also keeps the value as it was written.
func KeepRaw[T any](target *T, raw *string, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		*raw = text
		return plugin.Into(target, parse)(text)
	}
}

// ParseStore reads the name of a store.
func ParseStore(name string) (string, error) {
	if name == "" {
		return "", errors.New("it must name a store")
	}
	return name, nil
}

// DefineKeyed declares one of nginx's zones, from zone=, store=, params, and a key that may stand anywhere among them.
func DefineKeyed(s *plugin.Statement, spec *Spec, params plugin.Params) (_ *Zone, err error) {
	params["zone="] = plugin.Into(&spec.Zone, plugin.ParseZone)
	params["store="] = plugin.Into(&spec.Raw.Store, ParseStore)
	at := slices.IndexFunc(s.Args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return params[name+"="] == nil
	})
	if at < 0 {
		return nil, errors.New("it has no key")
	}
	switch err := params.Parse(slices.Concat(s.Args[:at], s.Args[at+1:])); {
	case err != nil:
		return nil, err
	case spec.Name == "":
		return nil, errors.New(`it must have a "zone" parameter`)
	case spec.Algorithm.HasRate() && spec.Rate.Count == 0:
		return nil, errors.New(`it must have a "rate" parameter`)
	}
	if err := KeepRaw(&spec.Key, &spec.Raw.Key, s.Template)(s.Args[at]); err != nil {
		return nil, err
	}
	return Define(s, *spec)
}
