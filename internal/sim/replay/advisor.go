package replay

import (
	"math"
	"sync"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// advisor watches a run in which no zone refuses or delays, and notes what each client would have needed of each.
// Up to a key's first refusal a zone counts just as it would with no limit, so a client is refused if it needs more
// than the limit.
type advisor struct {
	mu    sync.Mutex
	zones map[string]*zoneDemand
}

func newAdvisor() *advisor { return &advisor{zones: map[string]*zoneDemand{}} }

// zoneDemand is what has been asked of one zone.
type zoneDemand struct {
	algorithm bucket.Algorithm
	size      int64 // the largest max, capacity or burst that it was asked with
	unlimited int64 // one that refuses nobody
	clients   sample[clientNeed]

	// Of a bucket, its keys' backlogs. When the recent ones fill their table, the older ones are forgotten.
	recent, older map[string]*backlog
	forgot        bool
}

// clientNeed is the least that would not have refused one client.
type clientNeed struct {
	size      int64 // at the zone's own rate, if it has one
	rateIndex int   // in candidateRates, with the zone's own size
	crawler   bool
}

func (a *advisor) charge(r plugin.Request, c simhook.Charge, engine bucket.Engine) bucket.Decision {
	a.mu.Lock()
	defer a.mu.Unlock()
	d := a.zones[c.Zone]
	if d == nil {
		d = &zoneDemand{
			algorithm: c.Algorithm, unlimited: 1 << 40,
		}
		for c.Algorithm.HasRate() && c.Rate.CheckCapacity(2*d.unlimited) != nil {
			d.unlimited /= 2
		}
		a.zones[c.Zone] = d
	}
	d.size = max(d.size, c.Max)
	ask := c.Request
	ask.Max = d.unlimited
	ask.Undelayed = d.unlimited
	ask.Caller = nil
	g := engine.Take(ask)

	client := r.ClientAddr().Addr()
	rateIndex := 0
	// Others' requests on a key count towards it, even if those clients are not in the sample.
	if c.Algorithm.HasRate() && (d.clients.has(client) || string(c.KeyName) != client.String()) {
		rateIndex = d.backlogOf(c.Key).add(&c)
	}
	d.clients.update(client, func(n clientNeed, isNew bool) clientNeed {
		return clientNeed{
			max(n.size, sizeNeeded(&c, &g, d.unlimited)), max(n.rateIndex, rateIndex),
			(isNew || n.crawler) && modapi.CrawlerOf(r) != "",
		}
	})
	return g
}

// roundingError is for rounding, in tokens.
const roundingError = 1e-6

func sizeNeeded(c *simhook.Charge, g *bucket.Decision, unlimited int64) int64 {
	switch c.Algorithm {
	case bucket.Token:
		waited := max(c.MaxWait, 0).Seconds() * perSecond(c.Rate)
		return max(int64(math.Ceil(g.Excess-waited-roundingError)), 0) + c.Cost
	case bucket.Leaky:
		if c.Cost > 1 {
			return max(int64(math.Ceil(g.Excess-roundingError)), c.Cost)
		}
		return int64(math.Ceil(g.Excess - roundingError))
	}
	return unlimited - g.Remaining
}

func perSecond(r bucket.Rate) float64 { return float64(r.Count) / r.Per.Seconds() }

// candidateRates is the rates that can be suggested, in rising order.
var candidateRates = func() (rates []bucket.Rate) {
	for _, count := range []int64{1, 2, 3, 5, 10, 15, 20, 30, 45} {
		rates = append(rates, bucket.Rate{Count: count, Per: time.Minute})
	}
	for count := range int64(9) {
		rates = append(rates, bucket.Rate{Count: count + 1, Per: time.Second})
	}
	for unit := int64(1); unit < 1e8; unit *= 10 {
		for _, count := range []int64{10, 12, 15, 20, 25, 30, 40, 50, 60, 80} {
			rates = append(rates, bucket.Rate{Count: count * unit, Per: time.Second})
		}
	}
	return rates
}()

// backlog is how many tokens a key is ahead of each of candidateRates. It lists only the
// rates that have not caught up with its last request but one; at the others it owes its last cost.
type backlog struct {
	at   time.Duration
	cost float64
	owed []float64
}

// add returns the index of the lowest rate that admits the request; len(candidateRates) if none does.
func (b *backlog) add(c *simhook.Charge) (rateIndex int) {
	elapsed := (c.Now - b.at).Seconds()
	cost := float64(c.Cost)
	kept := b.owed[:0]
	for i, rate := range candidateRates {
		owed := b.cost
		pace := perSecond(rate)
		if i < len(b.owed) {
			owed = b.owed[i]
		}
		owed = max(owed-elapsed*pace, 0)
		if owed == 0 {
			break
		}
		room := float64(c.Max)
		if c.Algorithm == bucket.Token {
			room += max(c.MaxWait, 0).Seconds()*pace - cost
		} else if c.MaxWait >= 0 {
			room = min(room, float64(c.Undelayed)+c.MaxWait.Seconds()*pace)
		}
		kept = append(kept, owed+cost)
		if owed > room+roundingError {
			rateIndex = i + 1
		}
	}
	b.at = c.Now
	b.cost = cost
	b.owed = kept
	if c.Cost > c.Max && (c.Algorithm == bucket.Token || c.Max > 0) {
		return len(candidateRates)
	}
	return rateIndex
}

const maxBacklogs = 2 * maxSampled

func (d *zoneDemand) backlogOf(key []byte) *backlog {
	b := d.recent[string(key)]
	if b != nil {
		return b
	}
	b = d.older[string(key)]
	if b == nil {
		b = new(backlog)
	}
	if d.recent == nil || len(d.recent) == maxBacklogs {
		d.forgot = d.older != nil
		d.older = d.recent
		d.recent = map[string]*backlog{}
	}
	d.recent[string(key)] = b
	return b
}
