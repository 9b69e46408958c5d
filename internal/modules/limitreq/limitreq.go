// Package limitreq is nginx's limit_req.
package limitreq

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/zones"
	"github.com/edge/edge/plugin"
)

// Module is nginx's limit_req module.
var Module = plugin.Module{
	Name:       "limitreq",
	Directives: []plugin.Declaration{limitReqZone, limitReq, refusalStatus, logLevel, dryRun},
	Variables: []plugin.Variable{{
		Name: "limit_req_status", Help: "PASSED, DELAYED or REJECTED, the last two also with _DRY_RUN.",
		Get: func(r plugin.Request) []byte { return *results.Get(r) },
	}},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		if limits := limitReq.All(b); limits != nil {
			for i, l := range limits {
				if slices.ContainsFunc(limits[:i], func(earlier *limit) bool { return earlier.name == l.name }) {
					return l.at.Errorf(`"limit_req" directive is duplicate for zone %q`, l.name)
				}
			}
			chain.Use(plugin.Limit, (&limiter{limits, refusalStatus.Get(b), logLevel.Get(b), dryRun.Get(b)}).handle)
		}
		return nil
	},
}

var (
	refusalStatus = plugin.Setting("limit_req_status", "CODE", "503", plugin.NumberIn(400, 599),
		"The status of a request that limit_req refuses.")
	logLevel = plugin.Setting("limit_req_log_level", "info | notice | warn | error", "error", zones.ParseLogLevel,
		"The level at which refusals are logged. Delays are logged one lower.")
	dryRun = plugin.Flag("limit_req_dry_run", "off", "Counts and logs, but neither delays nor refuses.")
)

var knownZones = &plugin.Names[*zones.Rate]{Kind: "limit_req zone"}

var limitReqZone = &plugin.Directive[*zones.Rate]{
	Spec: plugin.Spec{
		Name: "limit_req_zone", In: plugin.HTTP, Args: plugin.Exactly(3), Repeat: true,
		Syntax: "KEY zone=NAME:SIZE rate=Nr/s | rate=Nr/m", Help: "Declares a rate for each value of KEY. A key takes 16 bytes.",
	},
	Parse: func(s *plugin.Statement) (*zones.Rate, error) {
		var zone plugin.Zone
		var rate bucket.Rate
		key, err := zones.ParseKeyed(s, plugin.Params{
			"zone=": plugin.Into(&zone, plugin.ParseZone),
			"rate=": plugin.Into(&rate, parseRate),
		})
		if err != nil {
			return nil, err
		}
		z := zones.NewRate(s, zone, key, rate)
		return z, knownZones.Define(s.Config(), zone.Name, z)
	},
}

func parseRate(text string) (bucket.Rate, error) {
	number, per := strings.TrimSuffix(text, "r/s"), time.Second
	if perMinute, ok := strings.CutSuffix(text, "r/m"); ok {
		number, per = perMinute, time.Minute
	}
	count, err := plugin.NumberIn(1, math.MaxInt32)(number)
	if err != nil {
		return bucket.Rate{}, fmt.Errorf("invalid rate %q, expected such as 10r/s or 30r/m", text)
	}
	return bucket.Rate{Count: int64(count), Per: per}, nil
}

type limit struct {
	at   *plugin.Statement
	name string
	zone *zones.Rate
	rule bucket.Rule
}

var limitReq = &plugin.Directive[*limit]{
	Spec: plugin.Spec{
		Name: "limit_req", In: plugin.AnyLevel, Args: plugin.Between(1, 3), Repeat: true, Guards: true,
		Syntax: "zone=NAME [burst=N] [nodelay | delay=N]", Help: "Paces up to burst requests beyond the zone's rate, and refuses more.",
	},
	Parse: func(s *plugin.Statement) (*limit, error) {
		l := &limit{at: s}
		var burst, undelayed int
		var noDelay bool
		err := plugin.Params{
			"zone=":   plugin.Into(&l.name, plugin.ParseText),
			"burst=":  plugin.Into(&burst, plugin.ParseNumber),
			"delay=":  plugin.Into(&undelayed, plugin.ParseNumber),
			"nodelay": plugin.Present(&noDelay),
		}.Parse(s.Args)
		switch {
		case err != nil:
			return nil, err
		case l.name == "":
			return nil, errors.New(`it must have a "zone" parameter`)
		case noDelay:
			undelayed = burst
		}
		knownZones.Bind(s, l.name, &l.zone)
		s.Config().AfterParse(func() (err error) {
			if l.zone != nil {
				l.rule, err = l.zone.Leaky(int64(burst), int64(undelayed))
			}
			return s.Place(err)
		})
		return l, nil
	},
}

// results holds $limit_req_status. Once it is set, a redirect is not limited again.
var results = plugin.NewLocal[[]byte]()

var (
	passed         = []byte("PASSED")
	delayed        = []byte("DELAYED")
	rejected       = []byte("REJECTED")
	delayedDryRun  = []byte("DELAYED_DRY_RUN")
	rejectedDryRun = []byte("REJECTED_DRY_RUN")
)

type limiter struct {
	limits []*limit
	status int
	level  plugin.Level
	dryRun bool
}

func (l *limiter) handle(r plugin.Request) plugin.Outcome {
	result := results.Get(r)
	if *result != nil || r.IsSubrequest() && l.limits[0].at.Inherited(r.Block()) {
		return plugin.Next()
	}
	var longest bucket.Verdict
	var slowest *zones.Rate
	for _, limit := range l.limits {
		key := limit.zone.Key.Eval(r)
		if len(key) == 0 {
			continue
		}
		v := limit.zone.Charge(r, key, 1, limit.rule)
		if *result = passed; !v.OK {
			limit.zone.Log(r, l.level, v, l.dryRun)
			if *result = rejectedDryRun; l.dryRun {
				return plugin.Next()
			}
			*result = rejected
			zones.Refuse(r)
			return plugin.Outcome{Status: l.status, Reason: plugin.ReasonLimit, Rule: limit.name}
		}
		if v.Wait > longest.Wait {
			longest, slowest = v, limit.zone
		}
	}
	// nginx counts in milliseconds, and does not delay for less.
	if longest.Wait < time.Millisecond {
		return plugin.Next()
	}
	slowest.Log(r, l.level+1, longest, l.dryRun)
	if *result = delayedDryRun; l.dryRun {
		return plugin.Next()
	}
	*result = delayed
	return slowest.Hold(r, longest.Wait)
}
