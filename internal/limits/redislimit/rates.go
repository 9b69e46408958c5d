package redislimit

import (
	"math"
	"time"

	"github.com/edge/edge/internal/bucket"
)

// rateRule is a bucket's rule, in tokens, as in [bucket.Rule].
type rateRule struct {
	leaky                        bool
	perSecond                    float64
	undelayed, maxAhead, prepaid float64
	rate                         bucket.Rate
	owed                         float64 // when the lease began
}

func rateRuleOf(leaky bool, req *bucket.Request) rateRule {
	p := rateRule{leaky: leaky, rate: req.Rate, perSecond: float64(req.Rate.Count) / req.Rate.Per.Seconds()}
	capacity := float64(req.Max)
	maxWait := req.MaxWait.Seconds() * p.perSecond
	if !leaky {
		p.undelayed = capacity
		p.maxAhead = capacity + max(maxWait, 0)
		p.prepaid = float64(req.Cost)
	} else {
		p.undelayed = min(float64(req.Undelayed), capacity)
		p.maxAhead = capacity
		if maxWait >= 0 {
			p.maxAhead = min(capacity, p.undelayed+maxWait)
		}
	}
	return p
}

// epsilon is more than the error of these sums, and than the script's own allowance for it.
const epsilon = 1e-6

func (p *rateRule) timeOf(tokens float64) time.Duration {
	if tokens <= epsilon {
		return 0
	}
	return time.Duration(min(math.Round(tokens/p.perSecond*1e6), 1<<52)) * time.Microsecond
}

// decide is for a key that owes so much. A token that was taken ahead of its time is not to be used before it.
func (p *rateRule) decide(req *bucket.Request, owed float64) bucket.Decision {
	rule := rateRuleOf(p.leaky, req)
	owed = max(owed, 0)
	d := bucket.Decision{Excess: owed, Wait: p.timeOf(owed + rule.prepaid - rule.maxAhead)}
	d.OK = d.Wait == 0
	if d.OK {
		d.Wait = p.timeOf(owed + rule.prepaid - rule.undelayed)
		owed += float64(req.Cost)
	}
	d.Reset = p.timeOf(owed)
	d.Remaining = req.Max - int64(math.Ceil(owed-epsilon))
	if p.leaky && owed > 0 {
		d.Remaining++
	}
	d.Remaining = max(d.Remaining, 0)
	return d
}

// rates is token and leaky buckets.
type rates struct{ *Limiter }

func (p rates) maxBatch(req *bucket.Request) int64 {
	return int64(float64(req.Rate.Count) * demandSpan.Seconds() / req.Rate.Per.Seconds())
}

func (p rates) take(req *bucket.Request, le *lease, wanted int64) (reply, error) {
	le.rateRule = rateRuleOf(p.Algorithm == bucket.Leaky, req)
	reach := le.maxAhead
	if wanted > req.Cost {
		// A small bucket holds no batch, so its tokens are charged before they are due.
		reach = max(reach, 2*float64(p.maxBatch(req)))
	}
	r, err := p.runTake(le.key, req.Rate.Count, req.Rate.Per, le.undelayed, reach, req.Cost, le.prepaid, wanted)
	le.owed = r.owed
	le.short = r.units < wanted
	le.ttl += le.timeOf(r.owed + float64(r.units) - le.maxAhead)
	d := le.decide(req, r.owed)
	if r.units == 0 {
		r.remaining = d.Remaining
		r.reset = d.Reset
	}
	if r.units <= req.Cost {
		le.ttl = 2 * demandSpan
	}
	return r, err
}

func (p rates) refund(le *lease, units int64) {
	_, _ = p.run(le.key, "give", le.rate.Count, le.rate.Per, le.undelayed, le.maxAhead, units, le.mark)
}

func (p rates) visit(key string) error {
	return p.runInBackground(key, "visit", p.Rate.Count, p.Rate.Per)
}

// windows is fixed and sliding windows that count requests.
type windows struct{ *Limiter }

const slicesInWindow = 100

func (w windows) maxBatch(req *bucket.Request) int64 {
	if float64(req.Max)*demandSpan.Seconds()/w.Window.Seconds() < minBatch {
		return 0
	}
	return req.Max / 20
}

func (w windows) take(req *bucket.Request, le *lease, wanted int64) (reply, error) {
	length := w.Window
	slice := time.Duration(0)
	if w.Algorithm == bucket.Sliding {
		// A batch counts as of the last moment at which it may be used, so that no span admits too many.
		slice = w.Window / slicesInWindow
		le.ttl = min(le.ttl, 2*w.Window/slicesInWindow)
		if wanted > req.Cost {
			wanted = max(int64(float64(wanted)*float64(le.ttl)/float64(2*demandSpan)), req.Cost)
			length += le.ttl
		}
	}
	r, err := w.runTake(le.key, req.Cost, wanted, req.Max, w.Window, length, slice)
	le.ttl = min(le.ttl, r.reset)
	le.short = r.units < wanted
	return r, err
}

func (w windows) refund(le *lease, units int64) { _, _ = w.run(le.key, "give", units, le.mark) }

func (w windows) visit(key string) error { return w.runInBackground(key, "visit", 0, 0, 0, w.Window) }
