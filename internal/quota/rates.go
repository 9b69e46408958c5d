package quota

import (
	"math"
	"time"

	"github.com/edge/edge/internal/bucket"
)

// pace is a bucket's rule, in tokens, as in [bucket.Rule].
type pace struct {
	leaky               bool
	perSecond           float64
	free, most, prepaid float64
	rate                bucket.Rate
	owed                float64 // when the lease began
}

func paceOf(leaky bool, a *bucket.Ask) pace {
	p := pace{leaky: leaky, rate: a.Rate, perSecond: float64(a.Rate.Count) / a.Rate.Per.Seconds()}
	capacity, patience := float64(a.Max), a.Patience.Seconds()*p.perSecond
	if !leaky {
		p.free, p.most, p.prepaid = capacity, capacity+max(patience, 0), float64(a.Cost)
	} else if p.free, p.most = min(float64(a.Undelayed), capacity), capacity; patience >= 0 {
		p.most = min(capacity, p.free+patience)
	}
	return p
}

// hair is more than the error of these sums, and than the script's own allowance for it.
const hair = 1e-6

func (p *pace) timeOf(tokens float64) time.Duration {
	if tokens <= hair {
		return 0
	}
	return time.Duration(min(math.Round(tokens/p.perSecond*1e6), 1<<52)) * time.Microsecond
}

// judge gives the verdict for a key that owes so much. A token that was taken ahead of its time is not to be used before it.
func (p *pace) judge(a *bucket.Ask, owed float64) bucket.Grant {
	rule := paceOf(p.leaky, a)
	owed = max(owed, 0)
	g := bucket.Grant{Excess: owed, Wait: p.timeOf(owed + rule.prepaid - rule.most)}
	if g.OK = g.Wait == 0; g.OK {
		g.Wait = p.timeOf(owed + rule.prepaid - rule.free)
		owed += float64(a.Cost)
	}
	if g.Reset, g.Remaining = p.timeOf(owed), a.Max-int64(math.Ceil(owed-hair)); p.leaky && owed > 0 {
		g.Remaining++
	}
	g.Remaining = max(g.Remaining, 0)
	return g
}

type pacing struct{ *Limit }

func (p pacing) batch(a *bucket.Ask) int64 {
	return int64(float64(a.Rate.Count) * span.Seconds() / a.Rate.Per.Seconds())
}

func (p pacing) take(a *bucket.Ask, le *lease, wanted int64) (reply, error) {
	le.pace = paceOf(p.Algorithm == bucket.Leaky, a)
	reach := le.most
	if wanted > a.Cost {
		reach = max(reach, 2*float64(p.batch(a))) // a small bucket holds no batch, so its tokens are booked before they come
	}
	r, err := p.ask(le.key, a.Rate.Count, a.Rate.Per, le.free, reach, a.Cost, le.prepaid, wanted)
	le.owed, le.short = r.owed, r.units < wanted
	le.life += le.timeOf(r.owed + float64(r.units) - le.most)
	if g := le.judge(a, r.owed); r.units == 0 {
		r.remaining, r.reset = g.Remaining, g.Reset
	}
	if r.units <= a.Cost {
		le.life = 2 * span
	}
	return r, err
}

func (p pacing) give(le *lease, units int64) {
	_, _ = p.run(le.key, "give", le.rate.Count, le.rate.Per, le.free, le.most, units, le.mark)
}

type windows struct{ *Limit }

const slicesInWindow = 100

func (w windows) batch(a *bucket.Ask) int64 {
	if float64(a.Max)*span.Seconds()/w.Window.Seconds() < smallestBatch {
		return 0
	}
	return a.Max / 20
}

func (w windows) take(a *bucket.Ask, le *lease, wanted int64) (reply, error) {
	length, slice := w.Window, time.Duration(0)
	if w.Algorithm == bucket.Sliding {
		// A batch counts as of the last moment at which it may be used, so that no span admits too many.
		slice, le.life = w.Window/slicesInWindow, min(le.life, 2*w.Window/slicesInWindow)
		if wanted > a.Cost {
			wanted = max(int64(float64(wanted)*float64(le.life)/float64(2*span)), a.Cost)
			length += le.life
		}
	}
	r, err := w.ask(le.key, a.Cost, wanted, a.Max, length, slice)
	le.life, le.short = min(le.life, r.reset), r.units < wanted
	return r, err
}

func (w windows) give(le *lease, units int64) { _, _ = w.run(le.key, "give", units, le.mark) }
