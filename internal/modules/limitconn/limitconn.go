// Package limitconn is nginx's limit_conn: a cap on the requests in progress.
package limitconn

import (
	"cmp"
	"slices"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/zones"
	"github.com/edge/edge/plugin"
)

// Module is nginx's limit_conn module.
var Module = plugin.Module{
	Name:       "limitconn",
	Directives: []plugin.Declaration{limitConnZone, limitConn, refusalStatus, logLevel, dryRun},
	Variables: []plugin.Variable{{
		Name: "limit_conn_status", Help: "PASSED, REJECTED or REJECTED_DRY_RUN.",
		Get: func(r plugin.Request) []byte { return holdings.Get(r).result },
	}},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		if limits := limitConn.All(b); limits != nil {
			chain.Use(plugin.Limit, (&limiter{limits, refusalStatus.Get(b), logLevel.Get(b), dryRun.Get(b)}).handle)
		}
		return nil
	},
}

var (
	refusalStatus = plugin.Setting("limit_conn_status", "CODE", "503", plugin.NumberIn(400, 599),
		"The status of a request that limit_conn refuses.")
	logLevel = plugin.Setting("limit_conn_log_level", "info | notice | warn | error", "error", zones.ParseLogLevel,
		"The level at which refusals are logged.")
	dryRun = plugin.Flag("limit_conn_dry_run", "off", "Counts and logs, but does not refuse.")
)

type zone struct {
	plugin.Zone
	key    plugin.Template
	places *bucket.Places
}

var knownZones = &plugin.Names[*zone]{Kind: "limit_conn zone"}

var limitConnZone = &plugin.Directive[*zone]{
	Spec: plugin.Spec{
		Name: "limit_conn_zone", In: plugin.HTTP, Args: plugin.Exactly(2), Repeat: true, Syntax: "KEY zone=NAME:SIZE",
		Help: "Declares a count for each value of KEY. A key takes 32 bytes, and a full zone refuses new ones.",
	},
	Parse: func(s *plugin.Statement) (z *zone, err error) {
		z = &zone{}
		if z.key, err = zones.ParseKeyed(s, plugin.Params{"zone=": plugin.Into(&z.Zone, plugin.ParseZone)}); err != nil {
			return nil, err
		}
		z.places = plugin.Keep(s.Config(), s.Name+" "+z.Name, func(old *bucket.Places) *bucket.Places {
			return cmp.Or(old, bucket.NewPlaces())
		})
		return z, knownZones.Define(s.Config(), z.Name, z)
	},
}

type limit struct {
	at   *plugin.Statement
	zone *zone
	most int
}

var limitConn = &plugin.Directive[*limit]{
	Spec: plugin.Spec{
		Name: "limit_conn", In: plugin.AnyLevel, Args: plugin.Exactly(2), Repeat: true, Guards: true, Syntax: "ZONE NUMBER",
		Help: "Refuses a request whose key has that many in progress.",
	},
	Parse: func(s *plugin.Statement) (l *limit, err error) {
		l = &limit{at: s}
		knownZones.Bind(s, s.Args[0], &l.zone)
		l.most, err = plugin.NumberIn(1, 1<<30)(s.Args[1])
		return l, err
	},
}

// holding is a request's places. Once it has a result, a redirect is not limited again.
type holding struct {
	places places
	result []byte
}

var holdings = plugin.NewLocal[holding]()

func (h *holding) Release() {
	h.places.Release()
	h.result = nil
}

type places []bucket.Place

func (p *places) Release() {
	for _, place := range *p {
		place.Free()
	}
	*p = slices.Delete(*p, 0, len(*p))
}

var passed, rejected, rejectedDryRun = []byte("PASSED"), []byte("REJECTED"), []byte("REJECTED_DRY_RUN")

type limiter struct {
	limits []*limit
	status int
	level  plugin.Level
	dryRun bool
}

func (l *limiter) handle(r plugin.Request) plugin.Outcome {
	h := holdings.Get(r)
	if h.result != nil || r.IsSubrequest() && l.limits[0].at.Inherited(r.Block()) {
		return plugin.Next()
	}
	r.ReleaseEarly(&h.places)
	for _, limit := range l.limits {
		z := limit.zone
		key := z.key.Eval(r)
		if len(key) == 0 {
			continue
		}
		if place, ok := z.places.Take(key, limit.most, z.Size); ok {
			h.places, h.result = append(h.places, place), passed
			continue
		}
		h.Release()
		if l.dryRun {
			h.result = rejectedDryRun
			r.Logf(l.level, "limiting connections, dry run, by zone %q", z.Name)
			return plugin.Next()
		}
		h.result = rejected
		zones.Refuse(r)
		r.Log(l.level, append(append(append(r.Alloc(32+len(z.Name)), `limiting connections by zone "`...), z.Name...), '"'))
		return plugin.Outcome{Status: l.status, Reason: plugin.ReasonLimit, Rule: z.Name}
	}
	return plugin.Next()
}
