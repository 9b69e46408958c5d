// Package limit is edge's own limits: limit_zone and limit.
package limit

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/zones"
	"github.com/edge/edge/plugin"
)

// Module is the limit and limit_zone directives.
var Module = plugin.Module{
	Name:       "limit",
	Directives: []plugin.Declaration{limitZone, limitDirective},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		// "off" clears the outer levels, and leaves the limits of its own block wherever they stand.
		cleared := 0
		uses := b.Uses(&limitDirective.Spec)
		for _, s := range uses {
			if s.Value.(*limit) == nil {
				cleared = plugin.Depth(s.Block)
			}
		}
		var all limits
		for _, s := range uses {
			if l := s.Value.(*limit); l != nil && plugin.Depth(s.Block) >= cleared {
				all = append(all, l)
			}
		}
		if all != nil {
			chain.Use(plugin.Limit, all.handle)
		}
		return nil
	},
}

// limit is one use of a zone; nil is "off".
type limit struct {
	at     *plugin.Statement
	zone   *zone
	rule   bucket.Rule
	cost   plugin.Template
	status int
	dryRun bool
}

var limitDirective = &plugin.Directive[*limit]{
	Spec: plugin.Spec{
		Name: "limit", In: plugin.AnyLevel, Args: plugin.Between(1, 5), Repeat: true, Inherit: plugin.Cumulative, Guards: true,
		Syntax: "ZONE [cost=N] [wait=TIME] [status=CODE] [dry_run] | off",
		Help:   "Charges a zone. Limits add up across levels, and off clears the outer ones.",
	},
	Parse: func(s *plugin.Statement) (*limit, error) {
		if s.Args[0] == "off" {
			return nil, plugin.Params{}.Parse(s.Args[1:])
		}
		l := &limit{at: s, status: http.StatusTooManyRequests}
		wait := time.Duration(-1)
		err := plugin.Params{
			"cost=":   plugin.Into(&l.cost, s.Template),
			"wait=":   plugin.Into(&wait, plugin.ParseDuration),
			"status=": plugin.Into(&l.status, plugin.NumberIn(400, 599)),
			"dry_run": plugin.Present(&l.dryRun),
		}.Parse(s.Args[1:])
		if err != nil {
			return nil, err
		}
		if l.cost.Constant() && l.costOf(nil) == 0 {
			return nil, errors.New("cost= must be a positive whole number")
		}
		knownZones.Bind(s, s.Args[0], &l.zone)
		s.Config().AfterParse(func() (err error) {
			if l.zone != nil {
				l.rule, err = l.zone.rule(wait)
			}
			return s.Place(err)
		})
		return l, nil
	},
}

// costOf returns 0 for a cost that is not a positive whole number.
func (l *limit) costOf(r plugin.Request) int64 {
	text := l.cost.Eval(r)
	if len(text) == 0 {
		return 1
	}
	cost, err := strconv.ParseUint(string(text), 10, 63)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0
	}
	return int64(cost)
}

// payment is what a request has paid to a zone. After a redirect it pays only what is still missing.
type payment struct {
	by   *limit
	key  []byte
	cost int64
}

type payments struct{ all []payment }

func (p *payments) Release() { p.all = slices.Delete(p.all, 0, len(p.all)) }

var paid = plugin.NewLocal[payments]()

type limits []*limit

func (all limits) handle(r plugin.Request) plugin.Outcome {
	p := paid.Get(r)
	earlier := p.all
	var longest time.Duration
	for _, l := range all {
		// The page for a refusal is not subject to the limits that it shares with the location that refused.
		if zones.RefusedUnder(r, l.at.Block) || r.IsSubrequest() && l.at.Inherited(r.Block()) {
			continue
		}
		key, counted := l.zone.keyOf(r)
		if !counted {
			continue
		}
		cost := l.costOf(r)
		if cost == 0 {
			if r.Logf(plugin.Info, "the cost for zone %q is not a positive whole number", l.zone.Name); l.dryRun {
				continue
			}
			return p.refuse(r, earlier, plugin.Status(http.StatusBadRequest))
		}
		if cost -= l.prepaid(earlier, key); cost <= 0 {
			continue
		}
		switch v := l.zone.Rate.Charge(r, key, cost, l.rule); {
		case l.dryRun && (!v.OK || v.Wait > 0):
			l.zone.Log(r, plugin.Error, v, true)
		case !v.OK:
			l.zone.Log(r, plugin.Warn, v, false)
			return p.refuse(r, earlier, plugin.Outcome{Status: l.status, Reason: plugin.ReasonLimit, Rule: l.zone.Name, RetryAfter: v.Wait})
		default:
			longest = max(longest, v.Wait)
		}
		p.all = append(p.all, payment{l, key, cost})
	}
	if longest > 0 {
		return all[0].zone.Hold(r, longest)
	}
	return plugin.Next()
}

func (p *payments) refuse(r plugin.Request, earlier []payment, o plugin.Outcome) plugin.Outcome {
	zones.Refuse(r)
	p.all = p.all[:len(earlier)]
	return o
}

// prepaid leaves out dry runs, unless l is one: a dry run pays for no real limit.
func (l *limit) prepaid(earlier []payment, key []byte) (sum int64) {
	for _, p := range earlier {
		if p.by.zone == l.zone && bytes.Equal(p.key, key) && (l.dryRun || !p.by.dryRun) {
			sum += p.cost
		}
	}
	return sum
}
