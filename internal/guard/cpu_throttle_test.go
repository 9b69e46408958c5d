package guard

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/edge/edge/internal/base/priority"
)

func TestPrioritiesAreShedInTurn(t *testing.T) {
	for use := 0.0; use < 1.5; use += 0.005 {
		for p := priority.Low; p <= priority.Critical; p++ {
			if ShedShare(p, use) > 0 && ShedShare(p-1, use) < 1 {
				t.Fatalf("at %.3f, level %d is shed before all of the one below", use, p)
			}
		}
	}
	if ShedShare(priority.Crawler, 0.7) != 0 || ShedShare(priority.High, 1) != 1 ||
		ShedShare(priority.Critical, 9) != 0 {
		t.Error("shedding must start at 70%, be whole at the limit, and spare critical requests")
	}
}

// processor is one core with a limit of 80%, on which work queues.
type processor struct {
	CPUThrottle
	random  *rand.Rand
	now     time.Time
	backlog float64 // in requests
}

// offer returns the share of each priority that passed, and the share of the core that was used.
func (c *processor) offer(
	cost time.Duration, load float64, d time.Duration,
) (passed [priority.Count]float64, use float64) {
	mix := []priority.Level{priority.Critical, priority.High, priority.Low, priority.Crawler, 19: priority.Normal}
	var sent [priority.Count]float64
	for range d / ThrottleTick {
		for at := 0.0; ; {
			at += c.random.ExpFloat64() * float64(cost) / load
			if at >= float64(ThrottleTick) {
				break
			}
			p := mix[c.random.IntN(len(mix))]
			sent[p.Index()]++
			if c.Admit(c.now.Add(time.Duration(at)), p) {
				passed[p.Index()]++
				c.backlog++
			}
		}
		room := float64(ThrottleTick / cost)
		done := min(c.backlog, room)
		for range int(done) {
			c.Ended()
		}
		c.now = c.now.Add(ThrottleTick)
		c.backlog -= done
		use = use + done/room/float64(d/ThrottleTick)
		c.Adjust(done/room/0.8, ThrottleTick)
	}
	for i := range passed {
		passed[i] /= sent[i]
	}
	return passed, use
}

func TestThrottleHoldsTheLimit(t *testing.T) {
	for _, cost := range []time.Duration{100 * time.Microsecond, time.Millisecond, 10 * time.Millisecond} {
		c := &processor{random: rand.New(rand.NewPCG(1, uint64(cost))), now: time.Unix(1e9, 0)}
		all := [priority.Count]float64{1, 1, 1, 1, 1}
		if passed, _ := c.offer(cost, 0.3, 10*time.Second); passed != all {
			t.Errorf("%v: of a light load, %v passed", cost, passed)
		}
		c.offer(cost, 4, 5*time.Second)
		passed, use := c.offer(cost, 4, 10*time.Second)
		if use < 0.75 || use > 0.85 {
			t.Errorf("%v: %.2f of the core was used", cost, use)
		}
		if passed[priority.Critical.Index()] < 1 || passed[priority.High.Index()] < 0.99 ||
			passed[priority.Low.Index()] > 0.02 {
			t.Errorf("%v: of a flood, %v passed", cost, passed)
		}
		c.offer(cost, 0.3, time.Second)
		if passed, _ := c.offer(cost, 0.3, 10*time.Second); passed != all {
			t.Errorf("%v: a second after the flood, %v passed", cost, passed)
		}
	}
}
